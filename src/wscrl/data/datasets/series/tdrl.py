"""The benchmark of Yao et al. (2022) with fixed dynamics: triples of rows, and no action."""

import numpy as np
from scipy.stats import ortho_group

from wscrl.arrays import Floats
from wscrl.config.tasks import SeriesTask
from wscrl.data.datasets.series.process import log_task
from wscrl.data.datasets.series.redraws import stream_of
from wscrl.io.store.shards import Stored

LAGS = 2
LEAK = 0.2
NOISE = 0.1  # Times the mean of a variable's earlier values.
MIXING_LAYERS = 2
TEST_TRIPLES = 1000


def stored(spec: SeriesTask) -> Stored:
    """Every variable acts on every other at both lags, so the graph says nothing here."""
    rng = stream_of(spec)
    n = spec.variables
    earlier = rng.standard_normal((spec.rows // (LAGS + 1) + TEST_TRIPLES, LAGS, n))
    transitions = rng.uniform(-1, 1, (LAGS, n, n))
    transitions /= np.linalg.norm(transitions, axis=1, keepdims=True)
    effects = _leaky(np.einsum("tli,lij->tlj", earlier, transitions)).sum(axis=1)
    noise = NOISE * earlier.mean(axis=1) * rng.standard_normal(effects.shape)
    x = z = np.concatenate([earlier, _leaky(effects + noise)[:, None]], axis=1)
    for _ in range(MIXING_LAYERS):
        x = _leaky(x) @ ortho_group.rvs(n, random_state=rng)
    fitted, scored = slice(TEST_TRIPLES, None), slice(TEST_TRIPLES)
    test_x, test_z = np.concatenate(x[scored]), np.concatenate(z[scored])
    return log_task(x[fitted], x[fitted, :, :0], z[fitted], test_x, test_z, np.ones((n, n), int))


def _leaky(values: Floats) -> Floats:
    return np.maximum(values, LEAK * values)
