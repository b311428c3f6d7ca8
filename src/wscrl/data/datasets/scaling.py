"""Random linear SCMs behind a random rotation (D.5)."""

import numpy as np
from scipy.stats import special_ortho_group

from wscrl.arrays import Floats
from wscrl.config.datasets import ScalingSpec
from wscrl.data.datasets.scm import LatentCausalModel

EDGE_PROBABILITY = 0.5
WEIGHT_STD = 0.3


class ScalingModel(LatentCausalModel):
    """z_j = ε_j + Σ_i a_ij z_i, with a_ij from an even mixture of N(±1, 0.3²)."""

    def __init__(self, spec: ScalingSpec, rng: np.random.Generator) -> None:
        shape = (spec.variables, spec.variables)
        self.adjacency = np.triu(rng.random(shape) < EDGE_PROBABILITY, k=1)
        self.weights = self.adjacency * rng.normal(rng.choice([-1.0, 1.0], shape), WEIGHT_STD)
        self.rotation: Floats = special_ortho_group.rvs(spec.variables, random_state=rng)

    def mechanism(self, variable: int, noise: Floats, z: Floats) -> Floats:
        return noise + z @ self.weights[:, variable]

    def observe(self, z: Floats) -> Floats:
        return z @ self.rotation.T
