"""SortnRegress: sort the variables, then regress each sparsely on those before it."""

import math
import warnings
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from wscrl.arrays import Floats, Integers
from wscrl.config.base import fingerprint
from wscrl.config.sortability import SortingMethod
from wscrl.progress import Progress
from wscrl.sorting.criteria import Scores, scores_of
from wscrl.sorting.moments import Moments

FIRST_PATH_STEPS = 16  # The path grows from here, only while BIC could still improve.
MANY_COLUMNS = 500  # From here, progress is reported.
# The lasso's path may drop a variable again, so it is followed this far past any hope.
SPARE_VARIABLES = 3


def sortnregress(moments: Moments, method: SortingMethod, seed: int) -> Floats:
    """Edge weights (columns, columns) in the data's units."""
    return regress_along(moments, order_by(scores_for(method, moments), moments.names, seed))


def scores_for(method: SortingMethod, moments: Moments) -> Scores:
    """For the random order, all tie."""
    if method == "random-sortnregress":
        return Scores(ones := np.ones(len(moments.names)), ones, tolerance=0)
    return scores_of("var" if method == "var-sortnregress" else "r2", moments)


def order_by(scores: Scores, names: Sequence[Hashable], seed: int) -> Integers:
    """Rising. Ties break by a seeded hash of the names.

    Neither the columns' order nor the alphabet may decide: both are often the causal order.
    """
    order = np.argsort(scores.keys)
    keys = scores.keys[order]
    levels = np.cumsum(np.diff(keys, prepend=keys[0]) > scores.tolerance * keys)
    tie_breaks = np.array([fingerprint(f"{seed} {name}".casefold()) for name in names])
    return order[np.lexsort((tie_breaks[order], levels))]


def regress_along(moments: Moments, order: Integers) -> Floats:
    columns = order[moments.varies[order]]
    weights = np.zeros((len(order),) * 2)
    if len(columns) < 2:
        return weights
    factor = moments.factor(columns.tolist())
    stds = moments.stds
    correlations = factor.T @ factor
    progress = Progress("regression", len(columns) - 1) if len(columns) >= MANY_COLUMNS else None
    for k, effect in enumerate(columns[1:], start=1):
        standard = adaptive_lasso(factor[: k + 1, : k + 1], correlations[:k, :k], moments.rows)
        weights[columns[:k], effect] = standard * stds[effect] / stds[columns[:k]]
        if progress:
            progress.update(k)
    return weights


def adaptive_lasso(factor: Floats, correlations: Floats, rows: int) -> Floats:
    """The last column on the others, each weighted by its least-squares size, chosen by BIC.

    One triangular factor of the correlations stands in for the rows, so their number costs
    nothing here. Units are those of the noise, which keeps the solver's thresholds harmless.
    """
    design = factor[:-1, :-1]
    noise = abs(factor[-1, -1])
    response = factor[:-1, -1] / noise
    sizes = np.abs(solve_triangular(design, response, check_finite=False))
    gram = correlations * sizes * sizes[:, None]
    products = sizes * (response @ design)
    freedom = max(1, rows - len(sizes) - 1)
    penalty = math.log(rows)
    steps = FIRST_PATH_STEPS
    while True:
        with warnings.catch_warnings():
            # About nearly collinear columns, which the solver then skips.
            warnings.simplefilter("ignore", ConvergenceWarning)
            *_, path = lars_path_gram(
                products * rows, gram * rows, n_samples=1, method="lasso", max_iter=steps
            )
        path = path * sizes[:, None] * (np.abs(path) > np.finfo(float).eps)
        used = np.count_nonzero(path, axis=0)
        # BIC, less that of least squares with no penalty on its terms.
        excess = freedom * np.square(response[:, None] - design @ path).sum(axis=0) + penalty * used
        if path.shape[1] <= steps or penalty * (used[-1] - SPARE_VARIABLES) >= excess.min():
            return path[:, excess.argmin()] * noise
        needed = math.ceil(excess.min() / penalty) + 2 * SPARE_VARIABLES
        steps = max(2 * steps, min(4 * steps, needed))
