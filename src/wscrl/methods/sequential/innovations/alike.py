"""Variables that move the sensors so alike that they share fewer directions than they number.

No line then separates them, but labels still show the direction in which each of them jumps. The
projection on that direction is its best linear guess.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from wscrl.arrays import Booleans, Floats
from wscrl.methods.sequential.gates import is_label
from wscrl.methods.sequential.innovations.components import whitening_of
from wscrl.methods.sequential.steps import Steps, ridge_solution

# These were tuned on the tunnel of `sequences`, with seeds from 100 up.
LEAST_JUMP = 0.2  # A label's extra variance of the innovations, in that of the rows.
SECOND_JUMP = 0.2  # The share of it that any other direction may have.
SAME = 0.97  # The cosine from which two labels have one target.
LEAST_SHARE = 0.05  # Of a jump, which a component must carry to be a part of it.
LEAST_ROWS = 300  # Of a label.


def alike_guesses(steps: Steps, components: Floats) -> tuple[Booleans, Floats]:
    """Which components hold such variables, and those variables' weights (features, any)."""
    none = np.zeros(components.shape[1], bool), components[:, :0]
    labels = steps.action[:, is_label(steps.action)].astype(bool)
    is_idle = ~labels.any(axis=1)
    if labels.shape[1] <= components.shape[1] or is_idle.sum() < LEAST_ROWS:
        return none
    codes = steps @ components
    innovations = codes.now - codes.past @ ridge_solution(codes.past, codes.now)
    whitening = whitening_of(codes.now)
    jumps = _jumps(innovations @ whitening, labels, is_idle)
    patterns = np.square(jumps @ np.linalg.pinv(whitening))
    is_part = patterns > LEAST_SHARE * patterns.sum(axis=1, keepdims=True)
    _, group = connected_components(is_part @ is_part.T)
    is_crowded = np.array(
        [(group == g).sum() > is_part[group == g].any(axis=0).sum() for g in group]
    )
    if not is_crowded.any():
        return none
    is_shared = is_part[is_crowded].any(axis=0)
    directions = (jumps @ np.linalg.pinv(whitening))[is_crowded][:, is_shared]
    covariance = np.atleast_2d(np.cov(innovations[:, is_shared].T))
    return is_shared, components[:, is_shared] @ np.linalg.solve(covariance, directions.T)


def _jumps(innovations: Floats, labels: Booleans, is_idle: Booleans) -> Floats:
    """The distinct unit directions in which single labels add variance."""
    usual = np.cov(innovations[is_idle].T)
    jumps = np.zeros((0, len(usual)))
    for rows in (rows for rows in labels.T if rows.sum() >= LEAST_ROWS):
        sizes, axes = np.linalg.eigh(np.cov(innovations[rows].T) - usual)
        is_clear = sizes[-1] > LEAST_JUMP and sizes[-2] < SECOND_JUMP * sizes[-1]
        if is_clear and (np.abs(jumps @ axes[:, -1]) < SAME).all():
            jumps = np.r_[jumps, axes[:, -1:].T]
    return jumps
