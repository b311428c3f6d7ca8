"""What `wscrl` exports. Bad input raises a ValueError that names the cause."""
