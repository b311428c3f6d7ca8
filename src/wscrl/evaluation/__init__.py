"""Metrics and graph finders."""
