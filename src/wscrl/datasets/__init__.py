"""Causal models and their maps to observations."""
