"""Whether a table's rows are independent samples, as every test of an edge assumes."""

from collections.abc import Hashable, Sequence

import numpy as np

from wscrl.arrays import Floats

# Two unrelated columns' chance correlation has 1 + 2 × this product times its usual variance.
MOST_PRODUCT = 0.1
# In standard errors, below which a column's correlation with its next row is chance.
CHANCE = 4.0
MOST_REPEATED, MOST_ROWS = 0.1, 200_000


def dependence_of_rows(values: Floats, names: Sequence[Hashable]) -> str | None:
    """Why the rows are not independent, if they are not."""
    values = values[:MOST_ROWS]
    if (share := _repeated_share(values)) > MOST_REPEATED:
        return f"{share:.0%} of the rows repeat others exactly"
    memories = _memories(values, lag=1)
    first, second = np.argsort(-np.abs(memories))[:2]
    if abs(memories[first] * memories[second]) > MOST_PRODUCT:
        return (
            f"each row resembles the one before it, with a correlation of {memories[first]:.2f} "
            f"in {names[first]!r} and {memories[second]:.2f} in {names[second]!r}"
        )
    return None


def independent_step(values: Floats) -> int | None:
    """How far apart rows are independent, if enough of them are then left."""
    values, step = values[:MOST_ROWS], 2
    while len(values) // step > 10 * values.shape[1]:
        if not dependence_of_rows(values[::step], range(values.shape[1])) and _forgets(
            values, step
        ):
            return step
        step *= 2
    return None


def _forgets(values: Floats, lag: int) -> bool:
    return bool(np.sort(np.abs(_memories(values, lag)))[-2:].prod() <= MOST_PRODUCT)


def _memories(values: Floats, lag: int) -> Floats:
    """Each column's correlation with itself so many rows on, or 0 if that could be chance."""
    x = values - values.mean(axis=0)
    x = x / np.abs(x).max(axis=0).clip(min=1e-300)
    # Sorting a sample by one column leaves it a sample. Only what that column leaves counts.
    for key in np.flatnonzero(_is_sorted(values))[:1]:
        ranks = np.unique(values[:, key], return_inverse=True)[1]
        design = np.c_[np.vander(2 * ranks / ranks.max() - 1, 4), x[:, key]]
        x = x - design @ np.linalg.lstsq(design, x, rcond=None)[0]
        x[:, key] = 0
    memories = (x[lag:] * x[:-lag]).sum(axis=0) / np.square(x).sum(axis=0).clip(min=1e-300)
    return memories * (np.abs(memories) > CHANCE / np.sqrt(len(x)))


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
