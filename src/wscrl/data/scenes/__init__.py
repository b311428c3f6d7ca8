"""Blender and MuJoCo, which only render jobs import."""
