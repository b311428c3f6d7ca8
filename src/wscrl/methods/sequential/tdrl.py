"""TDRL (Yao et al., 2022) with fixed dynamics: a VAE whose prior maps each latent to its noise.

It ignores the actions. As in the authors' code, the decoder starts with a leaky unit.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import TdrlSpec
from wscrl.methods.base import SeriesSizes
from wscrl.methods.sequential.base import SeriesNetwork
from wscrl.nn.gaussian import GaussianMlp, standard_log_density

LEAK = 0.2
START_STD = 0.1
PRIOR_LAYERS = 3


class Tdrl(SeriesNetwork):
    def __init__(self, spec: TdrlSpec, sizes: SeriesSizes) -> None:
        super().__init__(spec, sizes)
        self.spec = spec
        n = sizes.variables
        leading = torch.eye(sizes.features, n)
        widths = [sizes.features, *spec.hidden, n]
        self.encoder = GaussianMlp(widths, "relu", std=START_STD, learn_std=True, skip=leading)
        self.decoder = GaussianMlp(widths[::-1], "relu", std=1, learn_std=False, skip=leading.T)
        self.to_noise = NoiseMaps(n, sizes.lags * n, spec.width)

    def represent(self, x: Tensor) -> Tensor:
        return self.encoder(self.components(x)).mean[..., None]

    def loss(
        self, x: Tensor, context: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        window, _ = self.window(x, context)
        posterior = self.encoder(window)
        codes = posterior.sample(generator)
        log_q = posterior.log_density(codes)
        noise, slope = self.to_noise(codes[:, 0], codes[:, 1:].flatten(1))
        transition = log_q[:, 0] - standard_log_density(noise) - (slope.abs() + 1e-6).log()
        earlier = log_q[:, 1:] - standard_log_density(codes[:, 1:])
        decoded = self.decoder(functional.leaky_relu(codes, LEAK)).mean
        terms = {
            "reconstruction": (decoded - window).square().sum() / len(x),
            "earlier": self.spec.beta * earlier.sum() / len(x),
            "transition": self.spec.gamma * transition.sum() / len(x),
        }
        return {"total": torch.stack([*terms.values()]).sum(), **terms}


class NoiseMaps(nn.Module):
    """For each latent, a leaky network from its value and the past to its noise.

    It starts as the identity. The slope is carried forwards beside the value, which costs one more
    pass where differentiating the batch would cost one for each row.
    """

    def __init__(self, latents: int, past: int, width: int) -> None:
        super().__init__()
        widths = [1 + past, *[width] * PRIOR_LAYERS, 1]
        self.weights = nn.ParameterList(
            torch.randn(latents, inputs, outputs) * (outputs > 1) * (2 / inputs) ** 0.5
            for inputs, outputs in pairwise(widths)
        )
        self.biases = nn.ParameterList(torch.zeros(latents, 1, each) for each in widths[1:])

    def forward(self, z: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """The noises and their slopes in z, both (batch, latents)."""
        inputs = torch.cat([z.T[..., None], past.expand(z.shape[1], -1, -1)], dim=2)
        value = torch.baddbmm(self.biases[0], inputs, self.weights[0])
        slope = self.weights[0][:, :1]
        for weight, bias in [*zip(self.weights, self.biases, strict=True)][1:]:
            gains = torch.where(value > 0, 1.0, LEAK)
            value, slope = torch.baddbmm(bias, gains * value, weight), (gains * slope) @ weight
        return z + value[..., 0].T, 1 + slope[..., 0].T
