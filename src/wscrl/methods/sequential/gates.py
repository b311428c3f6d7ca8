"""How likely each row's action is to intervene on a variable, whatever form the actions have."""

import numpy as np
from scipy import sparse
from scipy.linalg import pinvh
from scipy.spatial import KDTree
from scipy.special import expit, logit

from wscrl.arrays import Booleans, Floats, Integers

BINS = 8  # Of each set-point.
MOST_JOINT = 3  # So many set-points may be one position, and also get cells together.
ROWS_PER_CELL = 80
MOST_CELLS = 200
LEAST_CHANCE = 0.002
LEAST_SHARE = 0.01  # Of a quantity's variance, which the actions must explain to count.
CHANCE_ERRORS = 6.0  # And by so many standard errors.


def is_label(action: Floats) -> Booleans:
    return np.isin(action, (0, 1)).all(axis=0)


def bins_of(column: Floats) -> Integers:
    """The stretch between its quantiles that each value lies in."""
    return np.searchsorted(np.quantile(column, np.arange(1, BINS) / BINS), column)


class Gates:
    """Regresses on indicators: of labels, of set-points' bins, and of cells of their positions."""

    def __init__(self, action: Floats) -> None:
        labels = is_label(action)
        points = action[:, ~labels]
        cells = [np.zeros(len(action), int), *map(bins_of, points.T)]
        if 1 < points.shape[1] <= MOST_JOINT:
            count = min(MOST_CELLS, 1 + len(points) // ROWS_PER_CELL)
            centres = points[np.linspace(0, len(points) - 1, count).astype(int)]
            cells.append(KDTree(centres).query(points)[1])
        rows = np.arange(len(action))
        parts = [sparse.csr_array((np.ones(len(rows)), (rows, cell))) for cell in cells]
        self._indicators = sparse.hstack([*parts, sparse.csr_array(action[:, labels])]).tocsr()
        gram = (self._indicators.T @ self._indicators).toarray()
        self._inverse, self._terms = pinvh(gram, atol=0.01, return_rank=True)

    def mean_of(self, values: Floats) -> Floats:
        """Of each column, given the row's action."""
        return self._indicators @ (self._inverse @ (self._indicators.T @ values))

    def explained(self, values: Floats) -> Floats:
        """The share of each column's variance, or 0 if that is small or could be chance."""
        rows, terms = len(values), self._terms
        share = self.mean_of(values).var(axis=0) / values.var(axis=0).clip(min=1e-30)
        share -= (terms - 1) / rows
        least = max(LEAST_SHARE, CHANCE_ERRORS * np.sqrt(2 * terms) / rows)
        return np.where(share > least, share, 0)

    def first_guess(self, innovations: Floats) -> Floats:
        """An action intervenes if the innovations under it are unlike most, in size or in mean."""
        sizes = self.mean_of(np.abs(innovations)).clip(min=1e-12)
        return np.abs(np.log2(sizes / np.median(sizes, axis=0))).clip(0.1, 0.9)

    def posterior(self, last: Floats, log_odds: Floats) -> Floats:
        """One round of EM. `log_odds` is each row's own evidence for an intervention."""
        return expit(logit(self.mean_of(last).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)) + log_odds)


def variances_of(residuals: Floats, weights: Floats) -> Floats:
    return (weights * residuals**2).sum(axis=0) / weights.sum(axis=0).clip(min=1e-9) + 1e-12


def evidence_for(intervened: Floats, usual: Floats, posterior: Floats) -> Floats:
    """The log ratio of two Gaussians' densities, from the residuals that each leaves."""
    ours, theirs = variances_of(intervened, posterior), variances_of(usual, 1 - posterior)
    return (usual**2 / theirs - intervened**2 / ours + np.log(theirs / ours)) / 2
