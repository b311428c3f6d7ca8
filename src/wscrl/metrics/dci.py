"""Disentanglement, completeness and informativeness (Eastwood and Williams, 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr
from sklearn.ensemble import GradientBoostingRegressor

from wscrl.arrays import Floats
from wscrl.progress import Progress

FIT_FRACTION = 0.8


@dataclass(frozen=True)
class Dci:
    """The three scores, and the importance (latents, factors) behind them.

    Informativeness is a held-out mean squared error, so lower is better.
    """

    disentanglement: float
    completeness: float
    informativeness: float
    importance: Floats

    def by_name(self) -> dict[str, float]:
        return {
            "disentanglement": self.disentanglement,
            "completeness": self.completeness,
            "informativeness": self.informativeness,
        }


def dci(
    codes: Floats,
    factors: Floats,
    fit_samples: int,
    width: int = 1,
    variable_of: Sequence[int] | None = None,
) -> Dci:
    """Predict each factor from all codes with boosted trees at their default settings.

    Args:
        codes: Shape (samples, latents). Latents may be spare or constant.
        factors: Shape (samples, factors).
        fit_samples: The most samples to fit on. At least a fifth is held out.
        width: How many consecutive codes make one latent, whose importances add up.
        variable_of: For each factor, the variable that it is a component of. These add up too.
    """
    # Shuffled, since a user's rows may be sorted by a factor.
    rows = np.random.default_rng(0).permutation(len(codes))
    fit, held_out = np.split(rows, [min(fit_samples, int(FIT_FRACTION * len(rows)))])
    # The trees work in float32 with absolute tolerances, so units and offsets would matter.
    codes, scaled_factors = standardise(codes), standardise(factors)
    importance, errors = [], []
    progress = Progress("DCI factor", factors.shape[1])
    for number, factor in enumerate(scaled_factors.T, start=1):
        trees = GradientBoostingRegressor(random_state=0).fit(codes[fit], factor[fit])
        importance.append(trees.feature_importances_)
        errors.append(np.mean((trees.predict(codes[held_out]) - factor[held_out]) ** 2))
        progress.update(number)
    matrix = np.abs(importance).T.reshape(-1, width, len(importance)).sum(axis=1)
    if variable_of:
        matrix = matrix @ np.eye(max(variable_of) + 1)[list(variable_of)]
    error = float(np.mean(errors * factors.var(axis=0, dtype=float)))
    return Dci(concentration(matrix), concentration(matrix.T), error, matrix)


def concentration(importance: Floats) -> float:
    """One minus each row's normalised entropy, averaged with the rows' sums as weights.

    A row without importance, such as a constant latent's, has no weight.
    """
    weights = importance.sum(axis=1)
    used = weights > 0
    if not used.any():
        return 0.0
    if importance.shape[1] == 1:
        return 1.0
    entropy = entr(importance[used] / weights[used, None]).sum(axis=1)
    return float(np.average(1 - entropy / np.log(importance.shape[1]), weights=weights[used]))


def standardise(values: Floats) -> Floats:
    """Zero mean and unit variance per column; constant columns become 0."""
    centred = values - values.mean(axis=0, dtype=float)
    varies = np.ptp(values, axis=0) > 0
    return np.divide(centred, centred.std(axis=0), out=np.zeros_like(centred), where=varies)
