"""A dataset as a plug-in: sun → warmth → growth ← sun, seen through six saturating sensors."""

import numpy as np

from wscrl.plugins import LatentCausalModel


class Greenhouse(LatentCausalModel):
    name = "greenhouse"
    variables = 3
    variable_names = ("sun", "warmth", "growth")
    adjacency = np.array([[0, 1, 1], [0, 0, 1], [0, 0, 0]], dtype=bool)

    def __init__(self, spec: object, rng: np.random.Generator) -> None:
        self.sensors = rng.normal(0, 0.4, (3, 6))

    def mechanism(self, variable: int, noise: np.ndarray, z: np.ndarray) -> np.ndarray:
        sun, warmth, _ = z.T
        return [noise, 0.8 * sun + 0.6 * noise, np.tanh(sun) + 0.7 * warmth + 0.6 * noise][variable]

    def observe(self, z: np.ndarray) -> np.ndarray:
        return np.tanh(z @ self.sensors)
