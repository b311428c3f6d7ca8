"""How far the pairs bear out each possible edge between learned variables.

Within a pair a variable's own noise cancels, so its change shows its mechanism almost exactly. But
a learned variable can hold a little of another, which looks like an edge. Only the pairs that
target it tell the two apart, since its new values depend on no cause. So their number sets the
error of every edge into it.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy.special import ndtr, softmax

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.methods.paired.ilcm_plus.ordering import groups_of, movement, order_by_movement
from wscrl.nn.levels import count_levels

MIN_PAIRS = 10  # A variable that fewer pairs target is not tested as a cause.
MOST_PAIRS = 2000  # Of one cause, in a regression.
ROWS = 10_000  # Of all causes together.
MANY = 12  # Among more possible causes, only the likely ancestors are weighed.
KNOT_PAIRS = 60  # Each further knot needs so many pairs of a target.
MOST_KNOTS = 5
HINGE_RIDGE = 0.003  # Of a line's variance. It shrinks curves towards lines.
DEGREES_OF_FREEDOM = 4.0  # Of Student's t, whose tails allow for second targets.
# A spike-and-slab prior, in deviations of the effect. Absent edges seem to have this size, however
# many pairs there are.
SPIKE_STD = 0.06
SLAB_STD = 0.8  # The size that present edges are expected to have.
PRIOR_ODDS = 0.5
# Absent edges seem larger where the encoder is curved.
NONLINEAR_SPIKE_STD = 0.09
# All subsets of so many causes are weighed. The others are the clearest.
MOST_WEIGHED = 9
ANCESTOR_RATIO = 2.0


@dataclass(frozen=True)
class EdgeEvidence:
    """Each matrix is (causes, effects), and only an earlier variable in `order` can be a cause.

    Attributes:
        effects: How far the cause moves the effect, as a share of its deviation.
        chances: That the edge is there, if one in three is.
        unexplained: What the mechanisms leave of each held-out pair's change, (pairs, n).
        noises: What they leave of some values before. A hidden cause shows in these.
        p_values: Of the held-out test that a cause's change says nothing of its effect's.
    """

    order: list[int]
    effects: Floats
    chances: Floats
    p_values: Floats
    unexplained: Floats
    noises: Floats
    discrete: list[int]

    @property
    def graph(self) -> Adjacency:
        return self.chances > 0.5


def edge_evidence(z: Floats, target: Integers, held: int, is_nonlinear: bool) -> EdgeEvidence:
    """From variables (2, pairs, n). The first `held` pairs were not trained on."""
    n = z.shape[2]
    spike_std = NONLINEAR_SPIKE_STD if is_nonlinear else SPIKE_STD
    z = (z - z[0].mean(axis=0)) / z[0].std(axis=0).clip(min=1e-30)
    discrete = [j for j in range(n) if count_levels(z[1, :MOST_PAIRS, j])]
    tensors = groups_of(torch.from_numpy(target), n, len(target))
    order = order_by_movement(torch.from_numpy(z), tensors, discrete)
    groups = [rows.numpy() for rows in tensors]
    most = min(MOST_PAIRS, ROWS // n)
    count = min(MOST_KNOTS, min(most, int(np.median([*map(len, groups)]))) // KNOT_PAIRS + 1)
    moved = movement(torch.from_numpy(z), tensors).numpy()
    unexplained = (z[1] - z[0])[:held]
    knots = np.quantile(z[1], np.arange(1, count + 1) / (count + 1), axis=0).T
    effects, chances, p_values = np.zeros((n, n)), np.zeros((n, n)), np.ones((n, n))
    noises = z[0, :MOST_PAIRS].copy()
    # How much each learned variable (rows) holds of each other, and that estimate's covariance.
    mixed_in = np.zeros((n, n))
    mixing_errors = np.zeros((n, n, n))
    # In a deep system a variable spreads far wider than its new values, and its slopes with it.
    widths = np.ones(n)
    for place, j in enumerate(order):
        if not (causes := [i for i in order[:place] if len(groups[i]) >= MIN_PAIRS]):
            continue
        if len(causes) > MANY and j not in discrete:
            causes = _likely_ancestors(causes, moved, j, order[place + 1 :])
        # Evenly through the pairs, of which the held-out ones come first.
        rows = np.concatenate([groups[i][:: -(-len(groups[i]) // most)] for i in causes])
        before, after = _expanded(z[:, rows][..., causes], knots[causes])
        terms = after - before
        change = z[1, rows, j] - z[0, rows, j]
        weights = np.ones(len(rows)) if j in discrete else _robust_weights(terms, change)
        usual = _expanded(z[0, :MOST_PAIRS][:, causes], knots[causes])
        slopes, errors, curvature = _mechanism(
            terms, change, weights, usual - usual.mean(axis=0), rows
        )
        among = np.ix_(causes, causes)
        unit = 1.0
        new = z[1, groups[j][: 5 * MOST_PAIRS]]
        if j not in discrete and len(new) >= MIN_PAIRS + len(causes):
            # Whatever the new values still owe to a cause is no part of the variable.
            spread = np.cov(new[:, [*causes, j]].T)
            unit = min(1.0, new[:, j].std())
            precision = np.linalg.pinv(spread[:-1, :-1], hermitian=True)
            widths[j] = 1 / max(unit, 1e-6)
            mixed_in[j, causes] = precision @ spread[:-1, -1]
            mixing_errors[j][among] = precision * spread[-1, -1] / (len(new) - len(causes))
        # What a parent holds of others passes for their effect too, times the parent's slope.
        slopes = slopes - mixed_in[j, causes]
        inherited = np.tensordot(slopes**2, mixing_errors[causes], 1)
        covariance = np.diag(errors**2) + (mixing_errors[j] + inherited)[among]
        slopes = slopes + slopes @ mixed_in[among]
        chances[causes, j], slopes = _edge_posterior(
            slopes / unit, covariance / unit**2, curvature / unit, spike_std, widths[causes]
        )
        effects[causes, j] = np.hypot(slopes, curvature / unit)
        tested = np.flatnonzero(np.isin(target[:held] - 1, causes))
        before, after = _expanded(z[:, tested][..., causes], knots[causes])
        curves = _curves(terms, change, weights * (rows >= held))
        parts = np.einsum("pik,ik->pi", after - before, curves)
        noises[:, j] -= np.einsum("pik,ik->p", usual, curves)
        unexplained[tested, j] -= parts.sum(axis=1)
        p_values[causes, j] = _held_out_tests(parts, unexplained[tested, j])
    return EdgeEvidence(order, effects, chances, p_values, unexplained, noises, discrete)


def _likely_ancestors(causes: list[int], moved: Floats, effect: int, later: list[int]) -> list[int]:
    """Those that move the effect more than its non-ancestors do, or else those that move it most.

    In a dense graph nearly all earlier variables are ancestors, so they cannot set that level.
    """
    quiet = np.median(moved[later, effect]) if later else 0
    least = min(np.sort(moved[causes, effect])[-MANY], ANCESTOR_RATIO * quiet)
    return [i for i in causes if moved[i, effect] >= least]


def _mechanism(
    terms: Floats, change: Floats, weights: Floats, usual: Floats, rows: Integers
) -> tuple[Floats, Floats, Floats]:
    """Each cause's slope over its usual values, that slope's error, and its curvature's size."""
    curves = (_curves(terms, change, weights * (rows % 2 == half)) for half in (0, 1))
    halves = np.stack([np.einsum("pik,ik->pi", usual, each) for each in curves])
    variances = np.square(usual[..., 0]).mean(axis=0).clip(min=1e-30)
    slopes = (halves * usual[..., 0]).mean(axis=1) / variances
    curvature = halves - slopes[:, None] * usual[..., 0]
    # The halves' errors are independent, so their product holds little of them.
    sizes = (curvature[0] * curvature[1]).mean(axis=0) - (curvature[0] - curvature[1]).var(
        axis=0
    ) / 2
    left = change - np.einsum("pik,ik->p", terms, _curves(terms, change, weights))
    precision = np.linalg.pinv(terms[..., 0].T * weights @ terms[..., 0], hermitian=True)
    errors = np.sqrt(2 * precision.diagonal() * (weights * left**2).mean())
    return slopes.mean(axis=0), errors, np.sqrt(sizes.clip(min=0))


