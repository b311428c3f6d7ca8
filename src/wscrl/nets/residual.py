"""Residual blocks that start as the identity."""

from torch import Tensor, nn
from torch.nn import functional

from wscrl.nets.mlp import mlp

# A narrower stream could not lift a curled manifold off itself.
MIN_STREAM = 16


class Blocks(nn.Module):
    """Maps (..., features) to the same shape."""

    def __init__(self, features: int, width: int, count: int) -> None:
        super().__init__()
        self.padding = max(0, MIN_STREAM - features)
        stream = features + self.padding
        self.blocks = nn.ModuleList(mlp([stream, width, stream], "silu") for _ in range(count))
        for block in self.blocks:
            for parameter in block[-1].parameters():  # type: ignore[index]
                nn.init.zeros_(parameter)

    def forward(self, inputs: Tensor) -> Tensor:
        stream = functional.pad(inputs.flatten(0, -2), (0, self.padding))
        for block in self.blocks:
            stream = stream + block(stream)
        return stream[:, : inputs.shape[-1]].reshape(inputs.shape)
