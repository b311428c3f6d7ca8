"""CausalCircuit's causal model (D.4): an arm presses buttons that feed three lights."""

import numpy as np
from scipy.special import betaincinv, ndtr

from wscrl.arrays import Floats
from wscrl.config.datasets import CircuitDataSpec
from wscrl.data.datasets.board import pressed
from wscrl.data.datasets.scm import LatentCausalModel

RED, GREEN, BLUE, ARM = range(4)
CONCENTRATION = 5.0


class CircuitModel(LatentCausalModel):
    """Noise is shared within a pair through the inverse Beta distribution function."""

    def __init__(self, spec: CircuitDataSpec, rng: np.random.Generator) -> None:
        self.adjacency = np.zeros((4, 4), dtype=bool)
        self.adjacency[ARM, [RED, GREEN, BLUE]] = self.adjacency[[GREEN, BLUE], RED] = True

    @property
    def variable_names(self) -> list[str]:
        return ["red light", "green light", "blue light", "arm"]

    def mechanism(self, variable: int, noise: Floats, z: Floats) -> Floats:
        if variable == ARM:
            return ndtr(noise)
        drive = pressed(z[:, ARM])[:, variable]
        if variable == RED:
            drive = np.clip(z[:, GREEN] + z[:, BLUE] + drive, 0, 1)
        mean = 0.2 + 0.6 * drive
        return betaincinv(CONCENTRATION * mean, CONCENTRATION * (1 - mean), ndtr(noise))

    def new_values(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.random(count)

    def observe(self, z: Floats) -> Floats:
        """The scene's controls."""
        return z[:, [ARM, RED, GREEN, BLUE]]
