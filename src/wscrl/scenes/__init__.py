"""The Blender and MuJoCo scenes. Only render jobs import them."""
