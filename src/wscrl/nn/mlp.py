"""Fully connected networks: single ones, and stacks that run in one product."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from wscrl.config.methods import Activation, Initialisation

ACTIVATIONS: dict[Activation, type[nn.Module]] = {"relu": nn.ReLU, "silu": nn.SiLU}


def mlp(
    widths: Sequence[int], activation: Activation, initialisation: Initialisation = "he"
) -> nn.Sequential:
    """Linear layers between the given widths, the last without an activation."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layer = nn.Linear(inputs, outputs)
        if initialisation == "he":  # From torch's smaller default, deep layers start nearly linear.
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
        layers += [layer, ACTIVATIONS[activation]()]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


def zero_mlp(widths: Sequence[int]) -> nn.Sequential:
    """A smooth network whose output starts at zero, to add to a path that is already good."""
    net = mlp(widths, "silu")
    for parameter in net[-1].parameters():
        nn.init.zeros_(parameter)
    return net


class StackedMlp(nn.Module):
    """Independent networks of one shape, each layer one batched matrix product.

    All of them start with an output of zero.
    """

    def __init__(
        self,
        count: int,
        widths: Sequence[int],
        activation: Activation,
        initialisation: Initialisation = "torch",
    ) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[activation]()
        self.weights = nn.ParameterList()
        self.biases = nn.ParameterList()
        for layer, (inputs, outputs) in enumerate(pairwise(widths), start=2):
            bound = 0.0 if layer == len(widths) else inputs**-0.5
            wide = bound * (6**0.5 if initialisation == "he" else 1)
            self.weights.append(torch.empty(count, inputs, outputs).uniform_(-wide, wide))
            self.biases.append(torch.empty(count, 1, outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor, members: slice | None = None) -> Tensor:
        """Map (count, batch, in) to (count, batch, out), optionally for some members only."""
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if members is not None:
                weight, bias = weight[members], bias[members]
            inputs = torch.baddbmm(bias, self.activation(inputs) if layer else inputs, weight)
        return inputs


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside it, the CPU's global generator starts from the seed. Afterwards it is as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
