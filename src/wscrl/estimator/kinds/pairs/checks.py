"""What held-out pairs show of a model's variables, whatever method learned them.

Variables are standardised, so sizes are in their deviations.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.stats import binom, chi2
from torch import Tensor

from wscrl.arrays import Floats, Integers
from wscrl.evaluation.finders.evidence import EdgeEvidence, edge_evidence
from wscrl.methods.base import Method
from wscrl.methods.paired.shifts.signal import n_features_for, shared_covariance
from wscrl.nn.random_features import as_array, residuals

MOST_PAIRS, CURVE_PAIRS, MIN_GROUP, CHUNK = 100_000, 6000, 8, 2000
MAX_LEAK, MAX_MISSED, MIN_TARGET_PAIRS = 0.2, 0.03, 30
MAX_LEANING, LEANING_P = 0.1, 0.001
CHANCE_MOVES, MAX_P = 0.002, 0.02
MEDIAN_SIZE, LEAST_NOISE, CLEAR = 0.6745, 0.01, 3.5


@dataclass(frozen=True)
class Findings:
    """Arrays have one entry for each variable.

    Attributes:
        edges: None if the method infers no targets, and then only `missed` says anything.
        noise: The usual change of a variable that should stay still.
        leaks: Beyond noise, how far each target (rows) moves each variable off its mechanism.
        targeted, clear: The pairs that target it, and the held-out ones that move it clearly.
        leaning: The share of its new values that variables which it does not affect explain,
            or 0 if that could be chance.
        missed: The most that lasts in one direction and is no function of the variables, as a
            share of one variable's variance among the features.
        misfit: The mean logarithm of what the mechanisms leave of a change, over an own change.
        leeway: How many times the usual share may be missed, where curves decode poorly.
    """

    z: Floats
    missed: float
    edges: EdgeEvidence | None
    noise: Floats
    leaks: Floats
    targeted: Integers
    clear: Integers
    leaning: Floats
    misfit: float
    held: int
    leeway: float
    is_curved: bool

    @property
    def support(self) -> Floats:
        """The p-value of each variable's clear moves, against noise."""
        return binom.sf(self.clear - 1, self.held, CHANCE_MOVES)

    @property
    def unsupported(self) -> Integers:
        lacks = (self.targeted < MIN_TARGET_PAIRS) | (self.support > MAX_P)
        return np.flatnonzero(lacks & (self.edges is not None))

    @property
    def fault(self) -> float:
        """Above 1 if the variables themselves are wrong or too few or too many."""
        excesses = np.array(
            [
                self.leaks.max() / MAX_LEAK,
                self.missed / MAX_MISSED / self.leeway,
                self.leaning.max() / MAX_LEANING,
            ]
        )
        return float(max(excesses.max(), excesses[excesses > 1].sum()) + 2 * len(self.unsupported))

    @property
    def is_sound(self) -> bool:
        return self.fault <= 1


