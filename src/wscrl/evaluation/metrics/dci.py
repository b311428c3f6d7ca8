"""Disentanglement, completeness and informativeness (Eastwood and Williams, 2018)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from wscrl.arrays import Floats, standardise
from wscrl.progress import Progress

FIT_FRACTION = 0.8
BINS = 256
# From a factor to each code's importance, and the predictions of the held-out samples.
Trees = Callable[[Floats], tuple[Floats, Floats]]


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
    binned: bool = False,
    digits: int | None = None,
) -> Dci:
    """Predict each factor from all codes with boosted trees at their default settings.

    Args:
        codes: Shape (samples, latents). Latents may be spare or constant.
        factors: Shape (samples, factors).
        digits: To keep of the standardised values. Otherwise even the rounding errors of another
            unit break the trees' ties another way.
        fit_samples: The most samples to fit on. At least a fifth is held out.
        width: How many consecutive codes make one latent, whose importances add up.
        variable_of: For each factor, the variable that it is a component of. These add up too.
        binned: Let the trees split at only 256 values of each code, which is far quicker.
    """
    # Shuffled, since a user's rows may be sorted by a factor.
    rows = np.random.default_rng(0).permutation(len(codes))
    fit, held_out = np.split(rows, [min(fit_samples, int(FIT_FRACTION * len(rows)))])
    # The trees work in float32 with absolute tolerances, so units and offsets would matter.
    codes, scaled_factors = standardise(codes), standardise(factors)
    if digits is not None:
        codes, scaled_factors = codes.round(digits), scaled_factors.round(digits)
    importance, errors = [], []
    progress = Progress("DCI factor", factors.shape[1])
    trees = (_binned_trees if binned else _exact_trees)(codes[fit], codes[held_out])
    for number, factor in enumerate(scaled_factors.T, start=1):
        shares, predicted = trees(factor[fit])
        importance.append(shares)
        errors.append(np.mean((predicted - factor[held_out]) ** 2))
        progress.update(number)
    matrix = np.abs(importance).T.reshape(-1, width, len(importance)).sum(axis=1)
    if variable_of:
        matrix = matrix @ np.eye(max(variable_of) + 1)[list(variable_of)]
    error = float(np.mean(errors * factors.var(axis=0, dtype=float)))
    return Dci(concentration(matrix), concentration(matrix.T), error, matrix)


def _exact_trees(fitted: Floats, held_out: Floats) -> Trees:
    from sklearn.ensemble import GradientBoostingRegressor

    def fit(factor: Floats) -> tuple[Floats, Floats]:
        trees = GradientBoostingRegressor(random_state=0).fit(fitted, factor)
        return trees.feature_importances_, trees.predict(held_out)

    return fit


def _binned_trees(fitted: Floats, held_out: Floats) -> Trees:
    """With scikit-learn's defaults. Its own binned trees do not tell their importances."""
    import xgboost

    # Quantiles alone would leave the tails in one bin, where most of the squared error then lies.
    quantiles = np.quantile(fitted, np.linspace(0, 1, BINS // 2), axis=0)
    evenly = np.linspace(fitted.min(axis=0), fitted.max(axis=0), BINS // 2)
    cuts = np.sort(np.concatenate([quantiles, evenly]).T)[:, 1:-1]
    fitted_bins, held_out_bins = (
        np.column_stack([*map(np.searchsorted, cuts, codes.T)]) for codes in (fitted, held_out)
    )
    matrix = xgboost.QuantileDMatrix(fitted_bins, nthread=1, max_bin=BINS)
    settings = {"max_depth": 3, "eta": 0.1, "lambda": 0, "nthread": 1, "max_bin": BINS}

    def fit(factor: Floats) -> tuple[Floats, Floats]:
        matrix.set_label(factor)
        trees = xgboost.train(settings, matrix, num_boost_round=100)
        scores = trees.get_score(importance_type="total_gain")
        gains = np.array([scores.get(f"f{i}", 0.0) for i in range(fitted.shape[1])])
        return gains / (gains.sum() or 1), trees.inplace_predict(held_out_bins)

    return fit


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
