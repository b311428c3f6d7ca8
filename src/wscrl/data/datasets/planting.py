"""A known causal graph in real measurements.

The settings are drawn from a causal model, and each draw is answered with a row that was really
measured at those settings. So the graph is known, and no observation is simulated.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import ndtr

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.tasks import Planting
from wscrl.io.store.shards import Arrays, Stored, facts_of

PAIRS = 1500
# Of each environment, and for scoring.
ROWS = 1000
# An environment's target has noise of this mean, up or down, and half the usual deviation. A
# variable of two levels then takes one of them in 98 rows of 100.
SHIFT = 1.0
SHIFTED_DEVIATION = 0.5


@dataclass(frozen=True)
class Recording:
    """Real rows, and the settings at which each was measured.

    Attributes:
        settings: The truth, shape (rows, variables).
        levels: The same in order, and in bins where few rows share a value.
        group: Rows of one subject or block share a number.
        is_held_out: The rows for scoring, which no fit sees.
        group_lasts: Every group has all settings, so both halves of a pair come from one.
    """

    x: NDArray[Any]
    names: list[str]
    settings: Floats
    levels: NDArray[Any]
    group: Integers
    is_held_out: NDArray[np.bool_]
    group_lasts: bool = False


def plant(recording: Recording, planting: Planting, seed: int, **facts: Any) -> Stored:
    """The split `train` has only rows for fitting, and `test` only the others."""
    rng = np.random.default_rng([seed, *planting.model_dump_json().encode()])
    n = len(recording.names)
    adjacency = np.eye(n, k=1, dtype=bool) & planting.is_chain
    fitted, scored = (
        Sampler(recording, np.flatnonzero(recording.is_held_out == is_held_out), adjacency, rng)
        for is_held_out in (False, True)
    )
    if planting.data_kind == "pairs":
        splits = {"train": fitted.pairs(PAIRS), "test": scored.pairs(ROWS)}
    else:
        # After the reference, each variable is pushed down in one environment and up in the next.
        shifts = np.vstack([np.zeros(n), np.kron(np.eye(n), [[-SHIFT], [SHIFT]])])
        splits = {"train": fitted.environments(shifts), "test": scored.environments(shifts[:1])}
        facts["targets"] = (shifts != 0).tolist()
    return splits, facts_of(planting.data_kind, adjacency, recording.names, **facts)


class Sampler:
    """Draws settings, and answers them with rows of the pool."""

    def __init__(
        self, recording: Recording, pool: Integers, adjacency: Adjacency, rng: np.random.Generator
    ) -> None:
        self.recording = recording
        self.pool = pool
        self.adjacency = adjacency
        self.rng = rng
        numbered = [np.unique(column, return_inverse=True)[1] for column in recording.levels.T]
        self.levels = np.stack(numbered, axis=1)
        self.counts = self.levels.max(axis=0) + 1
        self.subject = recording.group * recording.group_lasts

    def pairs(self, count: int) -> tuple[Arrays, Arrays]:
        """The target is uniform over none and each variable, and may draw its old level again."""
        n = len(self.counts)
        target = self.rng.integers(n + 1, size=count)
        hit = np.eye(n + 1, dtype=bool)[target, 1:]
        noise, new_noise = self.rng.normal(size=(2, count, n))
        subjects = self._subjects(count)
        before = self._rows(self._solve(noise, np.zeros_like(hit)), subjects)
        after = self._rows(self._solve(np.where(hit, new_noise, noise), hit), subjects, before)
        observations, truth = self._measured(before)
        observations_after, truth_after = self._measured(after, "_after")
        return observations | observations_after, truth | truth_after | {"target": target}

    def environments(self, shifts: Floats) -> tuple[Arrays, Arrays]:
        """One for each row of `shifts`, whose entries other than 0 mark its targets."""
        environment = np.arange(len(shifts)).repeat(ROWS)
        shift = shifts[environment]
        hit = shift != 0
        noise = self.rng.normal(shift, np.where(hit, SHIFTED_DEVIATION, 1))
        rows = self._rows(self._solve(noise, hit), self._subjects(len(noise)))
        observations, truth = self._measured(rows)
        return observations | {"environment": environment}, truth

    def _solve(self, noise: Floats, hit: NDArray[np.bool_]) -> Integers:
        """Each variable is its parents plus noise, cut into levels. A target has no parents.

        Children read their parents' levels, since what lay behind those would be a confounder.
        """
        levels = np.zeros(noise.shape, int)
        centre = (self.counts - 1) / 2
        deviation = np.sqrt((self.counts**2 - 1) / 12)  # Of a uniform level.
        for child, count in enumerate(self.counts):
            parents = self.adjacency[:, child] & ~hit[:, [child]]
            total = ((levels - centre) / deviation * parents).sum(axis=1) + noise[:, child]
            quantile = ndtr(total / np.sqrt(1 + parents.sum(axis=1)))
            levels[:, child] = np.minimum(quantile * count, count - 1)
        return levels

    def _subjects(self, count: int) -> Integers:
        return self.rng.choice(np.unique(self.subject[self.pool]), count)

    def _rows(
        self, wanted: Integers, subjects: Integers, taken: Integers | None = None
    ) -> Integers:
        """A random row at each setting, or at the nearest that its subject has.

        It is another than `taken` if there is one, since no real pair repeats its noise.
        """
        rows = np.empty(len(wanted), int)
        for subject in np.unique(subjects):
            own = self.pool[self.subject[self.pool] == subject]
            cells, cell_of = np.unique(self.levels[own], axis=0, return_inverse=True)
            draws = np.flatnonzero(subjects == subject)
            for draw, cell in zip(draws, KDTree(cells).query(wanted[draws])[1], strict=True):
                choices = own[cell_of.ravel() == cell]
                if taken is not None and len(choices) > 1:
                    choices = choices[choices != taken[draw]]
                rows[draw] = self.rng.choice(choices)
        return rows

    def _measured(self, rows: Integers, suffix: str = "") -> tuple[Arrays, Arrays]:
        recording = self.recording
        observations = {f"x{suffix}": recording.x[rows], f"group{suffix}": recording.group[rows]}
        return observations, {f"z{suffix}": recording.settings[rows], f"row{suffix}": rows}
