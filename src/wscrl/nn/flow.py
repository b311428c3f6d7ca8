"""An invertible network whose log-determinant is known."""

import torch
from torch import Tensor, nn

from wscrl.nn.mlp import mlp

CORNER = 0.5


class Flow(nn.Module):
    """Each layer is a linear map, a soft hinge in each coordinate, and an affine coupling.

    It starts as a rotation.
    """

    def __init__(self, size: int, layers: int, width: int) -> None:
        super().__init__()
        self.split = size // 2
        turns = [
            torch.eye(size),
            *(torch.linalg.qr(torch.randn(size, size)).Q for _ in range(layers - 1)),
        ]
        self.turns = nn.Parameter(torch.stack(turns))
        self.hinges = nn.Parameter(torch.zeros(layers, 2, size))
        self.couplings = nn.ModuleList(
            mlp([self.split, width, 2 * (size - self.split)], "silu") for _ in range(layers)
        )
        for coupling in self.couplings:
            for parameter in coupling[-1].parameters():  # type: ignore[index]
                nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs of (batch, size) inputs, and the batch's mean log-determinant."""
        total = torch.linalg.slogdet(self.turns)[1].sum()
        for turn, (bend, corner), coupling in zip(
            self.turns, self.hinges, self.couplings, strict=True
        ):
            x, bend = x @ turn, bend.tanh()
            distance = ((x - corner).square() + CORNER).sqrt()
            slopes, x = 1 + bend * (x - corner) / distance, x + bend * distance
            shift, growth = coupling(x[:, : self.split]).chunk(2, dim=1)
            growth = growth.tanh()
            x = torch.cat([x[:, : self.split], x[:, self.split :] * growth.exp() + shift], dim=1)
            total = total + (slopes.log().sum() + growth.sum()) / len(x)
        return x, total
