"""Causal3DIdent's causal models (D.3): random heteroskedastic mechanisms on six graphs."""

import networkx as nx
import numpy as np

from wscrl.arrays import Floats
from wscrl.config.datasets import Graph, IdentSpec
from wscrl.data.datasets.scm import LatentCausalModel

POSITION, OBJECT_HUE, SPOTLIGHT_HUE = range(3)
EDGES: dict[Graph, list[tuple[int, int]]] = {
    "trivial": [],
    "edge": [(OBJECT_HUE, POSITION)],
    "chain": [(POSITION, SPOTLIGHT_HUE), (SPOTLIGHT_HUE, OBJECT_HUE)],
    "fork": [(SPOTLIGHT_HUE, POSITION), (SPOTLIGHT_HUE, OBJECT_HUE)],
    "collider": [(SPOTLIGHT_HUE, OBJECT_HUE), (POSITION, OBJECT_HUE)],
    "full": [(SPOTLIGHT_HUE, OBJECT_HUE), (OBJECT_HUE, POSITION), (SPOTLIGHT_HUE, POSITION)],
}
HIDDEN = 16
# Together they give each effect a variance near 1, which keeps tanh from saturating.
SHIFT_STD = 0.6
NOISE_STD = 0.8
LOG_SCALE_WEIGHT_STD = 0.1
# The share of the shift's variance that each parent must move, so that no edge is faint.
MIN_PARENT_SHARE = 0.25
CALIBRATION_SAMPLES = 4000


class Mechanism:
    """shift(parents) + scale(parents) * noise, both from one random MLP."""

    def __init__(self, parents: Floats, rng: np.random.Generator) -> None:
        """`parents` holds samples (samples, parents), over which the shift is standardised."""
        self.weights = rng.standard_normal((parents.shape[1], HIDDEN))
        self.biases = rng.standard_normal(HIDDEN)
        self.shift_weights = rng.standard_normal(HIDDEN)
        self.scale_weights = rng.normal(0, LOG_SCALE_WEIGHT_STD, HIDDEN)
        self.centre = np.tanh(parents @ self.weights + self.biases).mean(axis=0)
        self.shift_weights *= SHIFT_STD / self.shift(parents).std()

    def __call__(self, noise: Floats, parents: Floats) -> Floats:
        scale = NOISE_STD * np.exp(self._hidden(parents) @ self.scale_weights)
        return self.shift(parents) + scale * noise

    def shift(self, parents: Floats) -> Floats:
        return self._hidden(parents) @ self.shift_weights

    def weakest_share(self, parents: Floats) -> float:
        """The least share of the shift's variance that shuffling one parent moves."""
        shuffled = (np.where(one, parents[::-1], parents) for one in np.eye(parents.shape[1]))
        moved = (np.mean((self.shift(each) - self.shift(parents)) ** 2) for each in shuffled)
        return float(min(moved)) / (2 * SHIFT_STD**2)

    def _hidden(self, parents: Floats) -> Floats:
        return np.tanh(parents @ self.weights + self.biases) - self.centre


class IdentModel(LatentCausalModel):
    """Variables without parents are standard Gaussian."""

    def __init__(self, spec: IdentSpec, rng: np.random.Generator) -> None:
        self.adjacency = np.zeros((3, 3), dtype=bool)
        for edge in EDGES[spec.graph]:
            self.adjacency[edge] = True
        self.mechanisms: dict[int, Mechanism] = {}
        z = rng.standard_normal((CALIBRATION_SAMPLES, 3))
        for i in nx.topological_sort(nx.DiGraph(self.adjacency)):
            parents = z[:, self.adjacency[:, i]]
            while parents.size and i not in self.mechanisms:
                candidate = Mechanism(parents, rng)
                if candidate.weakest_share(parents) >= MIN_PARENT_SHARE:
                    self.mechanisms[i] = candidate
            z[:, i] = self.mechanism(i, z[:, i], z)

    @property
    def variable_names(self) -> list[str]:
        return ["spotlight position", "object hue", "spotlight hue"]

    def mechanism(self, variable: int, noise: Floats, z: Floats) -> Floats:
        if variable not in self.mechanisms:
            return noise
        return self.mechanisms[variable](noise, z[:, self.adjacency[:, variable]])

    def observe(self, z: Floats) -> Floats:
        """D.3 says arctanh, but it is tanh that maps the real line into a range."""
        return (1 + np.tanh(z / 2)) / 2
