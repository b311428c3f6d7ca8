"""TDRL (Yao et al., 2022) with fixed dynamics: a VAE whose prior maps each latent to its noise.

It ignores the actions. The map is affine in the latent, so its slope is known where the paper
differentiates a network.
"""

import torch
from torch import Tensor

from wscrl.config.methods import TdrlSpec
from wscrl.methods.base import SeriesSizes
from wscrl.methods.sequential.base import SeriesNetwork
from wscrl.nn.gaussian import Gaussian, GaussianMlp, standard_log_density
from wscrl.nn.mlp import StackedMlp

START_STD = 0.1


class Tdrl(SeriesNetwork):
    def __init__(self, spec: TdrlSpec, sizes: SeriesSizes) -> None:
        super().__init__(spec, sizes)
        self.spec = spec
        n = sizes.variables
        leading = torch.eye(sizes.features, n)
        widths = [sizes.features, *spec.hidden, n]
        self.encoder = GaussianMlp(widths, "relu", std=START_STD, learn_std=True, skip=leading)
        self.decoder = GaussianMlp(widths[::-1], "relu", std=1, learn_std=False, skip=leading.T)
        self.priors = StackedMlp(n, [sizes.lags * n, spec.width, spec.width, 2], "relu", "he")

    def represent(self, x: Tensor) -> Tensor:
        return self.encoder(self.components(x)).mean[..., None]

    def loss(
        self, x: Tensor, context: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        window, _ = self.window(x, context)
        posterior = self.encoder(window)
        codes = posterior.sample(generator)
        log_q = posterior.log_density(codes)
        z, past = codes[:, 0], codes[:, 1:]
        mean, log_std = self.priors(past.flatten(1).expand(z.shape[1], -1, -1)).permute(2, 1, 0)
        transition = log_q[:, 0] - Gaussian(mean, log_std.exp()).log_density(z)
        earlier = log_q[:, 1:] - standard_log_density(past)
        terms = {
            "reconstruction": (self.decoder(codes).mean - window).square().sum() / len(x),
            "earlier": self.spec.beta * earlier.sum() / len(x),
            "transition": self.spec.gamma * transition.sum() / len(x),
        }
        return {"total": torch.stack([*terms.values()]).sum(), **terms}
