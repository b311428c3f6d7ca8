"""Validated settings: the one source of truth for what a job does."""
