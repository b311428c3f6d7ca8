"""Whether the rows of a run follow each other, and which directions drift.

A block's mean times the root of its length spreads like a single row if rows are independent. If
they follow each other it spreads more, but alike for short and long blocks. Only under drift does
it go on growing with the length, and then runs differ by any amount for no reason.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh, null_space

from wscrl.arrays import Floats, Integers
from wscrl.data.blocks import blocks_of, sums_by

# Blocks in each run.
SHORT_BLOCKS = 30
LONG_BLOCKS = 5
# These were tuned on the family `drift` of `trust`, with seeds from 100 up.
SERIAL_MARGIN = 1.5  # Over the widest spread that independent rows give.
DRIFT_GROWTH = 2.2  # From short blocks to long. Without drift it is 1, and in a random walk 5.
DRIFT_SHARE = 0.6  # Of a direction's variance that lies between short blocks. It is drift too.
DRIFT_SHIFT = 0.5  # In deviations. Half of the runs must lie further from the reference.


@dataclass(frozen=True)
class Drift:
    """Both matrices hold weights on the features, in columns.

    Attributes:
        drifting: Of the codes that drift, each with a variance of 1 within runs.
        steady: They span all codes that read none of that.
    """

    is_serial: bool
    drifting: Floats
    steady: Floats

    @classmethod
    def none(cls, features: int, is_serial: bool = False) -> Self:
        return cls(is_serial, np.zeros((features, 0)), np.eye(features))

    @classmethod
    def of(cls, x: Floats, environment: Integers, group: Integers | None, ridge: float) -> Self:
        """`ridge` is a share of the rows' whole variance within runs."""
        residuals = _less_means(x, environment)
        scale = residuals.var(axis=0).sum()
        means = sums_by(x, environment) / np.bincount(environment)[:, None]
        if group is not None:  # Or subjects who were measured in turn would pass for drift.
            residuals = _less_means(x, environment * (group.max() + 1) + group)
        covariance = residuals.T @ residuals / len(residuals)
        covariance += ridge * scale * np.eye(len(covariance))
        short, freedom = _spread_of_blocks(residuals, environment, SHORT_BLOCKS)
        ratios, axes = eigh(short, covariance)
        is_serial = ratios > SERIAL_MARGIN * _widest_by_chance(len(axes), freedom)
        serial = axes[:, is_serial]
        if not serial.size:
            return cls.none(len(axes))
        long, _ = _spread_of_blocks(residuals, environment, LONG_BLOCKS)
        growths = (serial * (long @ serial)).sum(axis=0) / (serial * (short @ serial)).sum(axis=0)
        shares = ratios[is_serial] * SHORT_BLOCKS * (environment.max() + 1) / len(residuals)
        # A slow variable wanders too, but most runs spare it.
        is_everywhere = np.median(np.abs((means[1:] - means[0]) @ serial), axis=0) > DRIFT_SHIFT
        drifting = serial[:, ((growths > DRIFT_GROWTH) | (shares > DRIFT_SHARE)) & is_everywhere]
        if not drifting.size:
            return cls.none(len(axes), is_serial=True)
        return cls(True, drifting, null_space(drifting.T @ short))

    @property
    def directions(self) -> int:
        """How many drift."""
        return int(self.drifting.shape[1])


def _less_means(x: Floats, labels: Integers) -> Floats:
    _, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return x - (sums_by(x, numbers) / sizes[:, None])[numbers]


def _spread_of_blocks(residuals: Floats, environment: Integers, each: int) -> tuple[Floats, int]:
    """With its degrees of freedom."""
    block = blocks_of(environment, each)
    sizes = np.bincount(block)
    scaled = sums_by(residuals, block)[sizes > 0] / np.sqrt(sizes[sizes > 0, None])
    freedom = max(1, len(scaled) - int(environment.max()) - 1)
    return scaled.T @ scaled / freedom, freedom


def _widest_by_chance(directions: int, freedom: int) -> float:
    """Marchenko and Pastur's edge, for a covariance of 1."""
    return float(1 + np.sqrt(directions / freedom)) ** 2
