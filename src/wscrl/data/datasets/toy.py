"""The 2D toy dataset (D.2): z1 → z2 behind a random coupling flow."""

from functools import partial

import numpy as np
import torch
from zuko.flows import GeneralCouplingTransform
from zuko.transforms import MonotonicAffineTransform

from wscrl.arrays import Floats
from wscrl.config.datasets import ToySpec
from wscrl.data.datasets.scm import LatentCausalModel

COUPLING_LAYERS = 5
CONDITIONER_WIDTH = 32
# Unbounded scales compound over the layers and throw some points out to 1e5.
MAX_LAYER_SCALE = 2.0


class ToyModel(LatentCausalModel):
    """z1 ~ N(0, 1) and z2 ~ N(0.3 z1² + 0.6 z1, 0.8²)."""

    def __init__(self, spec: ToySpec, rng: np.random.Generator) -> None:
        self.adjacency = np.array([[False, True], [False, False]])
        self.layers = [
            (random_coupling(rng), rng.permutation(2).tolist()) for _ in range(COUPLING_LAYERS)
        ]

    def mechanism(self, variable: int, noise: Floats, z: Floats) -> Floats:
        if variable == 0:
            return noise
        return 0.3 * z[:, 0] ** 2 + 0.6 * z[:, 0] + 0.8 * noise

    def observe(self, z: Floats) -> Floats:
        x = torch.from_numpy(z)
        for coupling, permutation in self.layers:
            x = coupling()(x)[:, permutation]
        return x.numpy()


def random_coupling(rng: np.random.Generator) -> GeneralCouplingTransform:
    """Scales and shifts one coordinate by a smooth random function of the other."""
    coupling = GeneralCouplingTransform(
        features=2,
        univariate=partial(MonotonicAffineTransform, slope=1 / MAX_LAYER_SCALE),
        hidden_features=[CONDITIONER_WIDTH],
        activation=torch.nn.Tanh,
    )
    coupling.double().requires_grad_(False)
    for parameter in coupling.parameters():
        # Variance-preserving weights; torch's default would leave the flow nearly affine.
        std = parameter.shape[1] ** -0.5 if parameter.ndim == 2 else 1.0
        parameter.copy_(torch.from_numpy(rng.normal(0, std, parameter.shape)))
    return coupling
