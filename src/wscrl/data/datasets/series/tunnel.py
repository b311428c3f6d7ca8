"""A series planted in the light tunnel's real sensors.

A process moves the five inputs, and each step is answered with the really measured row whose inputs
lie nearest. The process goes on from those inputs, so the graph holds for what was measured.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from wscrl.arrays import Floats
from wscrl.config.real import TUNNEL
from wscrl.config.tasks import SeriesTask
from wscrl.data.datasets.real import TUNNEL_CREDIT, tunnel_reference
from wscrl.data.datasets.series.process import (
    EPISODES,
    Process,
    as_task,
    redrawing,
    rows_per_episode,
)
from wscrl.data.datasets.series.redraws import IDLE_SITES, stream_of
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Stored


def stored(spec: SeriesTask, downloads: Record) -> Stored:
    """The action is a label. The scored episode has only rows that no fitted one has."""
    rng = stream_of(spec)
    recording = tunnel_reference(downloads.read(TUNNEL))
    n = len(recording.names)
    quantiles = rankdata(recording.settings, axis=0) / (len(recording.x) + 1)
    pools = [np.flatnonzero(recording.is_held_out == is_scored) for is_scored in (False, True)]
    trees = [KDTree(quantiles[pool]) for pool in pools]

    def nearest_rows(z: Floats) -> Floats:
        """Along the first axis lie the episodes."""
        parts = zip(pools, trees, np.split(ndtr(z), [EPISODES - 1]), strict=True)
        return np.concatenate([pool[tree.query(part)[1]] for pool, tree, part in parts])

    process = Process.drawn(n, [1], rng)
    rows = rows_per_episode(spec.rows)
    target = rng.integers(n + IDLE_SITES, size=(EPISODES, rows))
    policy = redrawing(target, n, rng)
    z = process.run(rows, policy, rng, lambda aim: ndtri(quantiles[nearest_rows(aim)]))
    measured = nearest_rows(z)
    label = np.where(target < n, target + 1.0, 0)[..., None]
    return as_task(
        recording.x[measured],
        label,
        recording.settings[measured],
        process.lags,
        recording.names,
        credit=TUNNEL_CREDIT,
    )
