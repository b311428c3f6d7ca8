"""One direction for each variable, from the strongest trace in the features to the faintest.

A direction's *rate* is its mean absolute change in true pairs over that in shuffled ones. Any
function of one variable has the rate at which that variable is redrawn. A mixture of two, their
interaction and noise all have higher rates, and unlike sparsity it does not reward strange rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, null_space

from wscrl.arrays import Floats
from wscrl.methods.linear import unit_variance
from wscrl.methods.paired.rare_changes.moves import Moves, erased, quiet_pairs, verdict_on

MOST_VARIABLES = 20  # With more, too few pairs move any one of them far.
MOST_PAIRS = 5000  # These two limit the time.
SPARE_DIRECTIONS = 10  # That are searched at one ridge, beside two for each known variable.

# The rest were tuned with the bounds in moves.py.
RIDGE_STEP = 3.0  # Each ridge is so many times smaller than the last.
LEAST_RIDGE = 1 / 300  # Of a quiet pair's squared change.
LEAST_CORRELATION = 0.15  # Between the halves, along a direction that is searched.
RIDGE_SHARE = 0.4  # Of the ridge, which counts as noise in a rate.
ALIKE = 0.85  # The correlation from which a code is a better form of another.
PURER = 0.05  # The share by which such a form must change less.
UNMIXED = 0.15  # The same for one of a fresh search. Any small ridge gains about 0.1.
MOST_RATE = 0.8  # Noise has 1.
SMOOTHING = 0.005  # Under the root of a squared change, so that the descent stays finite.
DESCENT_STEPS = 12


@dataclass(frozen=True)
class Direction:
    """`ridge` is the largest at which it shows, and so a measure of its strength."""

    weights: Floats
    rate: float
    ridge: float
    moves: Moves


def quiet_change(pair: Floats) -> float:
    """The squared change of all features together, in a pair that hardly changes."""
    return float(np.quantile(np.square(pair[1] - pair[0]).sum(axis=1), 0.25))


class Search:
    """Of centred features (2, pairs, features).

    Attributes:
        found: The variables' noises, which are uncorrelated.
    """

    def __init__(self, pair: Floats, rng: np.random.Generator) -> None:
        self.pair = pair = pair[:, :MOST_PAIRS]
        self.rng = rng
        count = pair.shape[1]
        self.partners = rng.permutation(count)
        self.changes = pair[1] - pair[0]
        self.shuffled = pair[1, self.partners] - pair[0]
        self.covariance = (pair[0].T @ pair[0] + pair[1].T @ pair[1]) / (2 * count)
        cross = pair[0].T @ pair[1] / count
        self.shared = (cross + cross.T) / 2
        self.found: list[Direction] = []
        self._rejected: list[Direction] = []
        for ridge in self._ridges():
            self._search_at(ridge)
        if self.found:
            self._search_afresh()

    def best(self, count: int) -> list[Direction]:
        """With rejected directions if more are asked for than were found, or fewer if none is."""
        chosen = self.found[:count]
        for each in sorted(self._rejected, key=lambda each: each.rate):
            if len(chosen) < count and self._is_new(each, chosen):
                chosen.append(each)
        return chosen

    def _is_new(self, direction: Direction, chosen: list[Direction]) -> bool:
        weights = np.array([each.weights for each in (*chosen, direction)])
        return bool(np.linalg.eigvalsh(weights @ self.covariance @ weights.T)[0] > 0.5)

    def _ridges(self) -> Iterator[float]:
        widest = float(np.linalg.eigvalsh(self.changes.T @ self.changes)[-1]) / len(self.changes)
        least = LEAST_RIDGE * quiet_change(self.pair) + 1e-6 * widest
        ridge = widest / 2 / RIDGE_STEP ** self.rng.random()
        while ridge > least:
            yield ridge
            ridge /= RIDGE_STEP

    def _lasting(self, ridge: float) -> Floats:
        """The directions in which the halves of a pair agree most."""
        ridged = self.covariance + ridge * np.eye(len(self.covariance))
        correlations, axes = eigh(self.shared, ridged)
        most = 2 * len(self.found) + SPARE_DIRECTIONS
        return axes[:, correlations > LEAST_CORRELATION][:, -most:]

    def _search_at(self, ridge: float) -> None:
        basis = self._lasting(ridge)
        for j, each in enumerate(self.found):
            self.found[j] = self._purer(each, basis, RIDGE_SHARE * ridge)
            basis = self._uncorrelated(basis, self.found[j].weights)
        for new in self._directions(basis, ridge, RIDGE_SHARE * ridge):
            if len(self.found) == MOST_VARIABLES:
                return
            verdict = verdict_on(new.moves, self._variables(self.found))
            if verdict == "variable":
                self.found.append(new)
            elif not (verdict == "mixture" and self._unmix(new)):
                self._rejected.append(new)

    def _search_afresh(self) -> None:
        """A large ridge may have taken a faint cause and its strong effect for one variable."""
        ridge = min(each.ridge for each in self.found) / RIDGE_STEP**2
        fresh: list[Direction] = []
        for new in self._directions(self._lasting(ridge), ridge, RIDGE_SHARE * ridge):
            is_variable = verdict_on(new.moves, self._variables(fresh)) == "variable"
            if is_variable and len(fresh) < MOST_VARIABLES:
                fresh.append(new)
        if len(fresh) < len(self.found):
            return
        ratios = _sorted_changes(fresh)[: len(self.found)] / _sorted_changes(self.found)
        if ratios.mean() < 1 and ratios.min() < 1 - UNMIXED:
            self.found = fresh
            for smaller in (each for each in self._ridges() if each < ridge):
                self._search_at(smaller)

    def _purer(self, known: Direction, basis: Floats, noise: float) -> Direction:
        """A large ridge favours a variable together with its effects, and a smaller one less so."""
        if not basis.size:
            return known
        spread = basis.T @ self.covariance
        start = np.linalg.lstsq(spread @ basis, spread @ known.weights, rcond=None)[0]
        penalty = noise * basis.T @ basis
        rate, turn = _descend(self.changes @ basis, self.shuffled @ basis, penalty, start)
        purer = self._direction(basis @ turn, rate, known.ridge)
        is_alike = abs(purer.weights @ self.covariance @ known.weights) > ALIKE
        is_purer = purer.moves.change < (1 - PURER) * known.moves.change
        return purer if is_alike and is_purer else known

    def _direction(self, weights: Floats, rate: float, ridge: float) -> Direction:
        weights = unit_variance(weights, self.covariance)
        return Direction(weights, rate, ridge, Moves.of(self.pair @ weights, self.partners))

    def _variables(self, noises: list[Direction]) -> list[Moves]:
        """Each with its parents' share, since a noise also jumps when a parent is redrawn."""
        codes = self.pair @ np.reshape([each.weights for each in noises], (-1, len(self.shared))).T
        variables: list[Moves] = []
        for j, noise in enumerate(noises):
            is_own = noise.moves.has_moved & quiet_pairs(variables, codes.shape[1])
            slopes = erased(codes[:, is_own, : j + 1], j)
            variables.append(Moves.of(codes[..., : j + 1] @ slopes, self.partners))
        return variables

    def _unmix(self, new: Direction) -> bool:
        """A ridge favours the sum of two variables that look alike, so turn both without one."""
        overlaps = [new.moves.is_far[each.moves.is_far].mean() for each in self.found]
        mixed = self.found[int(np.argmax(overlaps))]
        others = [each for each in self.found if each is not mixed]
        for each in self._directions(np.c_[mixed.weights, new.weights], new.ridge, 0):
            if verdict_on(each.moves, self._variables(others)) == "variable":
                others.append(each)
        if is_unmixed := len(others) > len(self.found):
            self.found = others
        return is_unmixed

    def _directions(self, basis: Floats, ridge: float, noise: float) -> Iterator[Direction]:
        """Uncorrelated ones within the basis, from the lowest rate. `noise` is each feature's."""
        while basis.size:
            changes = self.changes @ basis
            shuffled = self.shuffled @ basis
            penalty = noise * basis.T @ basis
            squares = changes.T @ changes + len(changes) * penalty
            slowest = eigh(squares, shuffled.T @ shuffled)[1][:, :4]
            mixed = slowest @ self.rng.standard_normal((slowest.shape[1], 2))
            starts = np.c_[slowest[:, :2], mixed].T
            ends = (_descend(changes, shuffled, penalty, start) for start in starts)
            rate, turn = min(ends, key=lambda end: end[0])
            if rate > MOST_RATE:
                return
            direction = self._direction(basis @ turn, rate, ridge)
            yield direction
            basis = self._uncorrelated(basis, direction.weights)

    def _uncorrelated(self, basis: Floats, weights: Floats) -> Floats:
        return (
            basis @ null_space((weights @ self.covariance @ basis)[None]) if basis.size else basis
        )


def _sorted_changes(directions: list[Direction]) -> Floats:
    return np.sort([each.moves.change for each in directions])


def _descend(changes: Floats, shuffled: Floats, penalty: Floats, w: Floats) -> tuple[float, Floats]:
    """To a local minimum of the rate, by reweighted least squares."""

    def sizes(w: Floats) -> Floats:
        w = w / np.abs(shuffled @ w).mean()
        return np.sqrt(np.square(changes @ w) + w @ penalty @ w + SMOOTHING)

    for _ in range(DESCENT_STEPS):
        weights = 1 / sizes(w)
        squares = changes.T * weights @ changes + weights.sum() * penalty
        w = np.linalg.lstsq(squares, np.sign(shuffled @ w) @ shuffled, rcond=None)[0]
    return float(sizes(w).mean()), w