def _edge_posterior(
    slopes: Floats, covariance: Floats, curvature: Floats, spike_std: float, widths: Floats
) -> tuple[Floats, Floats]:
    """Each cause's chance of being a parent, and its expected slope, over sets of parents."""
    covariance = covariance + spike_std**2 * np.eye(len(slopes))
    priors = np.square(SLAB_STD * widths)
    odds = np.log(PRIOR_ODDS) + np.square(curvature / spike_std / 1.5).clip(max=100) / 2

    def weigh(sets: Adjacency) -> tuple[Floats, Floats]:
        """Each set's log posterior, and the slopes that it implies."""
        totals = covariance + (priors * sets)[:, None] * np.eye(len(slopes))
        solved = np.linalg.solve(totals, np.broadcast_to(slopes[:, None], (*sets.shape, 1)))[..., 0]
        logs = sets @ odds - (solved @ slopes + np.linalg.slogdet(totals)[1]) / 2
        return logs, priors * sets * solved

    # Causes are correlated, so no slope can be judged alone. From all, drop or add one at a time.
    flips = np.eye(len(slopes), dtype=bool)
    best = np.ones(len(slopes), bool)
    while (gains := weigh(best ^ flips)[0] - weigh(best[None])[0]).max() > 1e-9:
        best = best ^ flips[gains.argmax()]
    doubtful = np.argsort(-gains)[:MOST_WEIGHED]
    sets = np.tile(best, (2 ** len(doubtful), 1))
    sets[:, doubtful] = [*product([False, True], repeat=len(doubtful))]
    logs, implied = weigh(sets)
    posterior = softmax(logs)
    return posterior @ sets, posterior @ implied


