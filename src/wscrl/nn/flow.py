"""An invertible network whose log-determinant is known."""

import torch
from torch import Tensor, nn

from wscrl.nn.mlp import zero_mlp

# The squared width of a hinge's corner, which keeps its slope smooth.
ROUNDNESS = 0.5


class Flow(nn.Module):
    """Each layer is a linear map, a soft hinge in each coordinate, and an affine coupling.

    It starts as a rotation.
    """

    def __init__(self, size: int, layers: int, width: int) -> None:
        super().__init__()
        self.split = size // 2
        rotations = [torch.linalg.qr(torch.randn(size, size)).Q for _ in range(layers - 1)]
        self.turns = nn.Parameter(torch.stack([torch.eye(size), *rotations]))
        self.hinges = nn.Parameter(torch.zeros(layers, 2, size))
        widths = [self.split, width, 2 * (size - self.split)]
        self.couplings = nn.ModuleList(zero_mlp(widths) for _ in range(layers))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs of (batch, size) inputs, and the batch's mean log-determinant."""
        total = torch.linalg.slogdet(self.turns)[1].sum()
        for turn, hinge, coupling in zip(self.turns, self.hinges, self.couplings, strict=True):
            strength, corner = hinge
            x = x @ turn
            strength = strength.tanh()
            distance = ((x - corner).square() + ROUNDNESS).sqrt()
            slopes = 1 + strength * (x - corner) / distance
            x = x + strength * distance
            shift, growth = coupling(x[:, : self.split]).chunk(2, dim=1)
            growth = growth.tanh()
            x = torch.cat([x[:, : self.split], x[:, self.split :] * growth.exp() + shift], dim=1)
            total = total + (slopes.log().sum() + growth.sum()) / len(x)
        return x, total
