"""Whether a table's rows are independent samples, as every test of an edge assumes."""

from collections.abc import Hashable, Sequence

import numpy as np

from wscrl.arrays import Floats

# Two unrelated columns' chance correlation has 1 + 2 × this times its usual variance: the
# product of their correlations with themselves, summed over all lags.
MOST_PRODUCT = 0.1
# In standard errors, below which a column's correlation with later rows is chance.
CHANCE = 4.0
# Lags beyond this share of the rows are measured too roughly.
LONGEST_LAG = 0.1
MOST_REPEATED = 0.1  # The share of the rows that may be exact copies of others.
MOST_ROWS = 200_000  # Only the first are looked at.


def dependence_of_rows(values: Floats, names: Sequence[Hashable]) -> str | None:
    """Why the rows are not independent, if they are not."""
    values = values[:MOST_ROWS]
    if (share := _repeated_share(values)) > MOST_REPEATED:
        return f"{share:.0%} of the rows repeat others exactly"
    product, first, second = _greatest_product(_unsorted(values), step=1)
    if product > MOST_PRODUCT:
        return (
            f"each row resembles those before it, most of all in {names[first]!r} and "
            f"{names[second]!r}, whose chance correlation is {np.sqrt(1 + 2 * product):.1f} times "
            "as large as among independent rows"
        )
    return None


def independent_step(values: Floats) -> int | None:
    """How far apart rows are independent, if enough of them are then left."""
    values = values[:MOST_ROWS]
    step = 2
    x = _unsorted(values)
    while len(values) // step > 10 * values.shape[1]:
        forgets = _greatest_product(x, step)[0] <= MOST_PRODUCT
        if forgets and not dependence_of_rows(values[::step], range(values.shape[1])):
            return step
        step *= 2
    return None


def _greatest_product(x: Floats, step: int) -> tuple[float, int, int]:
    """Among rows so far apart, for the two columns that remember most, and which those are.

    A slow drift under noise is faint at every lag, so lags are pooled in bands that double.
    """
    sums = np.cumsum(np.r_[np.zeros_like(x[:1]), x], axis=0)
    bands = [_autocorrelations(x, sums, step, 1)]
    lag = 2 * step
    while 2 * lag <= LONGEST_LAG * len(x):
        bands.append(_autocorrelations(x, sums, lag, lag) * np.sqrt(lag / step))
        lag *= 2
    autocorrelations = np.array(bands)
    first, second = np.argsort(-np.square(autocorrelations).sum(axis=0))[:2]
    return float(abs(autocorrelations[:, first] @ autocorrelations[:, second])), first, second


def _autocorrelations(x: Floats, sums: Floats, lag: int, count: int) -> Floats:
    """Each column's mean correlation with itself at `count` lags, or 0 if that could be chance."""
    rows = len(x) - lag - count + 1
    later = sums[lag + count :] - sums[lag : lag + rows]
    squares = np.einsum("ij,ij->j", x, x).clip(min=1e-300)
    autocorrelations = np.einsum("ij,ij->j", x[:rows], later) / count / squares
    return autocorrelations * (np.abs(autocorrelations) > CHANCE / np.sqrt(len(x) * count))


def _unsorted(values: Floats) -> Floats:
    """Centred, and without any column by which the rows are sorted."""
    x = values - values.mean(axis=0)
    x = x / np.abs(x).max(axis=0).clip(min=1e-300)
    # Sorting a sample by one column leaves it a sample. Only what that column leaves counts.
    for key in np.flatnonzero(_is_sorted(values))[:1]:
        ranks = np.unique(values[:, key], return_inverse=True)[1]
        design = np.c_[np.vander(2 * ranks / ranks.max() - 1, 4), x[:, key]]
        x = x - design @ np.linalg.lstsq(design, x, rcond=None)[0]
        x[:, key] = 0
    return x


def _is_sorted(values: Floats) -> Floats:
    steps = np.diff(values, axis=0)
    return ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)


def _repeated_share(values: Floats) -> float:
    """Beyond what the columns' own repeats explain, as those of a few levels do."""
    distinct = len(np.unique(values, axis=0))
    if distinct > (1 - MOST_REPEATED) * len(values):
        return 0.0
    finest = sorted(len(np.unique(column)) for column in values.T)[-2:]
    is_continuous = finest[0] > max(20, 0.9 * distinct)
    return 1 - distinct / len(values) if is_continuous else 0.0
