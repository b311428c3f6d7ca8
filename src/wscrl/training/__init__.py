"""The trainer that serves every method."""

from wscrl.training.trainer import fit

__all__ = ["fit"]