def _expanded(values: Floats, knots: Floats) -> Floats:
    return np.concatenate([values[..., None], np.abs(values[..., None] - knots)], axis=-1)


def _curves(terms: Floats, change: Floats, weights: Floats) -> Floats:
    """Weighted least squares on each cause's line and hinges, shape (causes, 1 + knots)."""
    flat = terms.reshape(len(terms), -1)
    gram = flat.T * weights @ flat
    shares = np.tile([1e-9, *[HINGE_RIDGE] * (terms.shape[2] - 1)], terms.shape[1])
    ridge = shares * np.repeat(gram.diagonal()[:: terms.shape[2]], terms.shape[2]) + 1e-12
    solution = np.linalg.solve(gram + np.diag(ridge), flat.T @ (weights * change))
    return solution.reshape(terms.shape[1:])


def _robust_weights(terms: Floats, change: Floats) -> Floats:
    """Low for the pairs in which the effect was a second target."""
    weights = np.ones(len(change))
    for _ in range(3):
        squares = np.square(change - np.einsum("pik,ik->p", terms, _curves(terms, change, weights)))
        weights = 1 / (DEGREES_OF_FREEDOM + squares / (2.2 * np.median(squares) + SPIKE_STD**2))
    return weights


def _held_out_tests(parts: Floats, left: Floats) -> Floats:
    """Whether each cause's part, fitted elsewhere, predicts what the others' leave."""
    gains = parts * (left[:, None] + parts)
    # Ranks of the gains' sizes, so that a few long changes do not decide.
    signed = np.sign(gains) * (np.abs(gains).argsort(axis=0).argsort(axis=0) + 1.0) ** 2
    return ndtr(-signed.sum(axis=0) / np.sqrt(np.square(signed).sum(axis=0)).clip(min=1))
