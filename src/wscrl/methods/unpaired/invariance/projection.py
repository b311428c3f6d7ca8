"""The few directions, among many, in which the environments change only their targets.

Where sensors are slightly curved, faint directions shift far under an intervention, and the
likelihood would take them for the variables. But they change in other environments too.
"""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from wscrl.arrays import Adjacency, Floats
from wscrl.methods.unpaired.invariance.likelihood import run_lbfgs
from wscrl.methods.unpaired.invariance.moments import Moments

# What a target's own change is worth beside others' changes. Without it, pure noise would win.
REWARD = 0.25
# Each start turns down the directions with less than this share of the mean variance.
RIDGES = (0, 0.03, 1)
ITERATIONS = 150  # Of L-BFGS.
FAR = 2.0  # In deviations. Environments that shift further hardly overlap.
DISTINCT = 0.25  # Directions look alike if their cosines have a smaller eigenvalue.
STEADY = 8.0  # The weight of a direction's steady spread, beside its shift.


def invariant_directions(
    whitened: Moments, variances: Floats, start: Floats, targets: Adjacency
) -> Floats:
    """Orthonormal columns (d, n). `variances` are the coordinates' before they were whitened."""
    means, covariances = (
        torch.from_numpy(part[1:]) for part in (whitened.means, whitened.covariances)
    )
    spared = torch.from_numpy(~targets[1:]).double()
    eye = torch.eye(start.shape[1]).double()

    def divergences(mean: Tensor, covariance: Tensor) -> Tensor:
        traces = (covariance - eye).diagonal(dim1=1, dim2=2).sum(dim=1)
        return (traces + mean.square().sum(dim=1) - covariance.logdet()) / 2

    def loss(flat: Tensor) -> Tensor:
        matrix = _orthonormal(flat.view(start.shape))
        mean = means @ matrix
        covariance = matrix.T @ covariances @ matrix
        spared_mean = mean * spared
        spared_covariance = (covariance - eye) * spared[:, None] * spared[..., None] + eye
        strays = divergences(spared_mean, spared_covariance)
        own = (divergences(mean, covariance) - strays).clamp(min=0)
        return (strays + 0.05).log().sum() / 4 - REWARD * (own + 0.05).log().sum()

    results = []
    for ridge in RIDGES:
        damping = variances / (variances + ridge * variances.mean())
        left, _, right = np.linalg.svd(start * damping[:, None], full_matrices=False)
        results.append(run_lbfgs(loss, (left @ right).ravel(), maxiter=ITERATIONS))
    best = min(results, key=lambda result: result.fun).x
    return _orthonormal(torch.from_numpy(best).view(start.shape)).numpy()


def _orthonormal(matrix: Tensor) -> Tensor:
    root = torch.linalg.cholesky_ex(matrix.T @ matrix).L
    return torch.linalg.solve_triangular(root, matrix.T, upper=False).T


def is_ill_conditioned(whitened: Moments, directions: Floats, targets: Adjacency) -> bool:
    """Whether shifted variables look so alike that telling them apart gives mostly noise."""
    shifts = np.abs(whitened.means @ directions)[targets]
    if directions.shape[1] < 2 or not shifts.size or np.median(shifts) < FAR:
        return False
    return bool(np.linalg.eigvalsh(directions.T @ directions)[0] < DISTINCT)


def sharpest_directions(whitened: Moments, directions: Floats, targets: Adjacency) -> Floats:
    """For each variable, the direction that its environments shift furthest.

    That is its best linear guess, though it holds some of the others. A direction whose spread
    changes under other targets is curved, and is avoided.
    """

    def loss(w: Floats, hit: Adjacency) -> float:
        spreads = np.log(w @ whitened.covariances[~hit] @ w / (w @ w))
        shift = np.square(whitened.means[hit] @ w).sum() / (w @ w)
        return float(STEADY * np.square(spreads).sum() - np.log(shift + 1e-30))

    starts = zip(directions.T, targets.T, strict=True)
    best = np.array([minimize(loss, w, (hit,)).x for w, hit in starts]).T
    return best / np.linalg.norm(best, axis=0)
