"""Invariant noise: variables from unpaired environments, each of which changes few mechanisms."""
