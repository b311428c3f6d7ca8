"""What the methods for unpaired environments share."""

from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from wscrl.config.base import DataKind
from wscrl.data.kinds import Data
from wscrl.methods.base import EnvironmentSizes, Method
from wscrl.nn.random_features import DECODER_FEATURES, DECODER_ROWS, RandomFeatures, as_array


class Unpaired(Method):
    """Its decoder is regressed afterwards, for pictures and counterfactuals."""

    kinds: ClassVar[tuple[DataKind, ...]] = ("environments",)

    def __init__(self, sizes: EnvironmentSizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.decoder = RandomFeatures(sizes.variables, DECODER_FEATURES, sizes.features)

    @torch.no_grad()
    def conclude(self, data: Data, generator: torch.Generator) -> None:
        x = cast(Tensor, data.x)[:DECODER_ROWS]
        if (z := self.represent(x)[..., 0]).isfinite().all():
            self.decoder.regress(z, as_array(x), np.random.default_rng(0))

    def observe(self, z: Tensor) -> Tensor:
        return self.decoder(z)


class Projection(nn.Module):
    """An affine map in float64, since a deep system's scales outgrow float32."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(inputs, dtype=torch.float64))
        self.matrix = nn.Buffer(torch.eye(inputs, outputs, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) @ self.matrix).float()

    def onto_components(self, x: Tensor, whitening: float, count: int) -> None:
        """`whitening` runs from 0 to 1. The first `count` components get a mean variance of 1."""
        variances, axes = (part.flip(-1) for part in torch.linalg.eigh(x.double().T.cov()))
        variances = variances.clamp(min=1e-9 * float(variances[0]))
        size = self.matrix.shape[1]
        scales = variances ** (-whitening / 2)
        self.mean.copy_(x.mean(dim=0))
        self.matrix.copy_((axes * scales)[:, :size] / (variances * scales**2)[:count].mean().sqrt())


class BalancedSampler:
    """Draws as many rows from each environment, however large it is."""

    def __init__(self, data: Data) -> None:
        environment = cast(Tensor, data[1])
        self.x = cast(Tensor, data.x)[environment.argsort(stable=True)]
        self.counts = environment.bincount()[:, None]
        self.starts = self.counts.cumsum(dim=0) - self.counts

    def draw(self, each: int, generator: torch.Generator) -> Tensor:
        """Shape (environments, each, features)."""
        shares = torch.rand(len(self.counts), each, generator=generator, device=self.x.device)
        return self.x[self.starts + (shares * self.counts).long().minimum(self.counts - 1)]
