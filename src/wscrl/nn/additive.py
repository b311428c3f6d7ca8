"""Additive regression on a few of many variables, each through a line or a linear spline."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wscrl.arrays import Floats, Integers

MAX_KNOTS = 15
RIDGE = 1e-9


def knots_of(values: Tensor, count: int) -> Tensor:
    """Evenly spread quantiles of (samples, n), shape (n, count)."""
    ranks = (torch.arange(1, count + 1) * len(values)) // (count + 1)
    return values.sort(dim=0).values[ranks].T


def knots_for(samples: float, variables: int) -> int:
    """As many as leave every column of a regression on all variables a few samples."""
    return max(0, min(MAX_KNOTS, int(samples**0.3), int(samples / (4 * variables)) - 1))


def expand(values: Tensor, knots: Tensor) -> Tensor:
    """Each value and its distances from its knots, shape (samples, n, 1 + knots)."""
    return torch.cat([values[..., None], (values[..., None] - knots).abs()], dim=-1)


@dataclass(frozen=True)
class Selection:
    """Stepwise choice among each variable's line and its hinges, from second moments alone.

    A term stays if it passes BIC, explains `min_share` of what is left, and explains `min_gain`.
    """

    samples: int
    width: int
    min_share: float
    min_gain: float = 0

    def __call__(self, moments: Tensor) -> Tensor:
        """The chosen columns, from the moments of the expanded variables and the response."""
        scales = moments.diagonal().sqrt().clamp(min=1e-30)
        table = (moments / scales / scales[:, None]).cpu().numpy() + RIDGE * np.eye(len(scales))
        columns = np.arange(len(table) - 1).reshape(-1, self.width)
        kinds = [columns[:, :1], columns[:, 1:]][: min(2, self.width)]
        chosen = np.zeros(len(table) - 1, dtype=bool)
        # Lines first and all at once, since parents can cancel each other.
        if 3 * len(columns) < self.samples:
            chosen[columns[:, 0]] = True
            table = _sweep(table, columns[:, 0], forwards=True)
        for _ in range(4 * len(columns)):
            floor = self.min_gain / float(scales[-1]) ** 2
            profit, group = max(
                (self._best_move(table, kind, chosen, floor) for kind in kinds),
                key=lambda move: move[0],
            )
            if profit <= 0:
                break
            table = _sweep(table, group, forwards=not chosen[group[0]])
            chosen[group] ^= True
        return torch.from_numpy(chosen).to(moments.device)

    def _best_move(
        self, table: Floats, groups: Integers, chosen: NDArray[np.bool_], floor: float
    ) -> tuple[float, Integers]:
        blocks = table[groups[:, :, None], groups[:, None, :]]
        links = table[groups, -1]
        solved = np.linalg.solve(blocks, links[..., None])[..., 0]
        change = np.abs((links * solved).sum(axis=1))
        inside = chosen[groups[:, 0]]
        left = np.maximum(table[-1, -1] - np.where(inside, 0, change), RIDGE)
        size = groups.shape[1]
        count = len(groups)
        chance = (size * math.log(self.samples) + 2 * math.log(count)) / self.samples
        penalty = np.maximum(max(chance, self.min_share) * left, floor)
        profit = np.where(inside, penalty - change, change - 1.01 * penalty) / penalty
        return float(profit.max()), groups[profit.argmax()]


def _sweep(table: Floats, group: Integers, forwards: bool) -> Floats:
    """The sweep operator, which takes columns into a regression or out of it."""
    inverse = np.linalg.inv(table[np.ix_(group, group)])
    slopes = table[:, group] @ inverse
    table = table - slopes @ table[group]
    table[:, group] = slopes if forwards else -slopes
    table[group] = table[:, group].T
    table[np.ix_(group, group)] = -inverse
    return table


def moments_of(features: Tensor, responses: Tensor) -> Tensor:
    """The covariance of expanded features and, last, the responses (samples, responses)."""
    columns = torch.cat([features.flatten(1), responses], dim=1).double()
    columns -= columns.mean(dim=0)
    return columns.T @ columns / len(columns)


def solve_chosen(moments: Tensor, chosen: Tensor, responses: int = 1) -> Tensor:
    """Least squares (columns, responses) of the last columns on the chosen ones; 0 elsewhere."""
    kept = chosen.nonzero()[:, 0]
    gram = moments[kept][:, kept]
    weights = moments.new_zeros(len(chosen), responses)
    ridge = torch.diag(RIDGE * gram.diagonal() + 1e-30)
    weights[kept] = torch.linalg.solve(gram + ridge, moments[kept, len(chosen) :])
    return weights
