"""How far each coordinate moves under each target, and under none."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.nets.curves import PACE

START_RATIO = 1.5
LOG_SIZE_RANGE = (-7.0, 4.0)
SHORT_SHARE = 0.2
# If this share of the pairs is identical, there is no observation noise.
IDENTICAL_SHARE = 0.002
MEDIAN_SIZE = 0.6745  # Of a standard Gaussian.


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

    def misfit(self, squares: Tensor, belief: Tensor) -> Tensor:
        """The Gaussian loss of squared changes (batch, n) under beliefs (batch, targets)."""
        log_sizes = self.log_sizes()
        per_pair = belief @ log_sizes + belief @ (-2 * log_sizes).exp() * squares / 2
        return per_pair.sum(dim=1).mean()


class Jitter(nn.Module):
    """How far coordinates move by observation noise alone."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.deviations = nn.Buffer(torch.zeros(variables))

    def measure(self, change: Tensor, likeliest: Tensor, least: float) -> None:
        """Off the target, among the shortest changes."""
        on_target = functional.one_hot(likeliest, len(self.deviations)) > 0
        scales = change.square().mean(dim=0).sqrt().clamp(min=1e-30)
        lengths = (change / scales).abs().amax(dim=1)
        short = lengths.argsort()[: math.ceil(SHORT_SHARE * len(change))]
        typical = change.abs().masked_fill(on_target, math.nan)[short].nanmedian(dim=0).values
        noisy = (lengths == 0).float().mean() < IDENTICAL_SHARE
        self.deviations.copy_((noisy * typical.nan_to_num() / MEDIAN_SIZE).clamp(min=least))

    def explains(self, change: Tensor) -> Tensor:
        """Whether noise alone explains each change."""
        bound = math.sqrt(2 * math.log(30 * len(self.deviations))) * self.deviations
        return (change.abs() <= bound).all(dim=1)
