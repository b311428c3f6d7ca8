"""Users' graph files."""
