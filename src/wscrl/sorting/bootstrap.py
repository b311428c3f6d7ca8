"""Percentile intervals from resampled rows."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from wscrl.arrays import standard_rows
from wscrl.errors import InputError
from wscrl.io.selection import ignore_flag
from wscrl.progress import Progress, logger
from wscrl.sorting.moments import Moments

T = TypeVar("T")
QUANTILES = (0.025, 0.975)
MAX_RESAMPLES = 100_000
# A resample misses so many given rows with a chance of 2%.
RARE_ROWS = 4


class TooFewRows(InputError):
    """The table itself is usable, but most of its resamples are not."""


def resampled(
    moments: Moments, statistic: Callable[[Moments], T], resamples: int, seed: int
) -> Iterator[T]:
    """Leaves out resamples on which the statistic is undefined, as with too few distinct rows."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"The bootstrap takes 1 to {MAX_RESAMPLES:,} resamples, not {resamples}.")
    rng = np.random.default_rng(seed)
    undefined = 0
    progress = Progress("resample", resamples)
    values = moments.values[standard_rows(moments.values)]
    for done in range(resamples):
        rows = rng.integers(moments.rows, size=moments.rows)
        try:
            yield statistic(Moments(values[rows], moments.names))
        except InputError:
            undefined += 1
        if done:  # One behind, so that a quick bootstrap says nothing at all.
            progress.update(done)
    if undefined > resamples / 2:
        raise TooFewRows(_why_undefined(moments))
    if undefined:
        logger.warning(f"{undefined} of {resamples} resamples were degenerate and are left out.")


def _why_undefined(moments: Moments) -> str:
    unusual = (moments.values != np.median(moments.values, axis=0)).sum(axis=0)
    rare = np.flatnonzero(moments.varies & (unusual <= RARE_ROWS) & (2 * unusual < moments.rows))
    if not len(rare):
        return "There are too few distinct rows for a bootstrap."
    return (
        f"The column {moments.names[rare[0]]!r} has one value in all but {unusual[rare[0]]} of "
        f"{moments.rows:,} rows, so resamples make it constant and there is no bootstrap. Skip the "
        f"rare columns with `{ignore_flag(moments.names[i] for i in rare)}`."
    )
