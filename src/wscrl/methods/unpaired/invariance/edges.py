"""The edges between variables in causal order, from what an intervention takes away."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from wscrl.arrays import Adjacency, Floats
from wscrl.methods.unpaired.invariance.moments import Moments, regression

# A spike-and-slab prior, in deviations of the effect's noise for one of the cause's.
SPIKE_STD = 0.04  # The size that absent edges seem to have, at any number of samples.
NONLINEAR_SPIKE_STD = 0.045  # The same, behind a nonlinear encoder.
SLAB_STD = 0.6  # The size that present edges are expected to have.
PRIOR_ODDS = 0.3


@dataclass(frozen=True)
class Edges:
    """Each matrix is (causes, effects)."""

    effects: Floats
    chances: Floats

    @property
    def graph(self) -> Adjacency:
        return self.chances > 0.5


def edges_of(given: Moments, targets: Adjacency, is_nonlinear: bool) -> Edges:
    """A learned variable can hold a little of a cause. What its interventions leave is no edge."""
    n = targets.shape[1]
    spike_std = NONLINEAR_SPIKE_STD if is_nonlinear else SPIKE_STD
    cleaning = np.eye(n)
    effects, chances = np.zeros((2, n, n))
    for j in range(1, n):
        z = given.mapped(cleaning[:, : j + 1])
        spared = z.counts * ~targets[:, j]
        hit = z.counts * targets[:, j]
        pooled = np.tensordot(spared / spared.sum(), z.products, 1)
        weights, noise = regression(pooled, j, [*range(j)])
        values = weights[1:]
        covariance = np.linalg.inv(pooled[: j + 1, : j + 1])[1:, 1:] * noise / spared.sum()
        if hit.any():
            after = np.tensordot(hit / hit.sum(), z.covariances, 1)
            precision = np.linalg.inv(after[:j, :j])
            values = values - precision @ after[:j, j]
            left = after[j, j] - after[j, :j] @ precision @ after[:j, j]
            covariance += precision * left / hit.sum()
        units = np.sqrt(noise) / np.linalg.cholesky(z.covariances[0]).diagonal()[:j]
        covariance = covariance / np.outer(units, units) + spike_std**2 * np.eye(j)
        chances[:j, j], sizes = _edge_posterior(values / units, covariance)
        effects[:j, j] = np.abs(sizes)
        # Or its errors would pass for edges into its effects.
        cleaning[:, j] += cleaning[:, :j] @ (sizes * units - weights[1:]) * hit.any()
    return Edges(effects, chances)


def _edge_posterior(values: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Each cause's chance given the likeliest set of the others, and its slope in that set."""
    chosen = np.ones(len(values), bool)
    for _ in range(3 * len(values)):
        precision = np.linalg.inv(covariance + SLAB_STD**2 * np.diag(chosen))
        pulls = precision @ values
        change = np.where(chosen, -1, 1) * SLAB_STD**2
        growth = (1 + change * precision.diagonal()).clip(min=1e-12)
        likelihoods = (change * pulls**2 / growth - np.log(growth)) / 2
        gains = likelihoods + np.sign(change) * np.log(PRIOR_ODDS)
        if gains.max() <= 0:
            break
        chosen[gains.argmax()] ^= True
    log_odds = np.where(chosen, -gains, gains).clip(-50, 50)
    return 1 / (1 + np.exp(-log_odds)), SLAB_STD**2 * chosen * pulls


def p_values_of(held: Moments, targets: Adjacency, edges: Edges, doubt: float) -> Floats:
    """On held-out rows, the t-test of each possible edge beside its effect's other causes."""
    p_values = np.ones_like(edges.chances)
    for i, j in np.argwhere(edges.chances > doubt):
        spared = held.counts * ~targets[:, j]
        pooled = np.tensordot(spared / spared.sum(), held.products, 1)
        others = [k for k in np.flatnonzero(edges.graph[:, j]) if k != i]
        ratio = regression(pooled, j, others)[1] / regression(pooled, j, [*others, i])[1]
        p_values[i, j] = 2 * ndtr(-np.sqrt(max(0, ratio - 1) * spared.sum()))
    return p_values
