"""Innovations: a linear method for time series."""
