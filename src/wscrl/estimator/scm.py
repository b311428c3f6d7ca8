"""Gaussian mechanisms over learned variables, for interventions and counterfactuals."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn

from wscrl.arrays import Adjacency
from wscrl.errors import InputError
from wscrl.methods.base import Method
from wscrl.nn.adam import FlatAdam, cosine_rate
from wscrl.nn.gaussian import Gaussian
from wscrl.nn.mlp import StackedMlp, seeded

# Small and brief, since the networks learn only what the regressions miss.
HIDDEN = 16
STEPS = 600
BATCH = 256
RATE = 0.01
# In nats a row, and over all rows. A network that gains less has learned only its own noise.
LEAST_GAIN = 0.005
CHANCE_GAIN = 25.0
LOG_SCALE_LIMIT = 2.0  # So that a network cannot stray far from the regression's deviation.


class LatentScm(nn.Module):
    """Each mechanism is a regression on the parents, and a network for what that misses."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.parents = nn.Buffer(torch.zeros(variables, variables, dtype=torch.bool))
        self.weights = nn.Buffer(torch.zeros(variables, variables))
        self.mean = nn.Buffer(torch.zeros(variables))
        self.spread = nn.Buffer(torch.ones(variables))
        self.residual = nn.Buffer(torch.ones(variables))
        with seeded(0):
            self.nets = StackedMlp(variables, [variables, HIDDEN, HIDDEN, 2], "silu")

    def describe(self, z: Tensor, graph: Adjacency) -> None:
        """The graph and the variables' scales. Of a series, it holds only those and the slopes."""
        self.parents.copy_(torch.from_numpy(graph))
        self.mean.copy_(z.mean(dim=0))
        self.spread.copy_(z.std(dim=0).clamp(min=1e-12))

    def fit(self, z: Tensor, graph: Adjacency) -> None:
        self.describe(z, graph)
        centred = z - self.mean
        for j, parents in enumerate(self.parents.T):
            self.weights[parents, j] = centred[:, parents].pinverse() @ centred[:, j]
        self.residual.copy_((centred - centred @ self.weights).std(dim=0).clamp(min=1e-12))
        linear = self(z).log_density(z).mean(dim=0)
        optimizer = FlatAdam(self.parameters())
        generator = torch.Generator().manual_seed(0)
        with torch.enable_grad():
            for step in range(STEPS):
                batch = z[torch.randint(len(z), (BATCH,), generator=generator)]
                rate = cosine_rate(RATE, step, STEPS)
                optimizer.minimise(-self(batch).log_density(batch).mean(), rate, max_norm=1.0)
        gains = self(z).log_density(z).mean(dim=0) - linear
        for last_layer in (self.nets.weights[-1], self.nets.biases[-1]):
            last_layer[gains < LEAST_GAIN + CHANCE_GAIN / len(z)] = 0

    def forward(self, z: Tensor) -> Gaussian:
        """Each variable's distribution given its parents' columns of z."""
        centred = z - self.mean
        inputs = centred / self.spread * self.parents.T[:, None]
        shift, log_scale = self.nets(inputs).permute(2, 1, 0)
        scale = self.residual * log_scale.clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT).exp()
        return Gaussian(self.mean + centred @ self.weights + self.residual * shift, scale)

    def abduct(self, z: Tensor) -> Tensor:
        shift, scale = self(z)
        return (z - shift) / scale

    def solve(self, noise: Tensor, held: Mapping[int, Tensor]) -> Tensor:
        """A variable is free in the rows in which it is held at NaN."""
        z = torch.zeros_like(noise)
        for generation in nx.topological_generations(nx.DiGraph(self.parents.numpy())):
            shift, scale = self(z)
            for j in generation:
                free = shift[:, j] + scale[:, j] * noise[:, j]
                z[:, j] = held.get(j, free).where(~held.get(j, free).isnan(), free)
        return z


@torch.no_grad()
def fit_scm(model: Method, x: Tensor, graph: Adjacency) -> LatentScm:
    """To the model's variables of features x, on which nothing has intervened."""
    scm = LatentScm(len(graph))
    scm.fit(model.represent(x)[..., 0], graph)
    return scm.requires_grad_(False)


Interventions = Mapping[str | int, Any]


def held_values(
    do: Interventions, names: Sequence[str], kind: type = np.float32
) -> dict[int, Tensor]:
    """By column."""
    if not isinstance(do, Mapping):
        raise InputError(f"An intervention is a mapping such as {{'z0': 1.5}}, not {do!r}.")
    held = {}
    for key, value in do.items():
        if key not in [*names, *range(len(names))]:
            raise InputError(f"There is no variable {key!r}; they are {', '.join(names)}.")
        column = names.index(key) if isinstance(key, str) else int(key)
        held[column] = checked_rows(f"The value of {key}", np.atleast_1d(value), (), kind)
    return held


def check_lengths(held: Mapping[int, Tensor], names: Sequence[str], samples: int) -> None:
    for column, values in held.items():
        if len(values) not in (1, samples):
            raise InputError(f"{names[column]} has {len(values)} values for {samples} samples.")


def fresh_noise(count: int, variables: int, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(whole("seed", seed, 0))
    return torch.randn(whole("count", count, 1), variables, generator=generator)


def whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def checked_rows(name: str, values: Any, shape: tuple[int, ...], kind: type = np.float32) -> Tensor:
    try:
        array: Any = np.array(values, dtype=kind)
    except (ValueError, TypeError):
        raise InputError(f"{name} must hold numbers.") from None
    if array.shape[1:] != shape or not math.prod(array.shape[:1] or (0,)):
        wanted = ", ".join(map(str, ("samples", *shape)))
        raise InputError(f"{name} must have the shape ({wanted}), not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite.")
    return torch.from_numpy(array)
