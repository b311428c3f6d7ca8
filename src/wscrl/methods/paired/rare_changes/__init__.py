"""Rare changes: a linear method for pairs of real measurements."""
