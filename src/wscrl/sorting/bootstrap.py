"""Percentile intervals from resampled rows."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from wscrl.errors import InputError
from wscrl.progress import Progress, logger
from wscrl.sorting.moments import Moments

T = TypeVar("T")
QUANTILES = (0.025, 0.975)
MAX_RESAMPLES = 100_000


class TooFewRows(InputError):
    """The table itself is usable, but most of its resamples are not."""


def resampled(
    moments: Moments, statistic: Callable[[Moments], T], resamples: int, seed: int
) -> Iterator[T]:
    """Leaves out resamples on which the statistic is undefined, as with too few distinct rows."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"The bootstrap takes 1 to {MAX_RESAMPLES:,} resamples, not {resamples}.")
    rng, undefined = np.random.default_rng(seed), 0
    progress = Progress("resample", resamples)
    for done in range(resamples):
        rows = rng.integers(moments.rows, size=moments.rows)
        try:
            yield statistic(Moments(moments.values[rows], moments.names))
        except InputError:
            undefined += 1
        if done:  # One behind, so that a quick bootstrap says nothing at all.
            progress.update(done)
    if undefined > resamples / 2:
        raise TooFewRows("There are too few distinct rows for a bootstrap.")
    if undefined:
        logger.warning(f"{undefined} of {resamples} resamples were degenerate and are left out.")
