"""Whether whole numbers are a screen's counts, and not readings, ratings or pixels.

Dividing those by their sum would destroy a variable, so a table must show every sign of counts.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Floats, standardise

# The sum of fewer genes follows the variables as much as the depth.
LEAST_GENES = 20
LEAST_GENES_OF_TABLES = 50
MOST_ROWS = 2000  # That are looked at.
LEAST_SMALL = 0.01  # The share of zeros, and that of ones.
MOST_SATURATED = 1e-4  # The share of the values that equal the largest,
CHANCE_TIES = 5  # beside so many that may do so by chance.
NEARLY_ALL = 0.9  # Of the columns.
LEAST_DISPERSION = 0.8  # Variance over mean. Counting alone gives 1.
LEAST_DEPTH_SPREAD = 0.15  # The deviation of the rows' log sums.
# The correlation of neighbouring columns beyond that of any two, which pixels and spectra have.
MOST_SMOOTHNESS = 0.2
LEAST_SEEN = 0.05  # A column that is non-zero in a smaller share of the rows shows nothing.


def doubt_of_counts(x: NDArray[Any]) -> str | None:
    """Why a table of whole numbers from 0 up may be no screen; None if it clearly is one."""
    sample = x[:: len(x) // MOST_ROWS + 1].astype(float)
    seen = sample[:, (sample > 0).mean(axis=0) >= LEAST_SEEN]
    if seen.shape[1] < LEAST_GENES_OF_TABLES:
        return f"under {LEAST_GENES_OF_TABLES} columns are often above 0"
    if min((sample == 0).mean(), (sample == 1).mean()) < LEAST_SMALL:
        return "hardly any are 0, or 1"
    if (sample == sample.max()).sum() > CHANCE_TIES + MOST_SATURATED * sample.size:
        return "they reach a ceiling"
    if (seen.var(axis=0) >= LEAST_DISPERSION * seen.mean(axis=0)).mean() < NEARLY_ALL:
        return "they vary less than counts do"
    if not _shares_a_depth(seen):
        return "the columns do not rise and fall with their sum"
    if _smoothness(seen) > MOST_SMOOTHNESS:
        return "neighbouring columns are alike, as pixels are"
    return None


def _shares_a_depth(x: Floats) -> bool:
    totals = x.sum(axis=1, keepdims=True)
    correlations = (standardise(x) * standardise(totals - x)).mean(axis=0)
    varies = np.log(totals[totals > 0]).std() >= LEAST_DEPTH_SPREAD
    return bool(varies and (correlations > 0).mean() >= NEARLY_ALL)


def _smoothness(x: Floats) -> float:
    """A step of up to four columns, since a pixel's neighbour lies beyond its colours."""
    scores = standardise(np.log1p(x))
    of_any_two = scores.mean(axis=1).var()
    nearest = max((scores[:, step:] * scores[:, :-step]).mean() for step in range(1, 5))
    return float((nearest - of_any_two) / max(1 - of_any_two, 1e-9))
