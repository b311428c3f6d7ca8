"""The likelihood of coordinates in causal order, and two ways to raise it.

Each coordinate is regressed on the earlier ones: once for all environments that spare it, and once
for each that targets it. The loss is a weighted sum of the logarithms of what is left, which are
the diagonals of Cholesky factors. Mixing earlier coordinates into a later one changes nothing.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize

from wscrl.arrays import Adjacency, Floats
from wscrl.methods.unpaired.invariance.moments import Moments

ITERATIONS = 40  # Of L-BFGS.
ZOOMS = 4  # Each makes the grid of angles twenty times finer.
GRID = np.linspace(-1, 1, 41)


def regressions_of(moments: Moments, targets: Adjacency) -> tuple[Floats, Floats]:
    """Mean products (m, n + 1, n + 1), and each one's weight for each coordinate (m, n).

    The environments come first, and then each variable's pool of those that spare it.
    """
    shares = moments.counts / moments.counts.sum()
    products = moments.products
    spared = ~targets * shares[:, None]
    hit = targets * shares[:, None]
    # An intervention cuts off the same causes every time, so a target's environments share slopes.
    shared = np.flatnonzero(targets.sum(axis=0) > 1)
    within = np.pad(moments.covariances, [(0, 0), (1, 0), (1, 0)])
    within[:, 0, 0] = 1
    hit[:, shared] /= 2
    pools = [
        np.tensordot(weights.T / weights.sum(axis=0)[:, None], matrices, 1)
        for weights, matrices in ((spared, products), (hit[:, shared], within))
    ]
    weights = np.r_[hit, np.diag(spared.sum(axis=0)), np.diag(hit.sum(axis=0))[shared]]
    return np.concatenate([products, *pools]), weights


def loss_of(moments: Moments, targets: Adjacency) -> float:
    products, weights = regressions_of(moments, targets)
    deviations = np.linalg.cholesky(products).diagonal(axis1=1, axis2=2)[:, 1:]
    return float((weights * np.log(deviations)).sum())


@torch.enable_grad()
def run_lbfgs(loss: Callable[[torch.Tensor], torch.Tensor], start: Floats, **options: float) -> Any:
    """scipy's result of L-BFGS on torch's gradients. It backs off where the loss is not finite."""

    def with_gradient(values: Floats) -> tuple[float, Floats]:
        point = torch.tensor(values, requires_grad=True)
        total = loss(point)
        if not total.isfinite():
            return np.inf, np.zeros_like(values)
        return total.item(), torch.autograd.grad(total, point)[0].numpy()

    return minimize(with_gradient, start, jac=True, method="L-BFGS-B", options=options)


def refine_noises(moments: Moments, targets: Adjacency) -> Floats:
    """The noises of greatest likelihood in this order, as a matrix on the coordinates."""
    n = targets.shape[1]
    shares = moments.counts / moments.counts.sum()
    products, weights = regressions_of(moments, targets)
    later, earlier = np.tril_indices(n, -1)
    left = np.square(np.linalg.cholesky(moments.products).diagonal(axis1=1, axis2=2)[:, 1:])
    squares = moments.products.diagonal(axis1=1, axis2=2)[:, 1:]
    curvatures = squares[:, later] / left[:, earlier] + left[:, earlier] / left[:, later]
    scales = torch.from_numpy((shares @ curvatures - 2).clip(min=0.1 / len(shares)) ** -0.5)

    def turn(entries: torch.Tensor) -> torch.Tensor:
        matrix = torch.eye(n + 1, dtype=torch.float64)
        matrix[later + 1, earlier + 1] = entries * scales
        return matrix

    def loss(entries: torch.Tensor) -> torch.Tensor:
        matrix = turn(entries)
        roots = torch.linalg.cholesky_ex(matrix.T @ torch.from_numpy(products) @ matrix).L
        return (torch.from_numpy(weights) * roots.diagonal(dim1=1, dim2=2)[:, 1:].log()).sum()

    best = np.zeros(len(later))
    if len(best):
        best = run_lbfgs(loss, best, maxiter=ITERATIONS, ftol=1e-8).x
    matrix = turn(torch.from_numpy(best)).numpy()
    pools = (matrix.T @ products @ matrix)[len(shares) :][:n]
    noises = np.linalg.inv(np.linalg.cholesky(pools))[np.arange(n), np.arange(n) + 1, 1:]
    return matrix[1:, 1:] @ noises.T


def optimise_order(moments: Moments, targets: Adjacency) -> tuple[Floats, list[int]]:
    """Carries each variable through all places, and leaves it at the best.

    Gives a matrix on the coordinates, and which variable each new one is.
    """
    n = targets.shape[1]
    products, weights = regressions_of(moments, targets)
    best = _Order(np.linalg.cholesky(products)[:, 1:, 1:], weights, np.eye(n), [*range(n)], 0)
    for variable in range(n):
        trial = deepcopy(best)
        for place in [*reversed(range(trial.order.index(variable))), *range(n - 1)]:
            trial.swap(place)
            if trial.loss < best.loss - 1 / moments.counts.sum():
                best = deepcopy(trial)
    return best.matrix, best.order


@dataclass
class _Order:
    roots: Floats
    weights: Floats
    matrix: Floats
    order: list[int]
    loss: float

    def swap(self, place: int) -> None:
        """Two neighbours change places, and turn in their plane to where that is likeliest."""
        both = slice(place, place + 2)
        first, second = self.order[place : place + 2]
        excess = self.weights[:, second] - self.weights[:, first]
        blocks = self.roots[excess != 0, both, both]
        excess = excess[excess != 0]
        angle, width = np.pi / 2, np.pi / 2
        for _ in range(ZOOMS):
            angles = angle + width * GRID
            squares = np.square(np.c_[np.cos(angles), np.sin(angles)] @ blocks).sum(axis=2)
            losses = excess @ np.log(squares) / 2
            angle = angles[losses.argmin()]
            width = 2 * width / (len(GRID) - 1)
        self.loss += losses.min() - excess @ np.log(np.abs(blocks[:, 1, 1]))
        turn = np.array([[np.cos(angle), np.sin(angle)], [np.sin(angle), -np.cos(angle)]])
        self.order[both] = second, first
        self.matrix[:, both] = self.matrix[:, both] @ turn
        self.roots[:, both, : place + 2] = turn @ self.roots[:, both, : place + 2]
        # Givens's rotation makes the factors triangular again.
        cos, sin = (self.roots[:, place, both] / np.hypot(*self.roots[:, place, both].T)[:, None]).T
        self.roots[:, place:, both] @= np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
