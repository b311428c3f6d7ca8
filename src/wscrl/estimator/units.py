"""Splits that keep related rows together."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Booleans, Integers
from wscrl.data.blocks import blocks_of, units_of

BLOCKS = 28  # Of each run, if its rows have no groups. Both a half and a seventh are whole blocks.
# With a larger share of repeated rows, a random split would test on what it was fitted to.
MOST_REPEATS = 0.05
LEAST_DISTINCT = 200  # Fewer rows are the states of a discrete system, which every split needs.
MOST_ERROR = 0.67  # Of a share. Where whole units miss it by more, they are cut.


@dataclass(frozen=True)
class Units:
    """What no split may cut: groups, or else stretches of a run with the repeats of their rows.

    Attributes:
        original: For each row the first that equals it, if many repeat.
    """

    unit: Integers
    environment: Integers
    original: Integers | None
    has_groups: bool

    @classmethod
    def of(cls, x: NDArray[Any], environment: Integers, group: Integers | None) -> Self:
        seen: dict[bytes, int] = {}
        digests = (blake2b(row.tobytes(), digest_size=8).digest() for row in x)
        first = np.array([seen.setdefault(each, i) for i, each in enumerate(digests)])
        has_repeats = LEAST_DISTINCT <= len(seen) < (1 - MOST_REPEATS) * len(x)
        block = blocks_of(environment, BLOCKS)
        unit = units_of(block[first] if has_repeats else block, environment, group)
        return cls(unit, environment, first if has_repeats else None, group is not None)

    @property
    def are_related(self) -> bool:
        """Whether a split at random would leak."""
        return self.has_groups or self.original is not None

    def among(self, rows: Integers) -> Self:
        original = None if self.original is None else self.original[rows]
        environment = self.environment[rows]
        return replace(self, unit=self.unit[rows], environment=environment, original=original)

    def share(self, share: float, seed: int) -> Booleans:
        """About so much of each environment's rows.

        Units are taken in one random order, so a subject is on one side in nearly all environments.
        """
        place = np.random.default_rng(seed).permutation(self.unit.max() + 1)[self.unit]
        is_taken = np.zeros(len(place), bool)
        for e in np.unique(self.environment):
            rows = np.flatnonzero(self.environment == e)
            is_taken[rows] = _whole_units(place[rows], share * len(rows))
        return is_taken


def _whole_units(place: Integers, wanted: float) -> Booleans:
    """By their places, each that brings the count of rows nearer to the wanted one."""
    taken = []
    count = 0
    for unit, size in zip(*np.unique(place, return_counts=True), strict=True):
        if count + size / 2 <= wanted:
            taken.append(unit)
            count += size
    if abs(count - wanted) > MOST_ERROR * wanted:
        return place.argsort(kind="stable").argsort() < wanted
    return np.isin(place, taken)
