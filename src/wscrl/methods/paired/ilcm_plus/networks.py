"""Which way a pair moves under each target, as a function of where the pair lies.

Given the target, a pair has one degree of freedom: the new value. So its change follows a curve,
whose direction a network can learn, and the curve that fits best names the target.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.nn.mlp import zero_mlp

# A narrower stream could not lift a folded manifold off itself.
MIN_STREAM = 16


class Blocks(nn.Module):
    """Maps (..., features) to the same shape."""

    def __init__(self, features: int, width: int, count: int) -> None:
        super().__init__()
        self.padding = max(0, MIN_STREAM - features)
        stream = features + self.padding
        self.blocks = nn.ModuleList(zero_mlp([stream, width, stream]) for _ in range(count))

    def forward(self, inputs: Tensor) -> Tensor:
        stream = functional.pad(inputs.flatten(0, -2), (0, self.padding))
        for block in self.blocks:
            stream = stream + block(stream)
        return stream[:, : inputs.shape[-1]].reshape(inputs.shape)


# Deviations must travel several nats while the networks beside them take small steps.
PACE = 10.0
START_LOG_DEVIATION = -1.5
# Of a change's squared length: what a curve may miss without much blame.
SLACK = 0.01


class Directions(nn.Module):
    """From (batch, features) to one vector per target, (batch, targets, features)."""

    def __init__(self, features: int, targets: int, width: int) -> None:
        super().__init__()
        self.net = zero_mlp([features, width, width, targets * features])
        self.lines = nn.Buffer(torch.eye(targets, features))

    def forward(self, points: Tensor) -> Tensor:
        return self.net(points).view(-1, *self.lines.shape) + self.lines


class ObservedCurves(nn.Module):
    """Among the observations. One noise serves all targets, so none can die at the start."""

    def __init__(self, features: int, targets: int, width: int) -> None:
        super().__init__()
        self.directions = Directions(features, targets, width)
        self.metric = nn.Buffer(torch.eye(features))

    def start_from(self, lines: Tensor, changes: Tensor) -> None:
        variances, axes = torch.linalg.eigh(changes.T.cov())
        self.metric.copy_(axes * variances.clamp(min=1e-3 * variances[-1] + 1e-30).rsqrt())
        self.directions.lines.copy_(functional.normalize(lines @ self.metric, dim=1))

    def forward(self, pair: Tensor) -> Tensor:
        """Log densities (batch, targets) of the changes' directions, up to a constant."""
        unit = functional.normalize((pair[1] - pair[0]) @ self.metric, dim=1)
        along = self.directions(pair.mean(dim=0))
        explained = (along * unit[:, None]).sum(dim=2).square() / along.square().sum(dim=2)
        return -unit.shape[1] * (1 + SLACK - explained).log()


class LatentCurves(nn.Module):
    """Among the coordinates, with a noise for each target and coordinate.

    The density is the angular Gaussian whose covariance is that noise plus the curve's direction.
    """

    def __init__(self, variables: int, width: int) -> None:
        super().__init__()
        self.directions = Directions(variables, variables, width)
        self.noise = nn.Parameter(torch.full((variables, variables), START_LOG_DEVIATION / PACE))

    def forward(self, pair: Tensor) -> Tensor:
        """Log densities (batch, targets) of the changes' directions, up to a constant."""
        unit = functional.normalize(pair[1] - pair[0], dim=1)
        log_deviations = (PACE * self.noise).clamp(min=-6)
        precision = (-2 * log_deviations).exp()
        along = self.directions(pair.mean(dim=0))
        weighted = along * precision
        stretch = 1 + (weighted * along).sum(dim=2)
        explained = (weighted * unit[:, None]).sum(dim=2).square() / stretch
        distance = (unit.square() @ precision.T - explained).clamp(min=1e-6)
        return -log_deviations.sum(dim=1) - (stretch.log() + len(precision) * distance.log()) / 2


START_RATIO = 1.5
LOG_SIZE_RANGE = (-7.0, 4.0)


class Movement(nn.Module):
    """A running estimate of the sizes, since a batch holds too few pairs of each target."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.table = nn.Parameter(START_RATIO * (torch.eye(variables) - 1) / PACE)
        # Shared by all targets, so that one with few pairs keeps up as the others sharpen.
        self.level = nn.Parameter(torch.zeros(variables))

    def log_sizes(self) -> Tensor:
        """Shape (targets, coordinates)."""
        return (PACE * (self.table + self.level)).clamp(*LOG_SIZE_RANGE)

    def misfit(self, squares: Tensor, posterior: Tensor) -> Tensor:
        """The Gaussian loss of squared changes (batch, n) under posteriors (batch, targets)."""
        log_sizes = self.log_sizes()
        per_pair = posterior @ log_sizes + posterior @ (-2 * log_sizes).exp() * squares / 2
        return per_pair.sum(dim=1).mean()
