"""Discrete variables, found as directions along which the data take only a few values.

An intervention on one often changes nothing, and a change tells of its old value. So the pairs
that move it cannot separate it from its causes as they do a continuous one. Its levels can.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from wscrl.arrays import Floats, Integers
from wscrl.nn.levels import DISCRETE, MOST_LEVELS, cluster_levels

ROWS = 1500  # In which levels are looked for.
ROUNDS = 8
MIN_PAIRS = 10  # A rarer target counts as so many pairs, so that a few jumps do not decide.
# Of the pairs that target it. Those that target its causes make it jump less often.
MIN_JUMPS = 0.7
JUMP = 0.4  # A discrete variable has moved beyond so many of its deviations.
CLEAR = 3.5  # A continuous one has moved beyond so many deviations of its noise.
PREDICTABLE_WEIGHT = (
    0.15  # The weight of new values that the old ones predict, against a direction.
)
LOW_QUANTILE = 0.385  # Three in ten sizes of a standard Gaussian are under it.


def discrete_directions(u: Floats, starts: Floats, target: Integers) -> dict[int, Floats]:
    """For each discrete variable, its weights on the coordinates u (2, pairs, n).

    Args:
        starts: Guesses at the variables after the interventions, shape (pairs, guesses).
    """
    rows = u[1, :ROWS] - u[1, :ROWS].mean(axis=0)
    found: dict[int, Floats] = {}
    solver = np.linalg.pinv(rows)
    best = dict.fromkeys(range(u.shape[2]), np.inf)

    def guesses() -> Iterator[Floats]:
        yield from starts[:ROWS].T
        # A discrete effect less its discrete cause has few levels too, and may be found first.
        for one, other in combinations([rows @ weights for weights in found.values()], 2):
            yield from (one + other, one - other)

    for start in guesses():
        for count in range(2, MOST_LEVELS + 1):
            values = start
            ratio = np.inf
            for _ in range(ROUNDS):
                earlier = ratio
                levels, ratio = cluster_levels(values, count)
                weights = solver @ levels
                values = rows @ weights
                if not ratio < 0.98 * earlier:
                    break
            if ratio >= DISCRETE:
                continue
            jumps = np.abs((u[1] - u[0]) @ weights) > np.diff(np.unique(levels)).min() / 2
            counts = np.bincount(target, minlength=u.shape[2] + 1).clip(min=MIN_PAIRS)
            shares = np.bincount(target, jumps, len(counts)) / counts
            j = int(shares[1:].argmax())
            if shares[j + 1] <= MIN_JUMPS:
                continue
            # A sum of two discrete variables is discrete too. It has more levels and smaller gaps,
            # and what went before foretells more of its new values.
            predictable = _predictable_share(u[:, target == j + 1], weights)
            rank = ratio * count / MOST_LEVELS + PREDICTABLE_WEIGHT * predictable
            if rank < best[j]:
                found[j] = weights / values.std()
                best[j] = rank
    return found


def _predictable_share(u: Floats, weights: Floats) -> float:
    before, after = u[:, :ROWS] - u[:, :ROWS].mean(axis=1, keepdims=True)
    new = after @ weights
    return float((before @ np.linalg.lstsq(before, new, rcond=None)[0]).var() / (new.var() + 1e-30))


def relabel_targets(u: Floats, discrete: list[int], target: Integers) -> Integers:
    """A discrete effect's jump can outweigh its cause's change, and so pass for the target."""
    change = u[1] - u[0]
    is_discrete = np.isin(np.arange(u.shape[2]), discrete)
    noise = np.quantile(np.abs(change), 0.3, axis=0) / LOW_QUANTILE + 1e-3
    sizes = np.abs(change) / np.where(is_discrete, JUMP, CLEAR * noise)
    moved = sizes > 1
    standard = (u[0] - u[0].mean(axis=0)) / u[0].std(axis=0)
    # An intervention cuts its target off from its causes. So the change leans against a cause's
    # value, and not against that of an effect that stayed.
    dependence = np.zeros((len(noise),) * 2)
    alone = moved.sum(axis=1) == 1
    for j in discrete:
        rows = alone & moved[:, j]
        others = np.arange(len(noise)) != j
        dependence[others, j] = np.abs(np.linalg.pinv(standard[rows][:, others]) @ change[rows, j])
    caused = (moved & is_discrete) @ (dependence - dependence.T).clip(min=0)
    by_jumps = np.where(moved & is_discrete, caused, np.inf).argmin(axis=1)
    smooth = sizes * ~is_discrete
    first = np.where(smooth.max(axis=1) > 1, smooth.argmax(axis=1), by_jumps)
    return np.where(np.r_[False, is_discrete][target] & moved.any(axis=1), first + 1, target)
