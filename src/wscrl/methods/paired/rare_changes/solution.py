"""From the variables' noises to the variables, which are what their interventions erase."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import eigh

from wscrl.arrays import Booleans, Floats, Integers
from wscrl.methods.linear import Edges, causal_order, unit_variance
from wscrl.methods.paired.rare_changes.moves import MOVED, NOISE_MARGIN, erased
from wscrl.methods.paired.rare_changes.search import Direction, quiet_change

# These four were tuned with the bounds in moves.py.
QUIET_RIDGE = 0.01  # Of a quiet pair's squared change.
OWN_RIDGE = 0.3  # Of the ridge at which a variable was found, which keeps its strongest trace.
SPREAD_WEIGHT = 0.1  # Of a code's variance beside its noise, which keeps nuisances out.
SHARPENED_SPREAD = 0.4  # More of that, in the step that could be led by a few pairs.
LEAST_NOISE = 0.15  # In deviations. Cleaner codes count alike when they compete for a pair.
LEAST_PAIRS = 5  # For each coefficient of a regression.


@dataclass(frozen=True)
class Solution:
    """Weights have the shape (features, variables).

    Attributes:
        typical_changes: Of each noise, in its deviations, where nothing acts on it.
    """

    noises: Floats
    variables: Floats
    typical_changes: Floats
    edges: Edges


def targets_of(changes: Floats, typical: Floats) -> Integers:
    """From the noises' changes: 0 for no intervention, and i + 1 for variable i."""
    sizes = np.abs(changes)
    margins = NOISE_MARGIN * typical
    evidence = (sizes > margins.clip(*MOVED)) * sizes / margins.clip(LEAST_NOISE, 1)
    return np.where(evidence.any(axis=1), evidence.argmax(axis=1) + 1, 0)


def solve(pair: Floats, directions: list[Direction]) -> Solution:
    """From centred features (2, pairs, features), and a first guess at each noise."""
    # A faint cause shows at the ridge of its strong effect, which would mix that effect in again.
    strengths = [min(each.ridge, 1 / np.square(each.weights).sum()) for each in directions]
    solver = _Solver(pair, OWN_RIDGE * np.array(strengths))
    guesses = np.array([each.weights for each in directions]).T
    noises = solver.refined(guesses, solver.targets(guesses))
    noises = solver.sharpened(noises, solver.targets(noises))
    return solver.solution(noises, solver.targets(noises))


def solve_with_targets(pair: Floats, target: Integers) -> Solution:
    """The same from known targets, which `targets_of` numbers."""
    solver = _Solver(pair, np.zeros(target.max()))
    noises = np.array([solver.contrast(j, target) for j in range(target.max())]).T
    return solver.solution(noises, target)


class _Solver:
    def __init__(self, pair: Floats, ridges: Floats) -> None:
        self.pair = pair
        self.changes = pair[1] - pair[0]
        self.covariance = pair[0].T @ pair[0] / pair.shape[1]
        least = QUIET_RIDGE * quiet_change(pair) + 1e-9 * np.trace(self.covariance)
        self.ridges = ridges.clip(min=least)

    def targets(self, noises: Floats) -> Integers:
        return targets_of(self.changes @ noises, self._typical_changes(noises))

    def refined(self, noises: Floats, target: Integers) -> Floats:
        steadier = [self._steadier(j, each, target != j + 1) for j, each in enumerate(noises.T)]
        return np.array(steadier).T

    def sharpened(self, noises: Floats, target: Integers) -> Floats:
        """Towards all that moves with each in its own pairs. More steps would find strange rows."""
        sharper = np.empty_like(noises)
        for j, weights in enumerate(noises.T):
            own = self.changes[target == j + 1]
            noise = self._unsteadiness(j, target != j + 1) + SHARPENED_SPREAD * self.covariance
            along = np.sign(own @ weights) @ own
            sharper[:, j] = np.linalg.solve(noise, along) if len(own) else weights
        return unit_variance(sharper, self.covariance)

    def contrast(self, j: int, target: Integers) -> Floats:
        """The direction that its own pairs change most, beside all others."""
        own = self.changes[target == j + 1]
        best = eigh(own.T @ own, self._unsteadiness(j, target != j + 1))[1][:, -1]
        return unit_variance(best, self.covariance)

    def solution(self, noises: Floats, target: Integers) -> Solution:
        n = noises.shape[1]
        guesses = np.array([self._erased(noises, j, target == j + 1)[0] for j in range(n)]).T
        order = causal_order(np.square(noises.T @ self.covariance @ guesses))
        variables = np.zeros_like(noises)
        edges = Edges.none(n)
        for place, j in enumerate(order):
            is_own = target == j + 1
            slopes_of = partial(self._slopes, noises[:, j], is_own, variables)
            parents = edges.choose_parents(j, order[:place], slopes_of)
            is_spared = ~np.isin(target - 1, [j, *edges.ancestors(j)])
            own = self._steadier(j, noises[:, j], is_spared)
            variables[:, j] = self._erased(np.c_[own, variables[:, parents]], 0, is_own)[0]
        return Solution(noises, variables, self._typical_changes(noises), edges)

    def _typical_changes(self, noises: Floats) -> Floats:
        return np.median(np.abs(self.changes @ noises), axis=0)

    def _unsteadiness(self, j: int, is_spared: Booleans) -> Floats:
        changes = self.changes[is_spared]
        noise = changes.T @ changes / max(len(changes), 1)
        return noise + SPREAD_WEIGHT * self.covariance + self.ridges[j] * np.eye(len(noise))

    def _steadier(self, j: int, weights: Floats, is_spared: Booleans) -> Floats:
        """A like code that changes less in these pairs. More steps would find a nuisance."""
        steadier = np.linalg.solve(self._unsteadiness(j, is_spared), self.covariance @ weights)
        return unit_variance(steadier, self.covariance)

    def _erased(self, basis: Floats, column: int, is_own: Booleans) -> tuple[Floats, float]:
        """What the own pairs erase of one column's code, and the error of that fit's slopes."""
        count = int(is_own.sum())
        if count < LEAST_PAIRS * (basis.shape[1] + 1):
            return basis[:, column], 1.0
        codes = self.pair[:, is_own] @ basis
        slopes = erased(codes, column)
        weights = basis @ slopes
        size = np.sqrt(weights @ self.covariance @ weights)
        left = codes[0, :, column] - codes[1, :, column] - codes[0] @ slopes
        return weights / size, float(left.std() / size / np.sqrt(count))

    def _slopes(
        self, noise: Floats, is_own: Booleans, variables: Floats, parents: list[int]
    ) -> tuple[Floats, Floats]:
        causes = variables[:, parents]
        effect, error = self._erased(np.c_[noise, causes], 0, is_own)
        precision = np.linalg.pinv(causes.T @ self.covariance @ causes, hermitian=True)
        return precision @ causes.T @ self.covariance @ effect, error * precision.diagonal() ** 0.5
