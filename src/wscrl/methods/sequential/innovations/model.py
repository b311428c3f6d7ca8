"""Innovations as a method: linear variables, whose surprises are independent given the actions."""

from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.config.base import DataKind
from wscrl.config.methods import MethodSpec
from wscrl.data.kinds import Data
from wscrl.errors import InputError
from wscrl.methods.base import SeriesSizes
from wscrl.methods.linear import LinearMethod, unit_variance
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.innovations.alike import alike_guesses
from wscrl.methods.sequential.innovations.components import Components
from wscrl.methods.sequential.innovations.solution import solve
from wscrl.methods.sequential.steps import Steps

MOST_ROWS = 40_000  # More add time and no accuracy.
ROUNDS = 3


class Unmixing:
    """The fit to some steps, which counts the variables before it solves for them."""

    def __init__(self, steps: Steps, stale: tuple[int, ...] = (), least: int = 2) -> None:
        steps = steps[:: -(-len(steps) // MOST_ROWS)]
        self.mean = steps.now.mean(axis=0, dtype=float)
        window = steps.window - self.mean
        window[..., stale] = 0
        self.steps = Steps(window, steps.action)
        self.gates = Gates(steps.action)
        self.components = Components.of(self.steps, self.gates, least)
        variables = self.components.weights[:, : max(2, self.components.count)]
        self._is_shared, self._guesses = alike_guesses(self.steps, variables)

    @property
    def count(self) -> int:
        return self.components.count - int(self._is_shared.sum()) + self._guesses.shape[1]

    def alike(self, count: int) -> list[int]:
        """Of so many variables, those that are only best guesses."""
        return [*range(count - self._guesses.shape[1], count)] * (count == self.count)

    def weights(self, count: int, rounds: int = ROUNDS) -> Floats:
        """Shape (features, count)."""
        if self.alike(count):
            apart = self.components.weights[:, np.flatnonzero(~self._is_shared)]
            return unit_variance(np.c_[apart, self._guesses], np.cov(self.steps.now.T))
        if (most := self.components.weights.shape[1]) < count:
            raise InputError(
                f"The rows vary in only {most} direction(s), which is too few for {count} latents."
            )
        return solve(self.steps, self.components.weights, count, self.gates, rounds)


class Innovations(LinearMethod):
    kinds: ClassVar[tuple[DataKind, ...]] = ("series",)
    sizes: SeriesSizes

    def __init__(self, spec: MethodSpec, sizes: SeriesSizes) -> None:
        super().__init__(sizes)

    def begin(self, series: Data, generator: torch.Generator) -> None:
        sizes = self.sizes
        self.take(Unmixing(Steps.of(series, sizes), sizes.stale, sizes.variables), series)

    def take(self, unmixing: Unmixing, series: Data) -> None:
        count = self.sizes.variables
        weights = np.ascontiguousarray(unmixing.weights(count))
        self.set_encoder(unmixing.mean, weights, cast(Tensor, series.x), unmixing.alike(count))
