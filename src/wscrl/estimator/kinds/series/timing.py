"""How far back a log remembers, and after how many rows each action takes effect."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from wscrl.arrays import Floats, Integers, standardise
from wscrl.estimator.kinds.series.preparing import Prepared, windows_of
from wscrl.io.actions import Action
from wscrl.io.labels import NONE
from wscrl.methods.sequential.gates import BINS, MOST_JOINT, bins_of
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
SIZE_SHARE = 0.2  # Of an action's gain on the means, from which that on the sizes counts instead.
IDLE_NAMES = (NONE, "idle", "nothing", "normal", "baseline", "control", "off")


@dataclass(frozen=True)
class Input:
    """A label or a set-point, as it acts some rows after it was logged.

    Attributes:
        is_reference: The label that does least, which the others are measured against.
    """

    action: Action
    delay: int
    label: int | None = None
    is_reference: bool = False

    @property
    def title(self) -> str:
        return self.action.name if self.label is None else self.action.title(self.label)

    def columns(self, rows: Integers) -> Floats:
        if self.label is None:
            return self.action.columns[rows - self.delay]
        return (self.action.values[rows - self.delay, None] == self.label).astype(np.float32)


@dataclass(frozen=True)
class Timing:
    """Of a log.

    Attributes:
        lags: That gain anything. The graph is searched over all.
        main_lags: That gain much. Networks read only these, since each costs a pass.
    """

    lags: int
    main_lags: int
    inputs: list[Input]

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
        tails = [
            regression.gain(regression.of_means, regression.places[0][lag:].ravel())
            for lag in range(log.lags)
        ]
        lags = 1 + sum(tail > LEAST_GAIN for tail in tails[1:])
        main_lags = 1 + sum(tail > max(LEAST_GAIN, MAIN_SHARE * tails[0]) for tail in tails[1:])
        parts = [*enumerate(log.actions, start=1)]
        shared = _position_delay(regression, [part for part, each in parts if not each.labels])
        inputs = []
        for part, action in parts:
            if action.labels:
                inputs += _labels(action, regression, part)
            else:
                gains, _ = regression.gains_by_lag(regression.places[part])
                delays = _delays(gains) if shared is None else [shared]
                inputs += [Input(action, delay) for delay in delays]
        return cls(lags, main_lags, inputs)

    @property
    def reach(self) -> int:
        return max([self.lags, *(each.delay for each in self.inputs)])

    def matrix(self, rows: Integers) -> Floats:
        """The actions as they act on these rows, without the references."""
        columns = [each.columns(rows) for each in self.inputs if not each.is_reference]
        return np.concatenate([np.zeros((len(rows), 0)), *columns], axis=1)


def _delay(gains: Floats) -> int:
    is_later = gains[1:].max() > min(gains[0], max(LEAST_GAIN, LATER_SHARE * gains[0]))
    return 1 + int(gains[1:].argmax()) if is_later else 0


def _delays(gains: Floats) -> list[int]:
    """Of a set-point, which may reach a second variable later."""
    first = _delay(gains)
    later = np.flatnonzero(gains > LATER_SHARE * gains[first])
    return sorted({first, *later[later > 0].tolist()})


def _position_delay(regression: "_Regression", parts: list[int]) -> int | None:
    """Set-points that change the innovations' sizes are one position, with one delay."""
    if not 1 < len(parts) <= MOST_JOINT:
        return None
    places = np.hstack([regression.places[part] for part in parts])
    gains, are_of_sizes = regression.gains_by_lag(places)
    return _delay(gains) if are_of_sizes else None


def _labels(action: Action, regression: "_Regression", part: int) -> list[Input]:
    """Each takes its column's delay, unless it has a clear one of its own."""
    places = regression.places[part]
    gains, are_of_sizes = regression.gains_by_lag(places)
    usual = _delay(gains)
    slopes = regression.of_sizes if are_of_sizes else regression.of_means
    reference = _reference(action, slopes[places[usual]], are_of_sizes)
    inputs = []
    for label in range(len(action.labels or ())):
        delay = usual
        if label != reference:
            gains, _ = regression.gains_by_lag(places[:, [label, reference]], np.array([[1.0, -1]]))
            if gains[own := _delay(gains)] > max(LEAST_GAIN, gains[usual] / LATER_SHARE):
                delay = own
        inputs.append(Input(action, delay, label, label == reference))
    return inputs


def _basis(action: Action) -> Floats:
    columns = action.columns
    if action.labels:
        return columns
    return np.c_[columns, bins_of(columns[:, -1])[:, None] == np.arange(0, BINS, 2)]


def _reference(action: Action, effects: Floats, are_of_sizes: bool) -> int:
    """By its name; or else its innovations are smallest, or the others' shifts lie around it."""
    names = [label.casefold() for label in action.labels or ()]
    for name in (name for name in IDLE_NAMES if name in names):
        return names.index(name)
    if len(names) == 2:
        return int(action.values.mean() > 0.5)
    return int((effects if are_of_sizes else cdist(effects, effects)).sum(axis=1).argmin())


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

    def gain(self, slopes: Floats, places: Integers, contrast: Floats | None = None) -> float:
        """What would be lost without these inputs, or without a contrast of them, beyond chance."""
        slopes, precision = slopes[places], self.precision[places][:, places]
        if contrast is not None:
            slopes, precision = contrast @ slopes, contrast @ precision @ contrast.T
        total = (slopes * np.linalg.solve(precision, slopes)).sum()
        chance = slopes.size + CHANCE_ERRORS * np.sqrt(2 * slopes.size)
        return float(max(0, total - chance) / self.rows)

    def gains_by_lag(self, places: Integers, contrast: Floats | None = None) -> tuple[Floats, bool]:
        """Of inputs (lags, columns), and whether those are gains on the sizes.

        Those count if there are any to speak of, since curved sensors echo a shift in later rows.
        """
        of_means, of_sizes = (
            np.array([self.gain(slopes, each, contrast) for each in places])
            for slopes in (self.of_means, self.of_sizes)
        )
        are_of_sizes = bool(of_sizes.max() > SIZE_SHARE * of_means.max())
        return of_sizes if are_of_sizes else of_means, are_of_sizes
