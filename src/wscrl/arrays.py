"""The array types that pass between layers, and their standard form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Booleans = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]
# `adjacency[i, j]` always means i → j.
Adjacency = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def standard_rows(values: Floats) -> Integers:
    """An order of the rows that neither their own, nor the columns' order or units change."""
    return np.argsort(np.square(standardise(values)).sum(axis=1).round(9), kind="stable")


def standardise(values: Floats) -> Floats:
    """Zero mean and unit variance per column; constant columns become 0."""
    centred = values - values.mean(axis=0, dtype=float)
    varies = np.ptp(values, axis=0) > 0
    return np.divide(centred, centred.std(axis=0), out=np.zeros_like(centred), where=varies)


def capped(errors: Floats, axis: int) -> Floats:
    """An error beyond the 99th percentile is an outlier, and counts no more."""
    return errors.clip(max=np.quantile(errors, 0.99, axis=axis, keepdims=True))
