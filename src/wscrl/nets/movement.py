"""How far each coordinate moves under each target."""

import torch
from torch import Tensor, nn

from wscrl.nets.curves import PACE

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

    def misfit(self, squares: Tensor, belief: Tensor) -> Tensor:
        """The Gaussian loss of squared changes (batch, n) under beliefs (batch, targets)."""
        log_sizes = self.log_sizes()
        per_pair = belief @ log_sizes + belief @ (-2 * log_sizes).exp() * squares / 2
        return per_pair.sum(dim=1).mean()
