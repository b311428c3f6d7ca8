"""Sortability: how far a simple criterion of each variable gives away the causal order."""
