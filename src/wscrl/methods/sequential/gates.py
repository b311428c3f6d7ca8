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
UNUSUAL = 0.5  # In doublings of a size, from which an action may be an intervention.
# Where EM starts: for the unusual actions, for the others, and for all if none is unusual.
FIRST_CHANCES = (0.9, 0.01, 0.1)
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
        self._inverse, self.terms = pinvh(gram, atol=0.01, return_rank=True)

    def mean_of(self, values: Floats) -> Floats:
        """Of each column, given the row's action."""
        return self._indicators @ (self._inverse @ (self._indicators.T @ values))

    def explained(self, values: Floats) -> Floats:
        """The share of each column's variance, or 0 if that is small or could be chance."""
        rows, terms = len(values), self.terms
        share = self.mean_of(values).var(axis=0) / values.var(axis=0).clip(min=1e-30)
        share -= (terms - 1) / rows
        least = max(LEAST_SHARE, CHANCE_ERRORS * np.sqrt(2 * terms) / rows)
        return np.where(share > least, share, 0)

    def growth_of(self, values: Floats) -> Floats:
        """The doublings of their size under each row's action, beside the usual action."""
        sizes = self.mean_of(np.abs(values)).clip(min=1e-12)
        return np.log2(sizes / np.median(sizes, axis=0))

    def posterior(self, last: Floats, log_odds: Floats) -> Floats:
        """One round of EM. `log_odds` is each row's own evidence for an intervention."""
        return expit(logit(self.mean_of(last).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)) + log_odds)


def first_guess(doublings: Floats) -> Floats:
    """The chance of an intervention, from how unlike most the innovations under an action are."""
    unusual, usual, unknown = FIRST_CHANCES
    most = np.quantile(doublings, 0.99, axis=0)
    is_unusual = doublings > np.maximum(UNUSUAL, most / 2)
    return np.where(is_unusual, unusual, np.where(most > UNUSUAL, usual, unknown))


def variances_of(residuals: Floats, weights: Floats) -> Floats:
    return (weights * residuals**2).sum(axis=0) / weights.sum(axis=0).clip(min=1e-9) + 1e-12


def evidence_for(intervened: Floats, usual: Floats, posterior: Floats) -> Floats:
    """The log ratio of two Gaussians' densities, from the residuals that each leaves."""
    ours, theirs = variances_of(intervened, posterior), variances_of(usual, 1 - posterior)
    return (usual**2 / theirs - intervened**2 / ours + np.log(theirs / ours)) / 2
