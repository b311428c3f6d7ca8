"""How far each environment's mean lies from the reference's, beside how much untouched runs differ.

Rows that follow each other, or share a subject, are not independent. So the differences that chance
gives are drawn by flipping the signs of whole blocks of rows: a wild cluster bootstrap.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import orth
from scipy.stats import t

from wscrl.arrays import Booleans, Floats, Integers
from wscrl.data.blocks import blocks_of, count_distinct, sums_by, units_of
from wscrl.methods.unpaired.mean_shifts.drift import Drift

BLOCKS = 30  # Of each run, if its rows have no groups,
SERIAL_BLOCKS = 6  # or fewer and longer ones if they follow each other.
SPREAD_DIRECTIONS = 10  # The widest, in which two environments' spreads are compared.
DRAWS = 100  # Of the bootstrap.
FLAG_VARIANCE = 1e-9  # Of the features' whole variance. Less is a rounding error.

# The rest were tuned on the unsealed sources of `real` and on `trust`, with seeds from 100 up.
RIDGE = 1e-3  # Of the features' whole variance.
FALSE_ALARMS = 0.002  # The level of all environments' tests together.
FEW_BLOCKS = 30  # With fewer degrees of freedom a test at that level would see little,
FEW_BLOCKS_ALARMS = 0.05  # so it has this one.
SELECTION = 1.3  # Widens them, since each direction is chosen for its shift.
COSINE_ERRORS = 2.5  # Standard errors of a product of two shifts that are no chance.
STRAY_SHARE = 0.05  # Of an environment's rows, which may be left out
STRAY_DISTANCE = 8.0  # if their squared distance is so many times the median one.
SPREAD_RATIO = 2.0  # Of two variances, beyond what so few rows give by chance.
LEAST_SHIFT = 0.2  # In deviations. A smaller one is no intervention, however sure it is.


@dataclass(frozen=True)
class Shifts:
    """Environment 0 is the reference, and its shift is 0.

    Attributes:
        mean: The reference's.
        shifts: Shape (environments, features).
        covariances: Within each environment.
        by_chance: Shifts as untouched runs would have them, (draws, environments, features).
        blocks: How many of them each environment has in those draws.
    """

    mean: Floats
    shifts: Floats
    covariances: Floats
    counts: Integers
    by_chance: Floats
    blocks: Integers
    drift: Drift

    @classmethod
    def of(
        cls,
        x: Floats,
        environment: Integers,
        group: Integers | None = None,
        original: Integers | None = None,
        drift: Drift | None = None,
    ) -> Self:
        """The rows are in the order in which they were measured, or else shuffled.

        Copies of one row share a number in `original`.
        """
        is_usual = _is_usual(x, environment)
        x, environment = x[is_usual], environment[is_usual]
        group = None if group is None else group[is_usual]
        counts = np.bincount(environment)
        means = sums_by(x, environment) / counts[:, None]
        residuals = x - means[environment]
        parts = (residuals[environment == e] for e in range(len(counts)))
        covariances = np.array([part.T @ part / len(part) for part in parts])
        drift = drift or Drift.of(x, environment, group, RIDGE)
        stretch = blocks_of(environment, SERIAL_BLOCKS if drift.is_serial else BLOCKS)
        if original is not None:
            _, first, row = np.unique(original[is_usual], return_index=True, return_inverse=True)
            stretch = stretch[first[row]]
        block = units_of(stretch, environment, group)
        by_chance = _bootstrap(residuals, environment, block, seed=0)
        blocks = count_distinct(block, environment)
        if group is not None and drift.is_serial:  # Groups that take turns would hide that.
            by_chance += _bootstrap(residuals, environment, stretch, seed=1)
            blocks = np.minimum(blocks, SERIAL_BLOCKS)
        shifts = means - means[0]
        # Taking drift out is an extrapolation, whose error grows with how far a run has drifted.
        leverages = np.square(shifts @ drift.drifting).sum(axis=1) / len(x)
        by_chance *= np.sqrt(1 + leverages / (1 / counts + 1 / counts[0]))[:, None]
        return cls(means[0], shifts, covariances, counts, by_chance, blocks, drift)

    @cached_property
    def precision(self) -> Floats:
        """A metric in which different variables' shifts are nearly orthogonal.

        It is half the reference's, where they would be exactly. The other half turns down what
        spreads in other environments only, such as a sensor's curvature. It is blind to drift.
        """
        covariance = (self.covariances[0] + self.covariances.mean(axis=0)) / 2
        # A column that never varies within a run, such as a flag, only names the environments.
        is_flag = covariance.diagonal() < FLAG_VARIANCE * np.trace(covariance)
        ridges = np.where(is_flag, 1 / FLAG_VARIANCE, RIDGE) * np.trace(self.covariances[0])
        covariance += np.diag(ridges)
        steady = self.drift.steady
        return steady @ np.linalg.inv(steady.T @ covariance @ steady) @ steady.T

    @cached_property
    def products(self) -> Floats:
        """Of any two environments' shifts, less what chance gives."""
        weighted = self.by_chance @ self.precision
        by_chance = np.tensordot(weighted, self.by_chance, ((0, 2), (0, 2))) / len(weighted)
        return self.shifts @ self.precision @ self.shifts.T - by_chance

    @cached_property
    def cosines(self) -> Floats:
        """Between any two environments' shifts, or 0 where chance could give it."""
        drawn = self.by_chance @ (self.precision @ self.shifts.T)
        errors = (drawn + drawn.swapaxes(1, 2)).std(axis=0)
        sizes = np.sqrt(self.products.diagonal().clip(min=1e-30))
        is_sure = np.abs(self.products) > COSINE_ERRORS * errors
        return is_sure * self.products / np.outer(sizes, sizes)

    @cached_property
    def is_shifted(self) -> Booleans:
        directions = self.shifts @ self.precision
        errors = np.einsum("def,ef->de", self.by_chance, directions).std(axis=0)
        freedom = (self.blocks + self.blocks[0] - 2).clip(min=1)
        level = np.where(freedom < FEW_BLOCKS, FEW_BLOCKS_ALARMS, FALSE_ALARMS)
        least_errors = SELECTION * t.isf(level / len(freedom), freedom)
        squares = self.products.diagonal()
        return (squares > least_errors * errors) & (squares > LEAST_SHIFT**2)

    def within_span(self, targets: Booleans) -> Self:
        """Blind to all but the leading direction of each variable's shifts.

        Log counts bend, and a bend hardly varies in the reference. So a discriminant among all
        directions would read the bend, which tells the guides apart, in place of the variable.
        """
        steady = self.drift.steady
        own = (self.shifts[is_own] @ steady for is_own in targets.T if is_own.any())
        leading = np.array([np.linalg.svd(each, full_matrices=False)[2][0] for each in own])
        return replace(self, drift=replace(self.drift, steady=steady @ orth(leading.T)))

    def has_spread(self, e: int) -> bool:
        """Whether it widens or narrows one of the reference's widest steady directions."""
        steady = self.covariances[0] @ self.precision @ self.covariances[0]
        axes = self.precision @ np.linalg.eigh(steady)[1][:, -SPREAD_DIRECTIONS:]
        reference, own = (axes.T @ self.covariances[each] @ axes for each in (0, e))
        ridge = RIDGE * np.trace(reference) * np.eye(len(reference))
        ratios = np.linalg.eigvals(np.linalg.solve(reference + ridge, own + ridge)).real
        variance = self.design_effect(axes[:, -1]) * (1 / self.counts[0] + 1 / self.counts[e])
        by_chance = 2 * np.sqrt(len(reference) * variance)
        return bool(np.abs(np.log(ratios)).max() > np.log(SPREAD_RATIO) + by_chance)

    def design_effect(self, weights: Floats) -> float:
        """How many times more a code's shifts vary by chance than among independent rows."""
        variances = np.einsum("f,efg,g->e", weights, self.covariances, weights) / self.counts
        independent = (variances[1:] + variances[0]).mean()
        return max(1.0, float(np.square(self.by_chance[:, 1:] @ weights).mean() / independent))


