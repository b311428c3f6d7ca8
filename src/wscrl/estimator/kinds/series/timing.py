"""How far back a log remembers, and after how many rows each action takes effect."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from wscrl.arrays import Floats, Integers, standardise
from wscrl.estimator.kinds.series.preparing import Prepared, windows_of
from wscrl.io.actions import Action
from wscrl.io.labels import NONE
from wscrl.methods.sequential.gates import BINS, bins_of
from wscrl.methods.sequential.innovations.components import linked_directions, whitening_of
from wscrl.methods.sequential.steps import RIDGE, Steps

MOST_ROWS = 20_000
MOST_DIRECTIONS = 40
# Gains are shares of the innovations' variances, summed over the directions.
LEAST_GAIN = 0.02  # Of all longer lags together, and of a later effect.
# Curved sensors alone give longer lags about a twentieth of all that the past gains.
MAIN_SHARE = 0.08
CHANCE_ERRORS = 5.0
# An operator's reaction to a row looks like an effect on it. No reaction looks like a later effect,
# so one with this share of the instant gain is taken for the true one.
LATER_SHARE = 0.2


@dataclass(frozen=True)
class Timing:
    """Tuples have an entry for each action.

    Attributes:
        lags: That gain anything. The graph is searched over all.
        main_lags: That gain much. Networks read only these, since each costs a pass.
        references: The label that does least, which the others are measured against.
    """

    lags: int
    main_lags: int
    delays: tuple[int, ...]
    references: tuple[int | None, ...]

    @classmethod
    def of(cls, log: Prepared) -> Self:
        rows = log.rows_with(log.lags, MOST_ROWS)
        x = log.x.numpy().copy()
        x[:, log.stale] = 0
        steps = Steps(windows_of(x - x.mean(axis=0), rows, log.lags), np.zeros((len(rows), 0)))
        directions, linked = linked_directions(steps)
        steps = steps @ directions[:, : np.clip(linked, 2, MOST_DIRECTIONS)]
        bases = [windows_of(_basis(each), rows, log.lags) for each in log.actions]
        regression = _Regression(steps.now, [steps.window[:, 1:], *bases])
        tails = [regression.gain(0, slice(lag, None)) for lag in range(log.lags)]
        lags = 1 + sum(tail > LEAST_GAIN for tail in tails[1:])
        main_lags = 1 + sum(tail > max(LEAST_GAIN, MAIN_SHARE * tails[0]) for tail in tails[1:])
        delays, references = [], []
        for part, action in enumerate(log.actions, start=1):
            gains = np.array([regression.gain(part, lag, True) for lag in range(log.lags + 1)])
            is_later = gains[1:].max() > min(gains[0], max(LEAST_GAIN, LATER_SHARE * gains[0]))
            delays.append(1 + int(gains[1:].argmax()) if is_later else 0)
            references.append(_reference(action, *regression.effects(part, delays[-1])))
        return cls(lags, main_lags, tuple(delays), tuple(references))

    def columns(self, actions: list[Action], rows: Integers) -> list[Floats]:
        """Of each action, as it acts on these rows, and without its reference."""
        return [
            np.delete(each.columns[rows - delay], [] if reference is None else reference, axis=1)
            for each, delay, reference in zip(actions, self.delays, self.references, strict=True)
        ]

    def matrix(self, actions: list[Action], rows: Integers) -> Floats:
        return np.concatenate([np.zeros((len(rows), 0)), *self.columns(actions, rows)], axis=1)


def _basis(action: Action) -> Floats:
    columns = action.columns
    if action.labels:
        return columns
    return np.c_[columns, bins_of(columns[:, -1])[:, None] == np.arange(0, BINS, 2)]


def _reference(action: Action, shifts: Floats, growths: Floats) -> int | None:
    """An idle label leaves the innovations smallest, and all others' shifts lie around its own."""
    if not action.labels:
        return None
    if NONE in action.labels:
        return action.labels.index(NONE)
    if len(action.labels) == 2:
        return int(action.values.mean() > 0.5)
    return int(np.argmin(cdist(shifts, shifts).mean(axis=1) + growths.sum(axis=1)))


class _Regression:
    """Of the rows, and of the sizes of their innovations, on parts (rows, lags, columns)."""

    def __init__(self, now: Floats, parts: list[Floats]) -> None:
        self.rows = len(now)
        inputs = np.concatenate(
            [part.reshape(self.rows, -1) for part in parts], axis=1, dtype=float
        )
        inputs -= inputs.mean(axis=0)
        starts = np.cumsum([0, *(part[0].size for part in parts)])
        self.places = [
            start + np.arange(part[0].size).reshape(part.shape[1:])
            for start, part in zip(starts, parts, strict=False)
        ]
        self.precision = np.linalg.inv(inputs.T @ inputs + RIDGE * np.eye(starts[-1]))
        slopes = self.precision @ (inputs.T @ now)
        innovations = now - now.mean(axis=0) - inputs @ slopes
        whitening = whitening_of(innovations)
        self.of_means = slopes @ whitening
        sizes = np.abs(innovations @ whitening)
        self.of_sizes = self.precision @ (inputs.T @ standardise(sizes))

    def effects(self, part: int, lags: int | slice) -> tuple[Floats, Floats]:
        """On the means, and on the sizes."""
        places = self.places[part][lags].ravel()
        return self.of_means[places], self.of_sizes[places]

    def gain(self, part: int, lags: int | slice, has_sizes: bool = False) -> float:
        """What would be lost without these lags of a part, beyond chance."""
        places = self.places[part][lags].ravel()
        slopes = np.hstack(self.effects(part, lags)[: 1 + has_sizes])
        total = (slopes * np.linalg.solve(self.precision[places][:, places], slopes)).sum()
        chance = slopes.size + CHANCE_ERRORS * np.sqrt(2 * slopes.size)
        return float(max(0, total - chance) / self.rows)
