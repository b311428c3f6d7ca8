"""From a user's log to features, the rows that have a past, and blocks of time to hold out."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from wscrl.arrays import Booleans, Floats, Integers
from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.outliers import check_outliers, outlying_rows
from wscrl.io.actions import Action
from wscrl.io.series_files import UserSeries
from wscrl.progress import logger

MOST_LAGS = 10
MIN_STEPS = 500
LEAST_USABLE = 0.25  # The share of the rows that must have a whole past, which limits the lags.
BLOCKS = 20  # Stretches of time,
HELD_BLOCKS = (3, 10, 17)  # of which these are held out.
# More add time and memory, and no accuracy. Only networks gain from more than a fifth of them.
MOST_ROWS = 300_000
MOST_VALUES = 10**7
FEATURE_ROWS = 10_000  # That give the features' scales and the loadings.
# A sensor sticks if it repeats its reading in this share of the rows, and so many times as often as
# it takes its smallest step, which rounding alone would not.
STUCK_SHARE = 0.05
STUCK_ODDS = 5.0
LEAST_READINGS = 100  # Different ones. A sensor with fewer has levels, which last.


@dataclass(frozen=True)
class Prepared:
    """`x` holds the features of the rows that are used, and `actions` are theirs.

    Attributes:
        places: Of each among the user's rows.
        history: Of each, the number of rows that lead up to it without a gap.
        lags: The most that can be searched.
        stale: The sensors that stick.
    """

    features: Features
    x: Tensor
    actions: list[Action]
    places: Integers
    history: Integers
    lags: int
    stale: tuple[int, ...]
    failed: list[Check]

    def rows_with(self, lags: int, most: int | None = None) -> Integers:
        """Those with so long a past, or about `most` of them."""
        rows = np.flatnonzero(self.history >= lags)
        return rows[spread(len(rows), most or len(rows))]

    def block_of(self, rows: Integers) -> Integers:
        return rows * BLOCKS // len(self.x)

    def is_held(self, rows: Integers) -> Booleans:
        return np.isin(self.block_of(rows), HELD_BLOCKS)


def windows_of(values: Floats, rows: Integers, lags: int) -> Floats:
    """As `Steps` holds them."""
    return values[rows[:, None] - np.arange(lags + 1)]


def prepare(data: UserSeries, asked_lags: int | None) -> Prepared:
    features = Features(data.x.shape[1:])
    used = spread(len(data.x), min(MOST_ROWS, MOST_VALUES // features.width))
    if len(used) < len(data.x):
        logger.info(f"using {len(used):,} of the {len(data.x):,} rows, from all over the log")
    outliers = used[:0] if features.is_image else used[_outlying(data.x[used])]
    used = np.setdiff1d(used, outliers)
    history = _history(used, data.run[used])
    wanted = asked_lags or MOST_LAGS
    lags = min(wanted, int(np.quantile(history, 1 - LEAST_USABLE, method="lower")))
    if (steps := int((history >= max(lags, 1)).sum())) < MIN_STEPS or not lags:
        raise InputError(
            f"Only {steps:,} of the {len(data.x):,} rows follow {max(lags, 1)} other(s) without a "
            f"gap. A fit needs {MIN_STEPS}, and a quarter of all. Give a longer, even log."
        )
    features.fit(data.x[used[:: -(-len(used) // FEATURE_ROWS)]])
    x = features.encode(data.x if len(used) == len(data.x) else data.x[used])
    if (varying := int((x.std(dim=0) > 0).sum())) < 2:
        raise InputError(f"{varying} of the log's sensors vary, and a fit needs two.")
    failed = check_outliers(sorted(data.rows[outliers].tolist()), "Rows")
    if lags < wanted:
        failed.append(Check("short_runs", (), lags, wanted))
    stale = () if features.pca else _sticking(data.x[used[:FEATURE_ROWS]])
    if 2 * len(stale) > features.width:
        failed.append(Check("mostly_stale", (), len(stale), features.width // 2))
        stale = ()
    actions = [each.at(used) for each in data.actions]
    return Prepared(features, x, actions, data.rows[used], history, lags, stale, failed)


def spread(count: int, most: int) -> Integers:
    """Of so many rows, all or the start of each of many stretches."""
    rows = np.arange(count)
    stretch = 1 + count // (2 * BLOCKS)
    return rows[rows % stretch < stretch * most // max(count, 1)]


def _outlying(x: Floats) -> Integers:
    """Beside the whole log's range, and not that of its start."""
    order = np.random.default_rng(0).permutation(len(x))
    return order[outlying_rows(x[order])]


def _history(rows: Integers, run: Integers) -> Integers:
    is_start = np.r_[True, (np.diff(rows) > 1) | (np.diff(run) != 0)]
    places = np.arange(len(rows))
    return places - np.maximum.accumulate(places * is_start)


def _sticking(x: Floats) -> tuple[int, ...]:
    stale = []
    for i, column in enumerate(x.T.astype(float)):
        if len(readings := np.unique(column)) >= LEAST_READINGS:
            steps = np.abs(np.diff(column))
            smallest = (steps > 0) & (steps < 1.5 * np.diff(readings).min())
            if (steps == 0).mean() > max(STUCK_SHARE, STUCK_ODDS * smallest.mean()):
                stale.append(i)
    return tuple(stale)
