"""Logs whose action is a point in the plane, which redraws the variable of the nearest site."""

import numpy as np
from scipy.spatial import KDTree

from wscrl.arrays import Floats, Integers
from wscrl.config.tasks import SeriesTask
from wscrl.data.datasets.environments import STRONG_LAYERS, STRONG_NONLINEARITY
from wscrl.data.datasets.frontier import Flow
from wscrl.data.datasets.series.process import (
    EPISODES,
    Process,
    as_task,
    redrawing,
    rows_per_episode,
)
from wscrl.io.store.shards import Stored

DEAD_TIMES = range(6)  # In rows. 0 is an instant edge.
SENSOR_NOISE = 0.02  # Of each linear sensor's deviation.
IDLE_SITES = 2  # Whose points do nothing.


def stream_of(spec: SeriesTask) -> np.random.Generator:
    return np.random.default_rng([spec.seed, spec.draw, spec.variables, *spec.family.encode()])


def stored(spec: SeriesTask) -> Stored:
    rng = stream_of(spec)
    n = spec.variables
    process = Process.drawn(n, DEAD_TIMES if spec.family == "dead-times" else [1], rng)
    rows = rows_per_episode(spec.rows)
    points, target = _points_and_targets(rows, n, rng)
    z = process.run(rows, redrawing(target, n, rng), rng)
    scaled = np.concatenate(z / z.std(axis=(0, 1)))
    if spec.family == "strong":
        x = Flow(scaled, 2 * n, STRONG_NONLINEARITY, rng, STRONG_LAYERS)(scaled)
    else:
        x = scaled @ rng.standard_normal((n, 2 * n))
        x += SENSOR_NOISE * x.std(axis=0) * rng.standard_normal(x.shape)
    return as_task(x.reshape(EPISODES, rows, -1), points, z, process.lags)


def _points_and_targets(rows: int, n: int, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """The sites lie in different cells of a grid, so that each is the nearest to some points."""
    count = n + IDLE_SITES
    side = int(np.ceil(count**0.5))
    cells = np.c_[*np.divmod(rng.choice(side**2, count, replace=False), side)]
    sites = (cells + rng.uniform(0.2, 0.8, (count, 2))) / side
    points = rng.random((EPISODES, rows, 2))
    return points, KDTree(sites).query(points)[1]
