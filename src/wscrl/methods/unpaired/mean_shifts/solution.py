"""From the environments' shifts to the variables and their graph.

The direction that best shows a shift is its variable's noise. The variable is that noise plus
whatever makes it independent of the others in its own environments, where it has no causes.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wscrl.arrays import Adjacency, Booleans, Floats
from wscrl.methods.linear import Edges, causal_order, unit_variance
from wscrl.methods.unpaired.mean_shifts.grouping import groups_of
from wscrl.methods.unpaired.mean_shifts.shifts import Shifts

RIDGE = 0.02  # In regressions among codes, of which some may look alike.


@dataclass(frozen=True)
class Solution:
    """Weights have the shape (features, variables), and `targets` (environments, variables)."""

    noises: Floats
    variables: Floats
    targets: Adjacency
    edges: Edges


def solve(
    shifts: Shifts,
    count: int | None = None,
    given: Adjacency | None = None,
    is_shifted: Booleans | None = None,
) -> Solution:
    """With fewer variables than `count` if fewer environments are shifted.

    Args:
        given: The targets, if they are known.
        is_shifted: Which environments have a target, if only that is known.
    """
    if given is not None:
        return _solve(shifts, given)
    shifted = np.flatnonzero(shifts.is_shifted if is_shifted is None else is_shifted)
    groups = groups_of(shifts.cosines[np.ix_(shifted, shifted)], count)
    targets = np.zeros((len(shifts.shifts), len(groups)), bool)
    for j, group in enumerate(groups):
        targets[shifted[group], j] = True
    return _solve(shifts, targets)


def why_unfit(shifts: Shifts, solution: Solution, count: int | None) -> str | None:
    """None if each variable that is asked for has environments which shift it alone."""
    targets = solution.targets
    if targets.sum(axis=1).max() > 1:
        return "mean-shifts takes one target for each environment, and some have several."
    shown = int(targets[shifts.is_shifted].any(axis=0).sum())
    wanted = count or max(2, targets.shape[1])
    if shown == wanted == targets.shape[1]:
        return None
    return (
        f"{wanted} variables need an environment each whose mean differs from the reference's by "
        f"more than groups or stretches of a run differ among themselves, and {shown} have one."
    )


def crosstalk_of(shifts: Shifts, targets: Adjacency, codes: Floats) -> Floats:
    """[i, j] is how far i's environments shift code j, as a share of how far its own do."""
    sizes = np.abs(shifts.shifts @ codes)
    largest = (targets[:, :, None] * sizes[:, None]).max(axis=0)
    return largest / largest.diagonal().clip(min=1e-30)


def _solve(shifts: Shifts, targets: Adjacency) -> Solution:
    n = targets.shape[1]
    reference = shifts.covariances[0]
    noises = np.zeros((len(reference), n))
    for j in range(n):
        noises[:, j] = unit_variance(_noise(shifts, targets[:, j]), reference)
    cuts = [_Cut(shifts, targets[:, j], noises[:, j]) for j in range(n)]
    inherited = np.zeros_like(noises)
    for j, cut in enumerate(cuts):
        inherited[:, j] = cut.inherited(np.delete(noises, j, axis=1))
    variables = noises.copy()
    edges = Edges.none(n)
    order = causal_order(np.square(noises.T @ reference @ inherited))
    for place, j in enumerate(order):
        parents = edges.choose_parents(j, order[:place], partial(cuts[j].slopes, variables))
        variables[:, j] = cuts[j].variable(variables[:, parents])
    return Solution(noises, variables, targets, edges)


def _noise(shifts: Shifts, is_own: Booleans) -> Floats:
    """Fisher's first discriminant, which on a curve runs from one end to the other."""
    own = shifts.shifts[is_own]
    directions = shifts.precision @ own.T
    return directions @ np.linalg.eigh(own @ directions)[1][:, -1]


class _Cut:
    """What one variable's environments do to its dependence on other codes."""

    def __init__(self, shifts: Shifts, is_own: Booleans, noise: Floats) -> None:
        self.noise = noise
        self.reference = shifts.covariances[0]
        self.own = np.average(shifts.covariances[is_own], axis=0, weights=shifts.counts[is_own])
        # Products of two codes follow each other about half as long as the codes do.
        inflation = (1 + shifts.design_effect(noise)) / 2
        variance = 1 / shifts.counts[0] + 1 / shifts.counts[is_own].sum()
        self.error = float(np.sqrt(inflation * variance))
        along = shifts.shifts[is_own] @ noise
        # How the features move with this noise.
        self.pattern = along @ shifts.shifts[is_own] / max(along @ along, 1e-30)

    def variable(self, causes: Floats) -> Floats:
        """The noise, made independent of these causes in its own environments."""
        return unit_variance(self.noise - causes @ self._regress(causes, self.own), self.reference)

    def inherited(self, others: Floats) -> Floats:
        """What it has from other noises, beside a variance of 1 in all."""
        part = others @ self._lost_slopes(others)
        return part / np.sqrt((self.noise + part) @ self.reference @ (self.noise + part))

    def slopes(self, variables: Floats, parents: list[int]) -> tuple[Floats, Floats]:
        """In deviations of the variable that these parents would make."""
        causes = variables[:, parents]
        slopes = self._lost_slopes(causes)
        whole = self.noise - causes @ self._regress(causes, self.own)
        deviation = np.sqrt(whole @ self.reference @ whole)
        apart = self._apart(causes)
        precision = np.linalg.pinv(apart.T @ self.reference @ apart, hermitian=True)
        return slopes / deviation, self.error * precision.diagonal() ** 0.5 / deviation

    def _apart(self, causes: Floats) -> Floats:
        """Or a code that merely holds some of this variable would pass for its cause."""
        return causes - np.outer(self.noise, self.pattern @ causes)

    def _lost_slopes(self, causes: Floats) -> Floats:
        return self._regress(causes, self.reference) - self._regress(causes, self.own)

    def _regress(self, causes: Floats, covariance: Floats) -> Floats:
        causes = self._apart(causes)
        among = causes.T @ covariance @ causes + RIDGE * np.eye(causes.shape[1])
        return np.linalg.solve(among, causes.T @ covariance @ self.noise)
