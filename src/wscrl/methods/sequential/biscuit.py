"""BISCUIT (Lippe et al., 2023): a VAE whose prior reads the past and one binary gate per latent.

It has one latent for each variable where the paper has two, no flow after its encoder, and reads
features, so that images come as principal components.
"""

import torch
from torch import Tensor

from wscrl.config.methods import BiscuitSpec
from wscrl.methods.base import SeriesSizes
from wscrl.methods.sequential.base import SeriesNetwork, Waves
from wscrl.nn.gaussian import Gaussian, GaussianMlp
from wscrl.nn.mlp import StackedMlp

SHARPNESS = (1.0, 5.0)  # Of the gates' tanh, at the start and at the end.
GATE_PENALTY = 5e-4  # Pulls the gates' logits towards -1, which stands for no interaction.
START_STD = 0.1


class Biscuit(SeriesNetwork):
    def __init__(self, spec: BiscuitSpec, sizes: SeriesSizes) -> None:
        super().__init__(spec, sizes)
        self.steps = spec.steps
        n = sizes.variables
        leading = torch.eye(sizes.features, n)
        widths = [sizes.features, *spec.hidden, n]
        self.encoder = GaussianMlp(widths, "silu", std=START_STD, learn_std=True, skip=leading)
        self.decoder = GaussianMlp(
            widths[::-1], "silu", std=spec.decoder_std, learn_std=False, skip=leading.T
        )
        self.waves = Waves(sizes.actions)
        self.gates = StackedMlp(n, [self.waves.width, spec.width, spec.width, 1], "silu", "he")
        self.priors = StackedMlp(n, [sizes.lags * n + 1, spec.width, spec.width, 2], "silu", "he")

    def represent(self, x: Tensor) -> Tensor:
        return self.encoder(self.components(x)).mean[..., None]

    def loss(
        self, x: Tensor, context: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        window, action = self.window(x, context)
        n = self.sizes.variables
        means, stds = self.encoder(window)
        posterior = Gaussian(means[:, 0], stds[:, 0])
        z = posterior.sample(generator)
        logits = self.gates(self.waves(action).expand(n, -1, -1))
        sharpness = SHARPNESS[0] + (SHARPNESS[1] - SHARPNESS[0]) * step / self.steps
        past = means[:, 1:].flatten(1).expand(n, -1, -1)
        mean, log_std = self.priors(torch.cat([past, (sharpness * logits).tanh()], 2)).permute(
            2, 1, 0
        )
        divergence = posterior.log_density(z) - Gaussian(mean, log_std.exp()).log_density(z)
        terms = {
            "reconstruction": -self.decoder(z).log_density(window[:, 0]).sum(dim=1).mean(),
            "divergence": divergence.sum(dim=1).mean(),
            "gates": GATE_PENALTY * (logits + 1).clamp(min=0).square().sum(dim=0).mean(),
        }
        return {"total": torch.stack([*terms.values()]).sum(), **terms}