@torch.no_grad()
def examine(model: Method, pair: Tensor, held: int, is_curved: bool, leeway: float = 1) -> Findings:
    """From features (2, pairs, features), of which the first `held` were not trained on."""
    pair = pair[:, :MOST_PAIRS]
    z = np.stack(
        [
            np.concatenate([as_array(model.represent(x)[..., 0]) for x in half.split(CHUNK)])
            for half in pair
        ]
    )
    z = np.nan_to_num((z - z[0].mean(axis=0)) / z[0].std(axis=0).clip(min=1e-30))
    n, missed = z.shape[2], _missed(z, pair, held)
    if model.infer_targets(pair[0, :2], pair[1, :2]) is None:
        counts, sizes = np.zeros(n, int), np.zeros(n)
        return Findings(
            z,
            missed,
            None,
            sizes,
            np.diag(sizes),
            counts,
            counts,
            sizes,
            0,
            held,
            leeway,
            is_curved,
        )
    target = torch.cat([model.infer_targets(*part) for part in pair.split(CHUNK, dim=1)]).numpy()  # type: ignore[misc]
    edges = edge_evidence(z, target, held, is_curved)
    own = target[:held, None] == np.arange(1, n + 1)
    left: Any = np.ma.masked_array(np.abs(edges.unexplained), own)
    typical = np.ma.median(left, axis=0).filled(0) / MEDIAN_SIZE
    noise = np.minimum(typical, _noise(z, target)).clip(min=LEAST_NOISE)
    leaks = np.zeros((n, n))
    for t in (t for t in range(n) if own[:, t].sum() >= MIN_GROUP):
        sizes = np.ma.median(left[own[:, t]], axis=0).filled(0) / MEDIAN_SIZE
        leaks[t] = (sizes - noise * (1 + 4 / np.sqrt(own[:, t].sum()))).clip(min=0)
        # A discrete effect jumps, which no curve foresees.
        leaks[t, [j for j in edges.discrete if edges.order.index(j) > edges.order.index(t)]] = 0
    moves = np.abs(z[1] - z[0])[:held] * own
    scales = (moves.sum(axis=0) / own.sum(axis=0).clip(min=1)).clip(min=LEAST_NOISE)
    misfit = np.log(np.minimum(left, 1).mean(axis=0).filled(1) + LEAST_NOISE) - np.log(scales)
    return Findings(
        z,
        missed,
        edges,
        noise,
        leaks,
        np.bincount(target, minlength=n + 1)[1:],
        (moves > CLEAR * noise).sum(axis=0),
        _leaning(z[1], target, edges),
        float(misfit.mean()),
        held,
        leeway,
        is_curved,
    )


def _noise(z: Floats, target: Integers) -> Floats:
    """Under the quieter targets, which are not a variable's causes; endless if none is known."""
    groups = [
        rows[:CHUNK]
        for t in range(z.shape[2] + 1)
        if len(rows := np.flatnonzero(target == t)) >= 3 * MIN_GROUP
    ]
    sizes = [np.median(np.abs(z[1, rows] - z[0, rows]), axis=0) / MEDIAN_SIZE for rows in groups]
    return np.min(sizes, axis=0, initial=np.inf)


def _missed(z: Floats, pair: Tensor, held: int) -> float:
    rows = np.r_[: min(held, CURVE_PAIRS), held : min(held + CURVE_PAIRS, z.shape[1])]
    held, x = min(held, CURVE_PAIRS), as_array(pair[:, rows])
    left = residuals(z[:, rows], x, n_features_for(z.shape[2], len(rows) - held), first=held)
    # The direction comes from the other pairs, so that chance does not pick it.
    direction = np.linalg.eigh(shared_covariance(left[:, held:]))[1][:, -1]
    products = (left[0, :held] @ direction) * (left[1, :held] @ direction)
    products = products.clip(*np.quantile(products, [0.02, 0.98]))
    lasting = products.mean() - 2 * products.std() / np.sqrt(held)
    return float(max(0, lasting) * z.shape[2] / x[0].var(axis=0).sum())


def _leaning(after: Floats, target: Integers, edges: EdgeEvidence) -> Floats:
    n = after.shape[1]
    shares = np.zeros(n)
    reach = np.linalg.matrix_power(np.eye(n) + (edges.chances > 0.2) / n, n) > 0
    for j in set(range(n)) - set(edges.discrete):
        new, others = after[target == j + 1][:CURVE_PAIRS], np.flatnonzero(~reach[j])
        if len(others) and len(new) >= MIN_GROUP + 2 * len(others):
            new = new - new.mean(axis=0)
            fitted = new[:, others] @ np.linalg.lstsq(new[:, others], new[:, j], rcond=None)[0]
            share = fitted.var() / max(new[:, j].var(), 1e-30)
            if chi2.sf(share * len(new), len(others)) < LEANING_P:
                shares[j] = share - len(others) / len(new)
    return shares
