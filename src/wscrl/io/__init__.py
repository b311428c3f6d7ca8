"""Stored results and users' files."""
