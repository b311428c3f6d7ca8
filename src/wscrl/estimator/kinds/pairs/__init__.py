"""Pairs of observations, before and after an intervention."""
