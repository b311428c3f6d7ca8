"""Diagonal Gaussians computed by networks."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import Activation, Initialisation
from wscrl.nn.mlp import mlp

MIN_STD = 1e-4
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Gaussian(NamedTuple):
    """Stands in for `torch.distributions.Normal`, whose checks stall a GPU."""

    mean: Tensor
    std: Tensor

    def sample(self, generator: torch.Generator) -> Tensor:
        """A reparameterised draw."""
        mean = self.mean
        noise = torch.randn(mean.shape, generator=generator, device=mean.device, dtype=mean.dtype)
        return torch.addcmul(mean, self.std, noise)

    def log_density(self, value: Tensor) -> Tensor:
        """Elementwise log density."""
        return standard_log_density((value - self.mean) / self.std) - self.std.log()


def standard_log_density(value: Tensor) -> Tensor:
    """Elementwise log density of N(0, 1)."""
    return torch.addcmul(value.new_full((), -HALF_LOG_TWO_PI), value, value, value=-0.5)


def side_by_side(networks: Sequence[nn.Module]) -> Callable[[Tensor], Gaussian]:
    """Gaussian networks of one shape in one pass. Inputs and outputs get an axis over them."""
    each = [dict(network.named_parameters()) for network in networks]
    stacked = {name: torch.stack([own[name] for own in each]) for name in each[0]}

    def one(parameters: dict[str, Tensor], inputs: Tensor) -> Gaussian:
        mean, std = torch.func.functional_call(networks[0], parameters, inputs)
        return Gaussian(mean, std.view((1,) * mean.ndim) if std.ndim == 0 else std)

    return lambda inputs: torch.vmap(one)(stacked, inputs)


class GaussianMlp(nn.Module):
    """A network from (..., inputs) to a Gaussian over (..., outputs).

    Args:
        widths: Of the input, the hidden layers and the output.
        activation: Between the layers.
        std: The deviation, or where it starts if `learn_std`.
        learn_std: Compute the deviation with the network too.
        skip: The starting matrix (inputs, outputs) of a linear path to the mean, if any.
        min_std: The floor of a learned deviation.
    """

    std: Tensor

    def __init__(
        self,
        widths: Sequence[int],
        activation: Activation,
        *,
        std: float,
        learn_std: bool,
        skip: Tensor | None,
        min_std: float = MIN_STD,
        initialisation: Initialisation = "he",
    ) -> None:
        super().__init__()
        *body, outputs = widths
        self.net = mlp([*body, 2 * outputs if learn_std else outputs], activation, initialisation)
        self.skip = None if skip is None else nn.Parameter(skip.clone().contiguous())
        self.learn_std = learn_std
        self.min_std = min_std
        self.std = nn.Buffer(torch.tensor(std), persistent=False)
        self.std_offset = std + math.log(-math.expm1(-std))  # Softplus maps this to `std`.
        # Start at the given deviation and, where there is one, on the linear path.
        for parameter in self.net[-1].parameters():
            nn.init.zeros_(parameter[outputs if skip is None else 0 :])

    def forward(self, inputs: Tensor) -> Gaussian:
        # Flattening once spares every layer its own reshaping, forwards and backwards.
        rows = inputs.flatten(0, -2)
        shape = (*inputs.shape[:-1], -1)
        mean = self.net(rows)
        std = self.std
        if self.learn_std:
            mean, raw_std = mean.chunk(2, dim=-1)
            std = (functional.softplus(raw_std + self.std_offset) + self.min_std).view(shape)
        if self.skip is not None:
            mean = torch.addmm(mean, rows, self.skip)
        return Gaussian(mean.view(shape), std)
