"""Scores and labellings that hold up to a permutation of the learned variables."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from wscrl.arrays import Adjacency, Floats, Integers, standardise

CURVE_KNOTS = 12


def mcc(codes: Floats, factors: Floats) -> float:
    """Mean absolute Pearson correlation of each factor with its own latent.

    Spare latents are ignored. A factor left without a latent counts as 0.
    """
    return min(1.0, _best_total(correlations_of(codes, factors)) / factors.shape[1])


def correlations_of(codes: Floats, factors: Floats) -> Floats:
    """Absolute, shape (latents, factors). A constant column has 0."""
    return np.abs(standardise(codes).T @ standardise(factors)) / len(codes)


def matched_r2(codes: Floats, factors: Floats) -> float:
    """The mean R² of each factor from a curve of its own latent. One without a latent has 0.

    The curves are fitted to the even rows, and scored on the odd ones.
    """
    total = 0.0
    matches = linear_sum_assignment(correlations_of(codes, factors), maximize=True)
    for code, factor in zip(codes.T[matches[0]], factors.T[matches[1]], strict=True):
        knots = np.quantile(code, np.linspace(0, 1, CURVE_KNOTS))
        tents = np.array([np.interp(code, knots, unit) for unit in np.eye(CURVE_KNOTS)]).T
        heights = np.linalg.lstsq(tents[::2], factor[::2], rcond=None)[0]
        total += 1 - np.square(factor - tents @ heights)[1::2].mean() / factor[1::2].var()
    return float(total / factors.shape[1])


def intervention_accuracy(inferred: Integers, true: Integers) -> float:
    """The share of right targets under the best relabelling that keeps "none" (0) fixed."""
    counts = np.zeros((inferred.max() + 1, true.max() + 1))
    np.add.at(counts, (inferred, true), 1)
    return float(counts[0, 0] + _best_total(counts[1:, 1:])) / len(true)


def match_latents(importance: Floats) -> Integers:
    """For each factor, its latent in the one-to-one match of most importance (D.1)."""
    return linear_sum_assignment(importance.T, maximize=True)[1]


def graph_over_factors(learned: Adjacency, importance: Floats) -> Adjacency:
    """A graph over latents, as one over the factors that they are matched to.

    A spare latent joins the factor that it matters most to. A factor without a latent has no edges.
    """
    factors, latents = linear_sum_assignment(importance.T, maximize=True)
    factor_of = importance.argmax(axis=1)
    factor_of[latents] = factors
    members = np.eye(importance.shape[1], dtype=bool)[factor_of]
    return members.T @ learned @ members & ~np.eye(importance.shape[1], dtype=bool)


def _best_total(gains: Floats) -> float:
    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())
