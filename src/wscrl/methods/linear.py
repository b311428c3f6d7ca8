"""What the two linear methods for real measurements share: their graph, and their model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor, nn

from wscrl.arrays import Adjacency, Floats
from wscrl.methods.base import Method, Sizes
from wscrl.nn.random_features import DECODER_FEATURES, DECODER_ROWS, RandomFeatures, as_array
from wscrl.nn.smoothing import regress_smoothly

# In deviations of the effect. A noisy code of a parent leaves its own parents almost this slope.
LEAST_SLOPE = 0.27
LEAST_ERRORS = 3.0  # An edge's slope is also so many standard errors from 0.
MODEL_ERROR = 0.04  # Of a slope, however many rows there are, since the codes are not exact.
GUESS_BLUR = 0.2  # In deviations. A variable that is only guessed is off by at least so much.

# From a variable's possible parents to their slopes and those slopes' standard errors.
Slopes = Callable[[list[int]], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Edges:
    """Each matrix is (causes, effects). A rejected edge keeps the slope that it last had."""

    slopes: Floats
    errors: Floats

    @classmethod
    def none(cls, variables: int) -> Self:
        shape = (variables, variables)
        return cls(np.zeros(shape), np.full(shape, MODEL_ERROR))

    @property
    def graph(self) -> Adjacency:
        return self._margins > 0

    @property
    def chances(self) -> Floats:
        return ndtr(self._margins)

    @property
    def _margins(self) -> Floats:
        """By how many standard errors each slope is too large to be no edge."""
        least = np.maximum(LEAST_SLOPE, LEAST_ERRORS * self.errors)
        return (np.abs(self.slopes) - least) / self.errors

    @property
    def p_values(self) -> Floats:
        return 2 * ndtr(-np.abs(self.slopes) / self.errors)

    def choose_parents(self, effect: int, earlier: Sequence[int], slopes_of: Slopes) -> list[int]:
        """Drop the weakest of the earlier variables until none is weak."""
        parents = [*earlier]
        while parents:
            slopes, errors = slopes_of(parents)
            self.slopes[parents, effect] = slopes
            self.errors[parents, effect] = np.hypot(errors, MODEL_ERROR)
            margins = self._margins[parents, effect]
            if margins.min() > 0:
                break
            del parents[int(margins.argmin())]
        return parents

    def ancestors(self, effect: int) -> list[int]:
        count = len(self.slopes)
        reaches = np.linalg.matrix_power(self.graph | np.eye(count, dtype=bool), count)
        return [i for i in np.flatnonzero(reaches[:, effect]).tolist() if i != effect]


def causal_order(shares: Floats) -> list[int]:
    """`shares[i, j]` is how much of variable j is the noise of i, which only an ancestor's is."""
    remaining = list(range(len(shares)))
    order = []
    while remaining:
        among = shares[np.ix_(remaining, remaining)]
        inherited = (among - among.T).clip(min=0).sum(axis=0)
        order.append(remaining.pop(int(inherited.argmin())))
    return order


def unit_variance(weights: Floats, covariance: Floats) -> Floats:
    """One direction, or one in each column, scaled so that its code has a variance of 1."""
    variances = (weights * (covariance @ weights)).sum(axis=0)
    return weights / np.sqrt(variances.clip(min=1e-300))


class LinearMethod(Method):
    """Its variables are linear in the features. The decoder is curved, since sensors are."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.mean = nn.Buffer(torch.zeros(sizes.features))
        self.weights = nn.Buffer(torch.zeros(sizes.features, sizes.variables))
        self.decoder = RandomFeatures(sizes.variables, DECODER_FEATURES, sizes.features)

    @torch.no_grad()
    def set_encoder(
        self, mean: Floats, weights: Floats, x: Tensor, guessed: Sequence[int] = ()
    ) -> None:
        """Also fits the decoder, to rows of x that are spread evenly over it.

        The `guessed` variables share fewer directions than they number. Blurring them keeps the
        decoder from reading their rounding errors, which would blow up any other combination.
        """
        self.mean.copy_(torch.from_numpy(mean))
        self.weights.copy_(torch.from_numpy(weights))
        rows = x[:: -(-len(x) // DECODER_ROWS)]
        z = self.represent(rows)[..., 0]
        rng = np.random.default_rng(0)
        for variable in guessed:
            z[:, variable] += torch.from_numpy(rng.normal(0, GUESS_BLUR, len(z))).to(z)
        regress_smoothly(self.decoder, z, as_array(rows), rng)

    def represent(self, x: Tensor) -> Tensor:
        return ((x - self.mean) @ self.weights)[..., None]

    def observe(self, z: Tensor) -> Tensor:
        return self.decoder(z)