def _is_usual(x: Floats, environment: Integers) -> Booleans:
    """A glitch of a kind that the reference lacks would rule its environment's covariance."""
    covariance = np.atleast_2d(np.cov(x[environment == 0].T))
    precision = np.linalg.inv(covariance + RIDGE * np.trace(covariance) * np.eye(len(covariance)))
    is_usual = np.empty(len(x), bool)
    for e in range(environment.max() + 1):
        rows = np.flatnonzero(environment == e)
        centred = x[rows] - np.median(x[rows], axis=0)
        distances = (centred @ precision * centred).sum(axis=1)
        median, far = np.quantile(distances, [0.5, 1 - STRAY_SHARE])
        is_usual[rows] = distances <= max(far, STRAY_DISTANCE * median)
    return is_usual


def _bootstrap(residuals: Floats, environment: Integers, block: Integers, seed: int) -> Floats:
    """A block that appears in several environments has one sign in all of them."""
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (block.max() + 1, DRAWS))
    means = []
    for e in range(environment.max() + 1):
        rows = environment == e
        own, numbers = np.unique(block[rows], return_inverse=True)
        # Residuals about the run's own mean lack one block's worth of freedom.
        scale = np.sqrt(len(own) / max(len(own) - 1, 1)) / rows.sum()
        means.append(scale * signs[own].T @ sums_by(residuals[rows], numbers))
    return np.stack(means, axis=1) - means[0][:, None]
