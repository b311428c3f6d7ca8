"""What the networks for time series share."""

from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from wscrl.config.base import DataKind
from wscrl.config.methods import TrainedSpec
from wscrl.data.kinds import Data, Observations
from wscrl.methods.base import Phase, SeriesSizes, TrainedMethod
from wscrl.methods.unpaired.base import Projection
from wscrl.nn.random_features import DECODER_FEATURES, DECODER_ROWS, RandomFeatures, as_array


class SeriesNetwork(TrainedMethod):
    """It reads principal components. Its decoder is regressed afterwards, for pictures.

    Attributes:
        whitening: Of those components, from 0 to 1.
    """

    kinds: ClassVar[tuple[DataKind, ...]] = ("series",)
    whitening: ClassVar[float] = 0.0

    def __init__(self, spec: TrainedSpec, sizes: SeriesSizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.components = Projection(sizes.features, sizes.features)
        self.picturing = RandomFeatures(sizes.variables, DECODER_FEATURES, sizes.features)
        self.phases = (Phase(1, 0, spec.steps, restarts=True),)

    def prepare(self, x: Observations) -> None:
        is_read = torch.ones(self.sizes.features)
        is_read[[*self.sizes.stale]] = 0
        self.components.onto_components(
            cast(Tensor, x) * is_read, self.whitening, self.sizes.variables
        )
        self.components.matrix.mul_(is_read[:, None])

    def window(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The components (batch, 1 + lags, features) with the row itself first, and the actions."""
        past, action = self.sizes.split(context)
        return self.components(torch.cat([x[:, None], past], dim=1)), action

    @torch.no_grad()
    def conclude(self, series: Data, generator: torch.Generator) -> None:
        x = cast(Tensor, series.x)[:: -(-len(series.x) // DECODER_ROWS)]
        if (z := self.represent(x)[..., 0]).isfinite().all():
            self.picturing.regress(z, as_array(x), np.random.default_rng(0))

    def observe(self, z: Tensor) -> Tensor:
        return self.picturing(z)

    def validation_loss(self, x: Tensor, context: Tensor, generator: torch.Generator) -> Tensor:
        return self.loss(x, context, self.phases[-1].stop, generator)["total"]


class Waves(nn.Module):
    """Actions beside sines and cosines of them, with which a small network finds sharp borders."""

    def __init__(self, actions: int) -> None:
        super().__init__()
        self.frequencies = nn.Buffer(torch.tensor([1.0, 2.0, 4.0]), persistent=False)
        self.width = max(1, actions * (1 + 2 * len(self.frequencies)))

    def forward(self, action: Tensor) -> Tensor:
        if not action.shape[1]:
            return action.new_zeros(len(action), 1)
        angles = (action[..., None] * self.frequencies).flatten(1)
        return torch.cat([action, angles.sin(), angles.cos()], dim=1)
