"""Whether a variable takes only a few values, up to noise."""

import numpy as np

from wscrl.arrays import Floats

MOST_LEVELS = 6
ROUNDS = 8  # Of k-means.
MIN_SHARE = 0.02  # Of the values, which each level must hold.
# The spread within levels, over the least gap between them. A continuous variable has 0.29 or more.
DISCRETE = 0.2


def cluster_levels(values: Floats, count: int) -> tuple[Floats, float]:
    """Each value's level by k-means, and the spread within levels over the least gap."""
    ordered = np.sort(values)
    best = (values, np.inf)
    sums = np.r_[0, np.cumsum(ordered)]
    low, high = ordered[[len(values) // 100, -1 - len(values) // 100]]
    quantiles = ordered[((np.arange(count) + 0.5) / count * len(values)).astype(int)]
    for levels in (np.linspace(low, high, count), quantiles):
        for _ in range(ROUNDS):
            ends = np.r_[0, np.searchsorted(ordered, (levels[1:] + levels[:-1]) / 2), len(values)]
            if (sizes := np.diff(ends)).min() < MIN_SHARE * len(values):
                break
            levels = np.diff(sums[ends]) / sizes
        else:
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
            ratio = float((values - nearest).std() / np.diff(levels).min())
            best = min(best, (nearest, ratio), key=lambda each: each[1])
    return best


def count_levels(values: Floats) -> int:
    """0 if the variable is continuous."""
    ratios = {count: cluster_levels(values, count)[1] for count in range(2, MOST_LEVELS + 1)}
    count = min(ratios, key=ratios.__getitem__)
    return count if ratios[count] < DISCRETE else 0
