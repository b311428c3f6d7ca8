"""A method as a plug-in: an encoder whose codes change little, and sparsely, within a pair."""

import torch
from torch import Tensor, nn

from wscrl.plugins import Phase, Sizes, TrainedMethod, TrainedSpec


class Settings(TrainedSpec):
    """`steps`, `batch_size` and `learning_rate` come from each experiment's `training`."""

    width: int = 32


class SlowFeatures(TrainedMethod):
    name = "slow-features"
    settings = Settings
    finder = "paired"

    def __init__(self, spec: Settings, sizes: Sizes) -> None:
        super().__init__()
        self.phases = (Phase(number=1, start=0, stop=spec.steps, restarts=True),)
        self.encoder = nn.Sequential(
            nn.Linear(sizes.features, spec.width), nn.SiLU(), nn.Linear(spec.width, sizes.variables)
        )

    def represent(self, x: Tensor) -> Tensor:
        return self.encoder(x)[..., None]

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        largest, variable = (self.encoder(x_after) - self.encoder(x)).abs().max(dim=1)
        return torch.where(largest > 0.05, variable + 1, 0)

    def loss(
        self, x: Tensor, x_after: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        return {"total": self.validation_loss(x, x_after, generator)}

    def validation_loss(self, x: Tensor, x_after: Tensor, generator: torch.Generator) -> Tensor:
        z, z_after = self.encoder(x), self.encoder(x_after)
        identity = torch.eye(z.shape[1], device=z.device)
        return (z_after - z).abs().sum(dim=1).mean() + (z.T.cov() - identity).square().sum()
