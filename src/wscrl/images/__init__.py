"""A dataset's images, composed or decoded when they are read."""
