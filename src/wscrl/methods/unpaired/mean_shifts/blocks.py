"""Blocks of rows that belong together: stretches of a run, or a user's groups."""

import numpy as np
from scipy.sparse import csr_array

from wscrl.arrays import Floats, Integers


def blocks_of(environment: Integers, each: int) -> Integers:
    """So many stretches of successive rows in each environment, numbered through all of them."""
    block = np.empty_like(environment)
    for e in range(environment.max() + 1):
        rows = np.flatnonzero(environment == e)
        block[rows] = each * e + np.arange(len(rows)) * each // max(len(rows), 1)
    return block


def units_of(block: Integers, environment: Integers, group: Integers | None) -> Integers:
    """The groups, if any. A run that is all one group shows nothing of how groups differ."""
    if group is None:
        return block
    has_several = count_distinct(group, environment) > 1
    return np.where(has_several[environment], block.max() + 1 + group, block)


def count_distinct(labels: Integers, environment: Integers) -> Integers:
    """The number of different labels in each environment."""
    return np.bincount(np.unique([environment, labels], axis=1)[0])


def sums_by(x: Floats, labels: Integers) -> Floats:
    return csr_array((np.ones(len(x)), (labels, np.arange(len(x))))) @ x
