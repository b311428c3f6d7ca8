"""The mechanisms of a log's variables, through which a change plays forward in time."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from wscrl.arrays import Floats, Integers
from wscrl.io.actions import Action, ActionForm
from wscrl.io.series_files import UserSeries

MOST_BRIDGED = 200  # Rows of a gap. After so many, a change has settled or died away.
BLANK_WEIGHT = 4.0  # In deviations of a set-point. Whether it is set matters more than its value.


@dataclass(frozen=True)
class Term:
    """A standardised cause's part in its effect: a line, and its distances from the knots."""

    cause: int
    effect: int
    lag: int
    knots: list[float]
    slopes: list[float]


@dataclass(frozen=True)
class Cue:
    """A label or a set-point, which tells of interventions `delay` rows later."""

    action: int
    delay: int
    label: int | None
    mean: float = 0.0
    deviation: float = 1.0

    def columns(self, actions: list[Action], rows: Integers) -> Floats:
        values = actions[self.action].values[(rows - self.delay).clip(min=0)]
        if self.label is not None:
            return (values == self.label)[:, None].astype(float)
        standardised = np.nan_to_num((values - self.mean) / self.deviation)
        return np.c_[standardised, BLANK_WEIGHT * np.isnan(values)]


@dataclass(frozen=True)
class Dynamics:
    """Actions and noise stay as they were, so only the variables' own terms are needed.

    Attributes:
        terms: The instant ones are in causal order.
        mean, deviation: Of the codes, which standardise them.
        innovations: Their standard deviations.
        actions: Those that the cues read. There are none if no action replaces a mechanism.
        situations: The cues' columns in some rows of the fitted log.
        chances: For each of those, that each variable's mechanism is replaced.
        kept: The share of its past that a replaced mechanism keeps.
        step: The usual time between two rows.
    """

    terms: list[Term]
    mean: list[float]
    deviation: list[float]
    innovations: list[float]
    actions: list[ActionForm]
    cues: list[Cue]
    situations: list[list[float]]
    chances: list[list[float]]
    kept: list[float]
    step: float | None = None

    def replaced(self, log: UserSeries) -> Floats:
        """The chance that an action replaces each mechanism, shape (rows, variables)."""
        if not self.cues:
            return np.zeros((len(log.x), len(self.mean)))
        rows = np.arange(len(log.x))
        seen = np.hstack([cue.columns(log.actions, rows) for cue in self.cues])
        return np.array(self.chances)[KDTree(self.situations).query(seen)[1]]

    def played(self, codes: Floats, held: Floats, log: UserSeries) -> Floats:
        """The codes, had they been `held` wherever that is a number. Each episode starts afresh.

        The change goes on through a gap, whose rows are filled in along a line.
        """
        steps = np.rint(np.diff(log.times) / (log.step or 1)).clip(1, MOST_BRIDGED).astype(int)
        is_gap = (np.diff(log.run) > 0) & (np.diff(log.episode) == 0)
        places = np.r_[0, np.cumsum(np.where(is_gap, steps, 1))]
        every = np.arange(places[-1] + 1)

        def bridged(values: Floats) -> Floats:
            whole = np.stack([np.interp(every, places, column) for column in values.T], axis=1)
            whole[places] = values  # Also beside a NaN.
            return whole

        replaced = self.replaced(log)
        chances = np.tile(replaced.mean(axis=0), (len(every), 1))
        chances[places] = replaced
        z, forced = (bridged((each - self.mean) / self.deviation) for each in (codes, held))
        episode = log.episode[np.searchsorted(places, every)]
        return codes + self._changes(z, forced, chances, episode)[places] * self.deviation

    def _changes(self, z: Floats, held: Floats, replaced: Floats, episode: Integers) -> Floats:
        """Of standardised variables, in rows without a gap."""
        lagged = _Terms([term for term in self.terms if term.lag], len(self.mean))
        instant = [_Terms([term], len(self.mean)) for term in self.terms if not term.lag]
        change = np.zeros_like(z)
        is_held = ~np.isnan(held)
        forced = held - z
        starts = np.searchsorted(episode, episode)
        lasting = 1 - replaced * (1 - np.array(self.kept))
        for row in range(int(is_held.any(axis=1).argmax()), len(z)):
            following = lasting[row] * lagged.changes(z, change, row, starts[row])
            change[row] = np.where(is_held[row], forced[row], following)
            for term in instant:
                following = (1 - replaced[row]) * term.changes(z, change, row, row)
                change[row] += following * ~is_held[row]
        return change

    def slopes(self) -> Floats:
        """Of each standardised cause on each effect over all lags, from -1 to 1 deviation."""
        slopes = np.zeros((len(self.mean),) * 2)
        for term in self.terms:
            low, high = _splines(np.array([-1.0, 1.0]), np.array(term.knots), np.array(term.slopes))
            slopes[term.cause, term.effect] += (high - low) / 2
        return slopes


class _Terms:
    """Several, as arrays."""

    def __init__(self, terms: list[Term], variables: int) -> None:
        self.variables = variables
        places = np.array([(each.cause, each.effect, each.lag) for each in terms], int)
        self.causes, self.effects, self.lags = places.reshape(-1, 3).T
        self.knots = np.array([each.knots for each in terms])
        self.slopes = np.array([each.slopes for each in terms])

    def changes(self, z: Floats, change: Floats, row: int, start: int) -> Floats:
        """Of each variable in this row, from the changes since the row `start`."""
        if not len(self.lags):
            return np.zeros(self.variables)
        rows = np.maximum(row - self.lags, start)
        seen = z[rows, self.causes]
        moved = seen + change[rows, self.causes] * (row - self.lags >= start)
        before, after = _splines(np.stack([seen, moved]), self.knots, self.slopes)
        return np.bincount(self.effects, after - before, self.variables).astype(float)


def _splines(values: Floats, knots: Floats, slopes: Floats) -> Floats:
    hinges = np.abs(values[..., None] - knots) * slopes[..., 1:]
    return values * slopes[..., 0] + hinges.sum(axis=-1)
