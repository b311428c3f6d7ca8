"""Random SCMs of up to 100 variables, in families that each close one of D.5's loopholes."""

import numpy as np
from scipy.stats import special_ortho_group

from wscrl.arrays import Adjacency, Floats
from wscrl.config.datasets import FAMILIES, FrontierSpec
from wscrl.data.datasets.scaling import EDGE_PROBABILITY, WEIGHT_STD
from wscrl.data.datasets.scm import LatentCausalModel

PARENTS_PER_NODE = 2
CALIBRATION_SAMPLES = 5000
SHAPES = (np.tanh, np.sin, lambda value: np.logaddexp(0, 2 * value), lambda v: np.exp(-(v**2)))
SCALE_RANGE = 0.25
DECODER_LAYERS = 3
COUPLING_WIDTH = 32


class FrontierModel(LatentCausalModel):
    """Variable j's parents act through s_j = Σ_i w_ij g_ij(z_i), with D.5's weights.

    In linear families g is the identity and z_j = s_j + ε_j. In the others g is a random curve of
    unit variance, and z_j = s_j + sin(s_j) / 2 + exp(tanh(s_j) / 4) ε_j, so parents interact.
    """

    def __init__(self, spec: FrontierSpec, rng: np.random.Generator) -> None:
        self.family = FAMILIES[spec.family]
        self.observation_noise = self.family.noise
        n = spec.variables
        self.adjacency = _random_dag(n, self.family.dense, rng)
        self.weights = self.adjacency * rng.normal(rng.choice([-1.0, 1.0], (n, n)), WEIGHT_STD)
        self.shapes = rng.integers(len(SHAPES), size=(n, n))
        self.offsets = rng.uniform(-0.5, 0.5, (n, n))
        self.curve_moments: dict[tuple[int, int], tuple[float, float]] = {}
        self.divisors, self.deviations = np.ones((2, n))
        z = rng.standard_normal((CALIBRATION_SAMPLES, n))
        for j in range(n):
            z[:, j] = self.mechanism(j, z[:, j], z)
            if self.family.standardised:
                self.divisors[j] = z[:, j].std()
                z[:, j] /= self.divisors[j]
            self.deviations[j] = z[:, j].std()
        self.rotation: Floats = special_ortho_group.rvs(n, random_state=rng)
        self.flow = (
            Flow(z / self.deviations, spec.features, self.family.decoder_nonlinearity, rng)
            if self.family.decoder_nonlinearity
            else None
        )

    def mechanism(self, variable: int, noise: Floats, z: Floats) -> Floats:
        if not self.family.nonlinear:
            return (noise + z @ self.weights[:, variable]) / self.divisors[variable]
        total = np.zeros(len(z))
        for parent in np.flatnonzero(self.adjacency[:, variable]).tolist():
            edge = parent, variable
            curve = SHAPES[self.shapes[edge]](
                1.5 * z[:, parent] / self.deviations[parent] + self.offsets[edge]
            )
            mean, std = self.curve_moments.setdefault(edge, (curve.mean(), curve.std()))
            total += self.weights[edge] * (curve - mean) / std
        return total + np.sin(total) / 2 + np.exp(SCALE_RANGE * np.tanh(total)) * noise

    def observe(self, z: Floats) -> Floats:
        return self.flow(z / self.deviations) if self.flow else z @ self.rotation.T


class Flow:
    """An injective map into more dimensions: rotations, additive couplings and leaky units.

    `nonlinearity` is each coupling's deviation, and how much of its slope a unit loses below zero.
    """

    def __init__(
        self,
        z: Floats,
        features: int,
        nonlinearity: float,
        rng: np.random.Generator,
        layers: int = DECODER_LAYERS,
    ) -> None:
        self.features = features
        self.nonlinearity = nonlinearity
        self.half = features // 2
        self.layers = [
            (
                special_ortho_group.rvs(features, random_state=rng),
                rng.normal(0, self.half**-0.5, (self.half, COUPLING_WIDTH)),
                rng.standard_normal(COUPLING_WIDTH),
                rng.normal(0, COUPLING_WIDTH**-0.5, (COUPLING_WIDTH, features - self.half)),
            )
            for _ in range(layers)
        ]
        self.moments: dict[int, tuple[Floats, Floats]] = {}
        self(z)

    def __call__(self, z: Floats) -> Floats:
        x = np.pad(z, [(0, 0), (0, self.features - z.shape[1])])
        for number, (rotation, inner, bias, outer) in enumerate(self.layers):
            x = x @ rotation
            mean, std = self.moments.setdefault(number, (x.mean(axis=0), x.std(axis=0)))
            x = (x - mean) / std
            hidden = np.tanh(x[:, : self.half] @ inner + bias)
            x[:, self.half :] += self.nonlinearity * hidden @ outer
            # A leaky ReLU with a rounded corner.
            x += self.nonlinearity * (np.sqrt(x**2 + 0.1) - x) / 2
        return x


def _random_dag(variables: int, dense: bool, rng: np.random.Generator) -> Adjacency:
    sparse = min(EDGE_PROBABILITY, 2 * PARENTS_PER_NODE / (variables - 1))
    draws = rng.random((variables, variables))
    return np.triu(draws < (EDGE_PROBABILITY if dense else sparse), k=1)
