"""Unpaired observations of a reference and of further environments."""
