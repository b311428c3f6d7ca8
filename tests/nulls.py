"""Scores of methods that do not differ, with the faults that mislead a careless test."""

from itertools import combinations

import numpy as np
import pandas as pd

from wscrl.evaluation.metrics.paired_tests import holm, p_value


def _gaussian(rng, datasets, methods, seeds):
    return rng.normal(size=(datasets, 1, 1)) + rng.normal(size=(datasets, methods, seeds))


def _datasets_disagree(rng, datasets, methods, seeds):
    """Each dataset has its own winner, by far more than seeds vary."""
    noise = 0.1 * rng.normal(size=(datasets, methods, seeds))
    # On a single dataset, that would be a true difference.
    return noise + (datasets > 1) * rng.normal(size=(datasets, methods, 1))


def _rare_failures(rng, datasets, methods, seeds):
    shape = datasets, methods, seeds
    return np.where(rng.random(shape) < 0.2, rng.random(shape), 1 - 0.01 * rng.random(shape))


def _counts(rng, datasets, methods, seeds):
    return rng.poisson(rng.exponential(2, (datasets, 1, 1)), (datasets, methods, seeds))


def _datasets_disagree_evenly(rng, datasets, methods, seeds):
    """The same with short tails, on which a t-test errs most."""
    noise = 0.01 * rng.normal(size=(datasets, methods, seeds))
    return noise + (datasets > 1) * rng.random((datasets, methods, 1))


NULLS = {
    "Gaussian": _gaussian,
    "Datasets disagree": _datasets_disagree,
    "Rare failures": _rare_failures,
    "Counts of edges": _counts,
    "Datasets disagree evenly": _datasets_disagree_evenly,
}


def frame_of(**scores):
    """From an array (datasets, methods, seeds) for each metric."""
    shape = next(iter(scores.values())).shape
    places = pd.MultiIndex.from_product(map(range, shape), names=["dataset", "method", "seed"])
    runs = pd.DataFrame({metric: each.ravel() for metric, each in scores.items()}, places)
    runs = runs.reset_index().assign(block="", failed=False)
    return runs.assign(method="m" + runs["method"].astype(str))


def corrected(metrics):
    """The p-value of every two methods, in each array (datasets, methods, seeds)."""
    rivals = (two for scores in metrics for two in combinations(scores.swapaxes(0, 1), 2))
    return holm(np.array([p_value([*(one - other)]) for one, other in rivals]))


def differs(null, rng, shape, metrics=1, gain=0.0):
    """Whether any two methods do. A table shows only those with the best, so no more."""
    scores = [NULLS[null](rng, *shape).astype(float) for _ in range(metrics)]
    scores[0][:, 0] += gain
    return corrected(scores).min() <= 0.05
