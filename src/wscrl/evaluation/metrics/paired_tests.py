"""Whether two methods differ, from their scores on the same datasets and seeds."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from wscrl.arrays import Floats

RESAMPLES = 2**16  # So up to sixteen pairs, every choice of signs is tried.
T_MARGIN = 1.25  # On the t-test's p-value, which is exact only if the means are Gaussian.


def p_value(differences: Sequence[Floats]) -> float:
    """`differences` has those of each dataset's seeds. Both of two tests must find one.

    Flipping signs is exact for any shape of the scores, but takes seeds for new evidence even where
    the datasets disagree. A t-test of the datasets' means does not, but errs on few, skewed scores.
    """
    by_signs = p_value_of_signs(differences)
    return by_signs if len(differences) == 1 else max(by_signs, _over_datasets(differences))


def least_p_value(pairs: int) -> float:
    """That so many pairs can give."""
    return 2 / min(2**pairs, RESAMPLES)


def p_value_of_signs(by_dataset: Sequence[Floats]) -> float:
    """The first of those tests alone."""
    differences = np.concatenate([each / len(each) for each in by_dataset])
    differences = differences[differences != 0]
    count = len(differences)
    if 2**count <= RESAMPLES:
        flips = (np.arange(2**count)[:, None] >> np.arange(count)) % 2
    else:
        flips = np.random.default_rng(0).integers(2, size=(RESAMPLES, count), dtype=np.int8)
        flips[:2] = [[0], [1]]  # The signs as they were seen count too.
    sums = np.abs(differences.sum() - 2 * flips @ differences)
    return float((sums >= sums[0] - 1e-9 * np.abs(differences).sum()).mean())


def _over_datasets(differences: Sequence[Floats]) -> float:
    means = np.array([each.mean() for each in differences])
    # Whole numbers can agree by chance, so they vary at least as rounding does.
    are_whole = not (np.concatenate(differences) % 1).any()
    variance = means.var(ddof=1) + (1 / 12 if are_whole else np.finfo(float).tiny)
    t = abs(means.mean()) / np.sqrt(variance / len(means))
    return float(min(1, T_MARGIN * 2 * stats.t.sf(t, len(means) - 1)))


def holm(p_values: Floats) -> Floats:
    """Corrected, so that any of them falls below a level by chance only as often as one would."""
    order = np.argsort(p_values)
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)]
