"""The trainer that serves every method."""
