"""All that is predictable in a series, as independent components, and which are variables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh, qr

from wscrl.arrays import Booleans, Floats
from wscrl.methods.linear import unit_variance
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.innovations.rotation import unmixing_of
from wscrl.methods.sequential.steps import Steps, ridge_solution

ROUNDS = 80
RANDOM_LENGTH = 0.3  # Beside a shift's 1, so that every new direction of those comes first.
# These were tuned on the logs of `sequences` and `trust`, with seeds from 100 up.
FAINTEST = 1e-7  # Of the widest direction's variance. What has less holds only rounding errors.
LEAST_LINK = 0.02  # The summed squared correlations of a direction with other rows and actions,
CHANCE_MARGIN = 2.0  # beside so many times what chance gives.
LEAST_WIDTH = 0.1  # Of a faintly linked direction's variance, beside the clearly linked ones'.
NOISE_ERRORS = 6.0  # By which a principal component must be linked at all.
LEAST_INNOVATION = 0.005  # Of a code of unit variance.
CLEAR_SHIFT = 8.0  # In standard errors.
OWN_SHIFT = 0.3  # The share of such a shift that makes a component one of its targets.
# Of an even share of some feature's variance. An unmoved component with less is noise.
LEAST_VISIBLE = 0.5
SLOW_ROWS = 50  # Drift keeps a correlation of `SLOW` over so many rows.
SLOW = 0.3


def whitening_of(x: Floats) -> Floats:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    is_real = variances > FAINTEST * variances[-1]
    return axes[:, is_real] / np.sqrt(variances[is_real])


def linked_directions(steps: Steps) -> tuple[Floats, int]:
    """All directions, and how many of the first ones are linked to other rows or to the actions."""
    whitening = whitening_of(steps.now)
    white = steps @ whitening.astype(steps.window.dtype)
    rows, length, width = white.window.shape
    links = (white.now.T @ white.past / rows).reshape(width, length - 1, width)
    action = steps.action - steps.action.mean(axis=0)
    stacked = [links.reshape(width, -1), links.transpose(2, 1, 0).reshape(width, -1)]
    if action.size:
        stacked.append(white.now.T @ action @ whitening_of(action) / rows)
    joined = np.concatenate(stacked, axis=1)
    # A component of pure noise would get a weight by chance, and bring its noise with it.
    terms = joined.shape[1]
    is_used = rows * np.square(joined).sum(axis=1) > terms + NOISE_ERRORS * np.sqrt(2 * terms)
    strengths, axes = np.linalg.eigh(joined[is_used] @ joined[is_used].T)
    directions = np.c_[whitening[:, is_used] @ axes[:, ::-1], whitening[:, ~is_used][:, ::-1]]
    chance = (np.sqrt(width) + np.sqrt(terms)) ** 2 / rows
    clear = int((strengths > LEAST_LINK + CHANCE_MARGIN * chance).sum())
    faint = int((strengths > LEAST_LINK / 2 + chance).sum())
    if not clear:
        return directions, 0
    # A variable that hardly lasts is linked faintly, as noise may be. But noise is narrow.
    variances = 1 / np.square(directions).sum(axis=0)
    is_wide = variances[clear:faint] > LEAST_WIDTH * np.median(variances[:clear])
    return directions, clear + int(np.cumprod(is_wide).sum())


def innovations_and_shifts(steps: Steps, gates: Gates) -> tuple[Floats, Floats]:
    """What the past and the actions leave of each row, and the actions' clear shifts.

    An action that mostly changes the innovations' size may shift several variables, as a position
    does. It needs no shift to show its targets.
    """
    inputs = np.c_[steps.action, steps.past]
    inputs -= inputs.mean(axis=0)
    count = steps.action.shape[1]
    slopes = ridge_solution(inputs, steps.now)
    innovations = steps.now - steps.now.mean(axis=0) - inputs @ slopes
    # So that a counter, which has none at all, does not swamp the others once they are whitened.
    innovations += LEAST_INNOVATION * np.random.default_rng(0).standard_normal(innovations.shape)
    whitening = whitening_of(innovations)
    errors = np.linalg.inv(inputs.T @ inputs + 1e-6 * np.eye(len(slopes))).diagonal()[:count]
    by_mean = np.square(slopes[:count] @ whitening).sum(axis=1) / errors
    sizes = np.abs(innovations @ whitening)
    is_gated = gates.explained(sizes).sum() * len(steps) > by_mean.sum()
    is_clear = (by_mean > CLEAR_SHIFT**2 + 2 * whitening.shape[1]) & ~is_gated
    return innovations, slopes[:count][is_clear]


@dataclass(frozen=True)
class Components:
    """Weights are (features, components), and the likeliest variables come first.

    Attributes:
        count: Of those that are variables.
        is_drift: Those that are slow, and that no action moves.
    """

    weights: Floats
    count: int
    is_drift: Booleans

    @classmethod
    def of(cls, steps: Steps, gates: Gates, least: int = 2) -> Self:
        """From centred features."""
        directions, linked = linked_directions(steps)
        weights = directions[:, : max(least, linked)]
        innovations, shifts = innovations_and_shifts(steps @ weights, gates)
        start = _first_unmixing(innovations, shifts)
        unmixing = start @ unmixing_of(innovations @ start, shifts @ start, gates, ROUNDS)
        shares = np.square(shifts @ unmixing)
        shares = (shares / shares.sum(axis=1, keepdims=True)).max(axis=0, initial=0)
        moved = gates.explained(np.abs(innovations @ unmixing)) + shares * (shares > OWN_SHIFT)
        weights = weights @ unmixing
        is_drift = np.zeros(len(moved), bool)
        if (moved == 0).any():
            idle = moved == 0
            weights[:, idle], is_drift[idle] = _by_pace(steps.now, weights[:, idle])
        # Innovations hardly show how much drift a variable holds, since drift has so few.
        codes = steps.now @ weights
        held = np.linalg.lstsq(codes[:, is_drift], codes[:, ~is_drift], rcond=None)[0]
        weights[:, ~is_drift] -= weights[:, is_drift] @ held
        weights = unit_variance(weights, np.cov(steps.now.T))
        codes = steps.now @ weights
        visible = (ridge_solution(codes, steps.now) ** 2 / steps.now.var(axis=0).clip(1e-9)).max(
            axis=1
        )
        is_variable = (moved > 0) | ((visible > LEAST_VISIBLE / len(visible)) & ~is_drift)
        order = np.lexsort([-visible, -moved, ~is_variable])
        return cls(weights[:, order], min(linked, int(is_variable.sum())), is_drift[order])


def _first_unmixing(innovations: Floats, shifts: Floats) -> Floats:
    """Along the shifts, and otherwise at random, since a symmetric start may be a saddle."""
    whitening = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(innovations.T)))).T
    directions = shifts @ whitening
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    others = (
        RANDOM_LENGTH * np.linalg.qr(np.random.default_rng(0).standard_normal(whitening.shape)).Q
    )
    return whitening @ qr(np.c_[directions.T, others], pivoting=True)[0]


def _by_pace(x: Floats, weights: Floats) -> tuple[Floats, Booleans]:
    """Turned so that drift has components of its own, if there is any, and which those are."""
    codes = x @ weights
    lasting = codes[SLOW_ROWS:].T @ codes[:-SLOW_ROWS]
    correlations, axes = eigh((lasting + lasting.T) / 2, codes.T @ codes)
    is_slow = correlations > SLOW
    return weights @ axes if is_slow.any() else weights, is_slow
