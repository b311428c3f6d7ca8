"""The Blender and MuJoCo scenes. Their programs load only when a scene is opened."""
