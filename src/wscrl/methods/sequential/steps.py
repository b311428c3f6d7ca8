"""Rows of a series, each with the rows before it and its actions, as arrays."""

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.data.kinds import Data
from wscrl.methods.base import SeriesSizes
from wscrl.nn.random_features import as_array

RIDGE = 0.01  # In rows, for inputs of about unit size.


@dataclass(frozen=True)
class Steps:
    """`window` is (rows, 1 + lags, columns), with the row itself first. `action` acts on it."""

    window: Floats
    action: Floats

    @classmethod
    def of(cls, series: Data, sizes: SeriesSizes) -> Self:
        x, context = cast(tuple[Tensor, Tensor], series)
        past, action = sizes.split(context)
        return cls(torch.cat([x[:, None], past], dim=1).cpu().numpy(), as_array(action))

    def __len__(self) -> int:
        return len(self.window)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.window[rows], self.action[rows])

    def __matmul__(self, weights: Floats) -> Self:
        """Of the codes that these weights give."""
        codes = self.window.reshape(-1, len(weights)) @ weights
        return type(self)(codes.reshape(*self.window.shape[:2], -1), self.action)

    @property
    def now(self) -> Floats:
        return self.window[:, 0]

    @property
    def past(self) -> Floats:
        """Shape (rows, lags × columns)."""
        return self.window[:, 1:].reshape(len(self), -1)


def ridge_solution(inputs: Floats, outputs: Floats, weights: Floats | None = None) -> Floats:
    """Least squares that stays finite where inputs are collinear or constant."""
    weighted = inputs.T if weights is None else inputs.T * weights
    gram = weighted @ inputs
    return np.linalg.solve(gram + RIDGE * np.eye(len(gram)), weighted @ outputs)
