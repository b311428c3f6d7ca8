"""Blocks of rows that belong together: stretches of a run, or a user's groups."""

import numpy as np
from scipy.sparse import csr_array

from wscrl.arrays import Floats, Integers

MOST_SHARE = 0.8  # Of a run's rows in one group.


def blocks_of(environment: Integers, each: int) -> Integers:
    """So many stretches of successive rows in each environment, numbered through all of them."""
    block = np.empty_like(environment)
    for e in range(environment.max() + 1):
        rows = np.flatnonzero(environment == e)
        block[rows] = each * e + np.arange(len(rows)) * each // max(len(rows), 1)
    return block


def units_of(block: Integers, environment: Integers, group: Integers | None) -> Integers:
    """The groups, if any. A run that is nearly all one group shows nothing of how groups differ."""
    if group is None:
        return block
    (runs, _), sizes = np.unique([environment, group], axis=1, return_counts=True)
    is_lopsided = np.isin(environment, runs[sizes > MOST_SHARE * np.bincount(environment)[runs]])
    return np.where(is_lopsided, block, block.max() + 1 + group)


def count_distinct(labels: Integers, environment: Integers) -> Integers:
    """The number of different labels in each environment."""
    return np.bincount(np.unique([environment, labels], axis=1)[0])


def sums_by(x: Floats, labels: Integers) -> Floats:
    return csr_array((np.ones(len(x)), (labels, np.arange(len(x))))) @ x
