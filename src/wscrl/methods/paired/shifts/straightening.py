"""Nonlinear coordinates that stay still under other targets, by reweighted least squares.

They are linear in fixed features, so each round has a closed form. A target may move other
coordinates too, as a cause moves its effects: each such movement counts by its own usual size.
"""

import numpy as np
from scipy.special import ndtri

from wscrl.arrays import Floats, Integers

FREEDOM = 4.0  # Of Student's t, so that a few large movements do not decide.
ROUNDS = 3
# In deviations of a coordinate.
LEAST_MOVE = 0.02
# Of a typical squared change: shorter pairs say little about a coordinate's slope.
SHORT = 0.2
# The pull towards Gaussian coordinates. Without it they warp, to shrink where the noise is large.
GAUSSIAN_WEIGHT = 2.0
MEAN_PER_MEDIAN = 2.2  # Of a Gaussian's square.


def fit_coordinates(features: Floats, u: Floats, chosen: Integers, ridges: Floats) -> Floats:
    """Weights (features, n) of standardised coordinates.

    Args:
        features, u: Of the pairs, shapes (2, pairs, features) and (2, pairs, n).
        chosen: The coordinate that each pair most likely targets.
        ridges: The precision of each weight's prior; 0 for a linear feature.
    """
    changes = features[1] - features[0]
    n = u.shape[2]
    sizes, axes = np.linalg.eigh(changes.T @ changes + np.diag(ridges * LEAST_MOVE**2))
    basis = axes / np.sqrt(sizes.clip(min=1e-12 * sizes[-1]))
    # In this basis single precision is enough.
    whitened = (changes @ basis).astype(np.float32)
    prior = basis.T * ridges @ basis
    covariance = basis.T @ np.cov(features[0].T) @ basis
    moves = (u[1] - u[0]) / u[0].std(axis=0)
    own = chosen[:, None] == np.arange(n)
    weights = np.empty((len(basis), n))
    values = u[0]
    centred = (features[0] - features[0].mean(axis=0)) @ basis
    gaussian_weight = GAUSSIAN_WEIGHT * n
    prior = prior + gaussian_weight * len(whitened) * covariance
    for _ in range(ROUNDS):
        squares = np.square(moves)
        lengths = (squares * own).sum(axis=1, keepdims=True)
        lengths += SHORT * lengths.mean()
        # What curvature leaves grows with the change.
        usual = np.ones((n, n))
        for j in np.unique(chosen):
            usual[j] = np.median((squares / lengths)[own[:, j]], axis=0)
        variances = MEAN_PER_MEDIAN * usual[chosen] * lengths + LEAST_MOVE**2
        precisions = np.where(own, 1 / lengths, (FREEDOM + 1) / (FREEDOM * variances + squares))
        # This stands for the log-determinant. Counting short pairs as much as long ones keeps a
        # coordinate from going flat anywhere.
        slopes = whitened.T @ (own * moves / lengths)
        own_sizes = (own * squares / lengths).sum(axis=0) + 1e-9
        slopes *= (precisions * squares).sum(axis=0) / own_sizes
        scores = ndtri((values.argsort(axis=0).argsort(axis=0) + 0.5) / len(values))
        slopes += gaussian_weight * centred.T @ scores
        for j in range(n):
            rows = whitened * np.sqrt(precisions[:, j, None], dtype=np.float32)
            weights[:, j] = np.linalg.solve(rows.T @ rows + prior, slopes[:, j])
        weights /= np.sqrt(np.einsum("fi,fi->i", weights, covariance @ weights)).clip(min=1e-30)
        moves, values = whitened @ weights, centred @ weights
    return basis @ weights
