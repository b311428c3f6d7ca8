"""Whether two halves of the data give the same variables."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from wscrl.arrays import Booleans, Floats, standardise
from wscrl.data.blocks import sums_by
from wscrl.estimator.checks import Check

# A code of nothing but noise has 0.71, since half of that noise is shared.
LEAST_AGREEMENT = 0.8
CLIPPED = 0.03  # At either end of a code, since a glitch that one half lacks goes far in it.
BINS = 16  # Of a variable, within which a half's code should be constant.


def agreement_of(
    z: Floats, is_first: Booleans, refit: Callable[[Booleans], Floats | None]
) -> Floats:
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
