"""Fitting a model to a user's own pairs, with no ground truth."""
