"""Each environment's mean and covariance, which are all that a linear Gaussian model reads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wscrl.arrays import Floats, Integers

# Of the largest variance. Directions below it hold only rounding errors.
RANK = 1e-13
# Of the reference's variance, for a variable that an environment holds at one value.
FLOOR = 1e-8
# The same, but large enough for a search: its likelihood has a needle where a variance is 0.
SEARCH_FLOOR = 1e-4
ROWS_PER_DIRECTION = 5  # That a covariance needs.
DAMPING = 0.5  # Of the reference's variances, which `damped` adds.
FAR = 6  # In deviations of a Gaussian row's squared distance. A farther row is a stray.
MOST_STRAYS = 0.02  # The share of an environment's rows that may be left out as such.


@dataclass(frozen=True)
class Moments:
    """Shapes (environments,), (environments, d) and (environments, d, d). The reference is 0."""

    counts: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def of(cls, x: Floats, environment: Integers) -> Self:
        parts = [
            _without_strays(x[environment == e].astype(float)) for e in range(environment.max() + 1)
        ]
        return cls(
            np.array([len(part) for part in parts], float),
            np.stack([part.mean(axis=0) for part in parts]),
            np.stack([np.atleast_2d(np.cov(part.T)) for part in parts]),
        )

    def mapped(self, matrix: Floats) -> Self:
        """Those of x @ matrix, less the reference's mean."""
        covariances = matrix.T @ self.covariances @ matrix
        floor = FLOOR * np.diag(covariances[0].diagonal())
        means = (self.means - self.means[0]) @ matrix
        return replace(self, means=means, covariances=covariances + floor)

    def floored(self) -> Self:
        """Of whitened moments. Only a variable that is held at one value is changed."""
        variances, axes = np.linalg.eigh(self.covariances)
        lacking = (SEARCH_FLOOR - variances).clip(min=0)
        raised = self.covariances + axes * lacking[:, None] @ axes.swapaxes(1, 2)
        return replace(self, covariances=raised)

    def damped(self) -> Self:
        """Within environments alone, and with a ridge, for nearly dependent coordinates."""
        ridge = DAMPING * np.diag(self.covariances[0].diagonal())
        return replace(self, means=0 * self.means, covariances=self.covariances + ridge)

    def whitener(self, most: int | None = None) -> Floats:
        """Onto the reference's widest directions, each with a variance of 1.

        By default it keeps as many as the smallest environment can show.
        """
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(self.covariances[0]))
        most = most or int(self.counts.min()) // ROWS_PER_DIRECTION
        kept = np.flatnonzero(variances > RANK * variances[0])[:most]
        return axes[:, kept] / np.sqrt(variances[kept])

    @property
    def products(self) -> Floats:
        """The mean products of (1, x), from which any regression follows."""
        means = np.c_[np.ones(len(self.means)), self.means]
        padded = np.pad(self.covariances, [(0, 0), (1, 0), (1, 0)])
        return padded + means[:, :, None] * means[:, None]

    @property
    def chance(self) -> Floats:
        """The divergence from the reference that sampling gives, for each parameter."""
        return (1 / self.counts + 1 / self.counts[0]) / 2


def _without_strays(rows: Floats) -> Floats:
    """A few clipped or faulty rows would pass for a change in some faint direction."""
    if len(rows) < ROWS_PER_DIRECTION * rows.shape[1]:
        return rows
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    kept = variances > RANK * variances[-1]
    distances = np.square(centred @ axes[:, kept]) @ (1 / variances[kept])
    size = kept.sum()
    gaussian_reach = size + FAR * (2 * size) ** 0.5 + FAR
    return rows[distances <= max(gaussian_reach, np.quantile(distances, 1 - MOST_STRAYS))]


def divergence(mean: Floats, covariance: Floats) -> float:
    """Kullback and Leibler's, from the standard Gaussian."""
    spread = np.trace(covariance) - len(mean) - np.linalg.slogdet(covariance)[1]
    return float(spread + mean @ mean) / 2


def regression(products: Floats, column: int, on: list[int]) -> tuple[Floats, float]:
    """The intercept and the slopes, and the variance that is left."""
    rows = [0, *(i + 1 for i in on)]
    weights = np.linalg.solve(products[np.ix_(rows, rows)], products[rows, column + 1])
    left = products[column + 1, column + 1] - weights @ products[rows, column + 1]
    return weights, max(float(left), 1e-300)
