"""BOSS (Andrews et al., 2023): a search over causal orders, for linear Gaussian data.

One search often stops far from the best order, by where it started. So this one is repeated from
disturbed copies of its best order. All repeats share the regressions, which makes them cheap.
"""

import math

import numpy as np

from wscrl.arrays import Adjacency, Floats

# Times BIC's penalty for an edge. It is BOSS's own default.
PENALTY = 2.0
# The search ends after so many repeats in a row without a gain, and fewer on a large table.
MOST_PATIENCE = 30
PATIENCE_TIMES_VARIABLES = 600
LEAST_GAIN = 1e-6  # Orders whose costs differ less are equal but for rounding.
LEAST_VARIANCE = 1e-14  # Keeps the logarithms finite.


class _Regressions:
    """Each variable's best parents among some candidates, by growing and then shrinking the set.

    A set of variables is a number, with a bit for each.
    """

    def __init__(self, correlations: Floats, rows: int) -> None:
        self.correlations, self.rows = correlations, rows
        self.penalty = PENALTY * math.log(rows)
        self._additions: dict[tuple[int, int], list[int]] = {}
        self._shrunk: dict[tuple[int, int], tuple[float, int]] = {}

    def best(self, variable: int, candidates: int) -> tuple[float, int]:
        """The cost, which is BIC's share of this variable, and the parents."""
        parents = 0
        while True:
            if (key := (variable, parents)) not in self._additions:
                self._additions[key] = self._worth_adding(variable, _members(parents))
            for bit in self._additions[key]:
                if bit & candidates:
                    parents |= bit
                    break
            else:
                break
        if key not in self._shrunk:
            self._shrunk[key] = self._without_needless(variable, _members(parents))
        return self._shrunk[key]

    def _worth_adding(self, variable: int, parents: list[int]) -> list[int]:
        """The best first."""
        known = self.correlations[parents]
        slopes = np.linalg.solve(known[:, parents], known)
        variances = (1 - (known * slopes).sum(axis=0)).clip(min=LEAST_VARIANCE)
        covariances = self.correlations[variable] - known[:, variable] @ slopes
        shares = covariances**2 / variances / variances[variable]
        shares[[variable, *parents]] = 0
        gains = -self.rows * np.log((1 - shares).clip(min=LEAST_VARIANCE))
        return [1 << i for i in np.argsort(-gains)[: (gains > self.penalty).sum()].tolist()]

    def _without_needless(self, variable: int, parents: list[int]) -> tuple[float, int]:
        while True:
            precision = np.linalg.inv(self.correlations[np.ix_(parents, parents)])
            slopes = precision @ self.correlations[parents, variable]
            left = max(1 - slopes @ self.correlations[parents, variable], LEAST_VARIANCE)
            losses = self.rows * np.log1p(slopes**2 / precision.diagonal() / left)
            if not parents or losses.min() > self.penalty:
                cost = self.rows * math.log(left) + self.penalty * len(parents)
                return cost, sum(1 << i for i in parents)
            del parents[losses.argmin()]


def find_dag(correlations: Floats, rows: int, seed: int) -> Adjacency:
    """One member of the best equivalence class. It starts from the columns' own order."""
    regressions = _Regressions(correlations, rows)
    rng = np.random.default_rng(seed)
    n = len(correlations)
    best = _improve_order([*range(n)], regressions)
    lowest = _cost(best, regressions)
    in_vain = 0
    while in_vain < min(MOST_PATIENCE, PATIENCE_TIMES_VARIABLES // n):
        order = [*best]
        for i, j in rng.integers(n, size=(2 + in_vain % 6, 2)):
            order[i], order[j] = order[j], order[i]
        cost = _cost(order := _improve_order(order, regressions), regressions)
        in_vain = 0 if cost < lowest - LEAST_GAIN else in_vain + 1
        if cost < lowest + LEAST_GAIN:  # An equal order too, so that the search can wander.
            best, lowest = order, cost
    dag = np.zeros((n, n), bool)
    earlier = 0
    for variable in best:
        dag[_members(regressions.best(variable, earlier)[1]), variable] = True
        earlier |= 1 << variable
    return dag


def _improve_order(order: list[int], regressions: _Regressions) -> list[int]:
    """Moves each variable in turn to its best place, until none moves."""
    has_moved = True
    while has_moved:
        has_moved = False
        for variable in [*order]:
            place = order.index(variable)
            others = order[:place] + order[place + 1 :]
            costs = _costs_by_place(variable, others, regressions)
            if min(costs) < costs[place] - LEAST_GAIN:
                good_enough = min(costs) + LEAST_GAIN / 2
                place = next(i for i, cost in enumerate(costs) if cost < good_enough)
                order = [*others[:place], variable, *others[place:]]
                has_moved = True
    return order


def _costs_by_place(variable: int, others: list[int], regressions: _Regressions) -> list[float]:
    """Up to a constant. Each variable that it passes loses it as a possible parent."""
    costs = [regressions.best(variable, 0)[0]]
    earlier = 0
    passed = 0.0
    for other in others:
        passed += regressions.best(other, earlier)[0]
        passed -= regressions.best(other, earlier | 1 << variable)[0]
        earlier |= 1 << other
        costs.append(passed + regressions.best(variable, earlier)[0])
    return costs


def _cost(order: list[int], regressions: _Regressions) -> float:
    total, earlier = 0.0, 0
    for variable in order:
        total += regressions.best(variable, earlier)[0]
        earlier |= 1 << variable
    return total


def _members(bits: int) -> list[int]:
    return [i for i in range(bits.bit_length()) if bits >> i & 1]
