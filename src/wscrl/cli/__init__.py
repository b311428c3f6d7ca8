"""The `wscrl` command."""
