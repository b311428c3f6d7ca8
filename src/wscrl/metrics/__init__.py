"""Comparisons of what was learned with the truth."""
