"""Splits that keep related rows together, and whether two halves give the same variables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from wscrl.arrays import Floats, Integers, standardise
from wscrl.estimator.checks import Check
from wscrl.methods.unpaired.mean_shifts.blocks import blocks_of, sums_by, units_of

Mask = NDArray[np.bool_]

BLOCKS = 28  # Of each run, if its rows have no groups. Both a half and a seventh are whole blocks.
# With a larger share of repeated rows, a random split would test on what it was fitted to.
MOST_REPEATS = 0.05
LEAST_DISTINCT = 200  # Fewer rows are the states of a discrete system, which every split needs.
# A code of nothing but noise has 0.71, since half of that noise is shared.
LEAST_AGREEMENT = 0.8
CLIPPED = 0.03  # At either end of a code, since a glitch that one half lacks goes far in it.
BINS = 16  # Of a variable, within which a half's code should be constant.


@dataclass(frozen=True)
class Units:
    """What no split may cut: groups, or else stretches of a run with the repeats of their rows.

    Attributes:
        are_related: Whether rows have groups or repeat, so that a split at random would leak.
    """

    unit: Integers
    environment: Integers
    are_related: bool

    @classmethod
    def of(cls, x: NDArray[Any], environment: Integers, group: Integers | None) -> Self:
        seen: dict[bytes, int] = {}
        digests = (blake2b(row.tobytes(), digest_size=8).digest() for row in x)
        first = np.array([seen.setdefault(each, i) for i, each in enumerate(digests)])
        has_repeats = LEAST_DISTINCT <= len(seen) < (1 - MOST_REPEATS) * len(x)
        block = blocks_of(environment, BLOCKS)
        unit = units_of(block[first] if has_repeats else block, environment, group)
        return cls(unit, environment, has_repeats or group is not None)

    def among(self, rows: Integers) -> Self:
        return replace(self, unit=self.unit[rows], environment=self.environment[rows])

    def share(self, share: float, seed: int) -> Mask:
        """About so much of each environment's rows, and some but not all of its units.

        They are taken in one random order, so a subject is on one side in nearly all environments.
        """
        place = np.random.default_rng(seed).permutation(self.unit.max() + 1)[self.unit]
        is_taken = np.zeros(len(place), bool)
        for e in np.unique(self.environment):
            rows = np.flatnonzero(self.environment == e)
            places, sizes = np.unique(place[rows], return_counts=True)
            if len(places) == 1:  # All its rows repeat those of one stretch.
                is_taken[rows[: round(share * len(rows))]] = True
                continue
            errors = np.abs(sizes.cumsum()[:-1] - share * len(rows))
            is_taken[rows] = place[rows] <= places[errors.argmin()]
        return is_taken


def agreement_of(z: Floats, is_first: Mask, refit: Callable[[Mask], Floats | None]) -> Floats:
    """For each variable, how nearly both halves of the data give a function of it, from 0 to 1.

    `refit` fits these rows alone, and gives its codes of the same observations as z.
    """
    agreements = np.zeros((2, z.shape[1]))
    for own, rows in zip(agreements, (is_first, ~is_first), strict=True):
        if (codes := refit(rows)) is not None:
            ratios = np.array([_correlation_ratios(column, codes) for column in z.T])
            variables, columns = linear_sum_assignment(ratios, maximize=True)
            own[variables] = ratios[variables, columns]
    return agreements.min(axis=0)


def check_agreement(agreement: Floats) -> list[Check]:
    if variables := np.flatnonzero(agreement < LEAST_AGREEMENT).tolist():
        return [Check("halves_differ", variables, agreement.min(), LEAST_AGREEMENT)]
    return []


def _correlation_ratios(variable: Floats, codes: Floats) -> Floats:
    """Each code's correlation with the best step function of the variable."""
    codes = codes.clip(*np.quantile(codes, [CLIPPED, 1 - CLIPPED], axis=0))
    bins = variable.argsort().argsort() * BINS // len(variable)
    sizes = np.bincount(bins).clip(min=1)[:, None]
    return np.sqrt((sums_by(standardise(codes), bins) ** 2 / sizes).sum(axis=0) / len(codes))
