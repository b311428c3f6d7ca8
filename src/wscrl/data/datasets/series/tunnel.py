"""A series planted in the light tunnel's real sensors.

A process moves the five inputs, and each step is answered with the really measured row whose inputs
lie nearest. The process goes on from those inputs, so the graph holds for what was measured.
"""

from copy import deepcopy

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from wscrl.arrays import Floats, Integers
from wscrl.config.real import TUNNEL
from wscrl.config.tasks import SeriesTask
from wscrl.data.datasets.planting import Recording
from wscrl.data.datasets.real import TUNNEL_CREDIT, tunnel_reference
from wscrl.data.datasets.series.process import (
    EPISODES,
    Policy,
    Process,
    as_task,
    redrawing,
    rows_per_episode,
)
from wscrl.data.datasets.series.redraws import IDLE_SITES, stream_of
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Stored


class PlantedSeries:
    """The action is a label. The scored episode has only rows that no fitted one has."""

    def __init__(self, spec: SeriesTask, recording: Recording) -> None:
        self.rng = rng = stream_of(spec)
        n = len(recording.names)
        self.quantiles = rankdata(recording.settings, axis=0) / (len(recording.x) + 1)
        self.pools = [np.flatnonzero(recording.is_held_out == scored) for scored in (False, True)]
        self.trees = [KDTree(self.quantiles[pool]) for pool in self.pools]
        self.process = Process.drawn(n, [1], rng)
        self.rows = rows_per_episode(spec.rows)
        target = rng.integers(n + IDLE_SITES, size=(EPISODES, self.rows))
        self.policy = redrawing(target, n, rng)
        self.label = np.where(target < n, target + 1.0, 0)[..., None]

    def measured(self, policy: Policy) -> Integers:
        """The recording's rows (episodes, rows). Every policy meets the same noise."""
        z = self.process.run(
            self.rows,
            policy,
            deepcopy(self.rng),
            lambda aim: ndtri(self.quantiles[self._nearest_rows(aim)]),
        )
        return self._nearest_rows(z)

    def _nearest_rows(self, z: Floats) -> Integers:
        """Along the first axis lie the episodes."""
        parts = zip(self.pools, self.trees, np.split(ndtr(z), [EPISODES - 1]), strict=True)
        return np.concatenate([pool[tree.query(part)[1]] for pool, tree, part in parts])


def stored(spec: SeriesTask, downloads: Record) -> Stored:
    recording = tunnel_reference(downloads.read(TUNNEL))
    series = PlantedSeries(spec, recording)
    measured = series.measured(series.policy)
    return as_task(
        recording.x[measured],
        series.label,
        recording.settings[measured],
        series.process.lags,
        recording.names,
        credit=TUNNEL_CREDIT,
    )
