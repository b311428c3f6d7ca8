"""The dimensionality reduction of D.4: a β-VAE, on pixels or on their principal components."""

from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn

from wscrl.config.scenes import Reduction
from wscrl.data.kinds import Images, sample_of
from wscrl.methods.base import Sizes, build_method
from wscrl.methods.beta_vae import BetaVae
from wscrl.nn.whitening import Pca

LANDMARKS = 400
RIDGE = 1e-3


class Detail(nn.Module):
    """A kernel regression. It sharpens pictures and has no part in any score."""

    def __init__(self, components: int, features: int) -> None:
        super().__init__()
        self.landmarks = nn.Buffer(torch.zeros(LANDMARKS, components))
        self.weights = nn.Buffer(torch.zeros(LANDMARKS, features))

    def fit(self, codes: Tensor, residuals: Tensor) -> None:
        self.landmarks.copy_(codes[torch.arange(LANDMARKS) % len(codes)])
        kernel = self._kernel(codes).double()
        gram = kernel.T @ kernel + RIDGE * torch.eye(LANDMARKS, device=codes.device)
        self.weights.copy_(torch.linalg.solve(gram, kernel.T).float() @ residuals)

    def forward(self, codes: Tensor) -> Tensor:
        return self._kernel(codes) @ self.weights

    def _kernel(self, codes: Tensor) -> Tensor:
        return (-torch.cdist(codes, self.landmarks).square() / codes.shape[1]).exp()


class Reducer(nn.Module):
    """Either of its two stages may be absent."""

    def __init__(self, spec: Reduction, resolution: int, variables: int) -> None:
        super().__init__()
        self.spec = spec
        features = 3 * resolution**2
        self.pca = Pca(features, spec.components) if spec.components else None
        self.detail = Detail(spec.components, features) if spec.components else None
        self.vae = None
        if spec.method == "vae":
            on_pixels = None if spec.components else resolution
            spare = spec.latents - variables
            sizes = Sizes(spec.components or features, variables, on_pixels, spare)
            self.vae = cast(BetaVae, build_method("beta-vae", spec.vae, sizes, seed=0))
            # D.4 anneals once; the restarts belong to ILCM's phases.
            self.vae.phases = tuple(
                replace(phase, restarts=phase.number == 1) for phase in self.vae.phases
            )

    def fit_components(self, images: Images) -> None:
        if self.pca and self.detail:
            x = sample_of(images)
            self.pca.fit(x, self.spec.whitening)
            codes = self.pca.encode(x)
            self.detail.fit(codes, x - self.pca.decode(codes))

    def encode(self, x: Tensor) -> Tensor:
        x = self.pca.encode(x) if self.pca else x
        return self.vae.encode(x) if self.vae else x

    def decode(self, codes: Tensor) -> Tensor:
        x = self.vae.decode(codes) if self.vae else codes
        return self.pca.decode(x) + self.detail(x) if self.pca and self.detail else x
