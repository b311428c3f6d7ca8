"""Graphs from learned or given variables."""
