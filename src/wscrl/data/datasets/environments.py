"""Simulated unpaired data: a reference, and one further environment for each variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.tasks import DrawnTask, EnvironmentsFamily
from wscrl.data.datasets.frontier import Flow
from wscrl.data.datasets.tunnel import tunnel_images
from wscrl.io.store.shards import Stored, facts_of

TEST_SAMPLES = 2000
# The random network that mixes the variables of `buchholz`, and its units' slope below zero.
MIXING_WIDTH = 512
MIXING_LAYERS = 4
LEAK = 0.2
# So that a supervised linear fit stays under an MCC of 0.85.
STRONG_NONLINEARITY = 0.9
STRONG_LAYERS = 5
# The design `buchholz_1` of Gamella, Bing and Runge (2025), over R, G, B, θ1 and θ2.
TUNNEL_EDGES = {(1, 0): 0.72, (1, 4): 0.68, (2, 1): 0.89, (2, 4): 0.99, (3, 0): 0.85}
TUNNEL_VARIANCES = (1.39, 1.16, 1.01, 1.96, 1.27)
TUNNEL_NEW_MEANS = (1.17, 1.48, -1.61, -1.97, 1.01)
TUNNEL_NEW_VARIANCES = (1.95, 1.36, 1.57, 1.10, 1.31)


@dataclass(frozen=True)
class Task:
    """Observations with their environments' numbers, of which 0 is the reference, and the truth.

    Attributes:
        z: The true variables of `x`.
        test_x, test_z: Further samples of the reference.
    """

    x: NDArray[Any]
    environment: Integers
    z: Floats
    test_x: NDArray[Any]
    test_z: Floats
    adjacency: Adjacency

    def stored(self, names: Sequence[str] = (), **facts: Any) -> Stored:
        """Of the training rows' variables, only the reference's are ever read."""
        train = {"x": self.x, "environment": self.environment}
        test = {"x": self.test_x, "environment": np.zeros(len(self.test_x), int)}
        splits = {
            "train": (train, {"z_reference": self.z[self.environment == 0]}),
            "test": (test, {"z": self.test_z}),
        }
        return splits, facts_of("environments", self.adjacency, names, **facts)


@dataclass(frozen=True)
class LinearScm:
    """An intervention keeps the share `kept` of its target's weights, and gives it a new noise."""

    weights: Floats
    variances: Floats
    new_means: Floats
    new_variances: Floats
    kept: float = 0

    def sample(self, count: int, hit: NDArray[np.bool_], rng: np.random.Generator) -> Floats:
        deviations = np.sqrt(np.where(hit, self.new_variances, self.variances))
        noise = rng.standard_normal((count, len(hit))) * deviations + hit * self.new_means
        weights = self.weights * np.where(hit, self.kept, 1)
        return noise @ np.linalg.inv(np.eye(len(hit)) - weights)


def stored(spec: DrawnTask) -> Stored:
    return draw_task(spec.family, spec.variables, spec.samples, spec.seed, spec.draw).stored()


def draw_task(family: EnvironmentsFamily, n: int, samples: int, seed: int, number: int) -> Task:
    """Each has a random stream of its own. The environments come in no particular order."""
    rng = np.random.default_rng([seed, number, n, *family.encode()])
    scm = _scm(family, n, rng)
    targets = np.eye(n, dtype=bool)
    if family == "several":
        targets |= np.tril(rng.random((n, n)) < 0.5)
    none = np.zeros(n, bool)
    targets = rng.permutation(targets[:, rng.permutation(n)])
    z = np.concatenate([scm.sample(samples, hit, rng) for hit in (none, *targets)])
    test = scm.sample(TEST_SAMPLES, none, rng)
    observe = _mixing(family, z[:samples], rng)
    environment = np.arange(n + 1).repeat(samples)
    return Task(observe(z), environment, z, observe(test), test, scm.weights != 0)


def _scm(family: EnvironmentsFamily, n: int, rng: np.random.Generator) -> LinearScm:
    def signed(low: float, high: float, *shape: int) -> Floats:
        return rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)

    def dag(probability: float) -> Adjacency:
        return np.triu(rng.random((n, n)) < probability, k=1)

    if family == "tunnel":
        weights = np.zeros((n, n))
        weights[*zip(*TUNNEL_EDGES, strict=True)] = [*TUNNEL_EDGES.values()]
        variances = np.array(TUNNEL_VARIANCES)
        return LinearScm(
            weights, variances, np.array(TUNNEL_NEW_MEANS), np.array(TUNNEL_NEW_VARIANCES)
        )
    if family in ("buchholz", "strong"):
        weights = dag(min(4, 0.4 * n) / (n - 1)) * signed(0.25, 1, n, n)
        return LinearScm(weights, rng.uniform(1, 2, n), signed(1, 2, n), rng.uniform(1, 2, n))
    weights = dag(0.5 if family == "dense" else min(0.5, 4 / (n - 1))) * signed(0.5, 1.5, n, n)
    variances = rng.uniform(0.5, 1.5, n)
    factor = 5 if family == "fivefold" else 0.25
    return LinearScm(weights, variances, np.zeros(n), factor * variances, 0.5 * (family == "soft"))


def _mixing(
    family: EnvironmentsFamily, z: Floats, rng: np.random.Generator
) -> Callable[[Floats], Any]:
    n = z.shape[1]
    deviations = z.std(axis=0)
    if family == "tunnel":
        return lambda values: tunnel_images(values / deviations, rng)
    if family == "strong":
        flow = Flow(z / deviations, 2 * n, STRONG_NONLINEARITY, rng, STRONG_LAYERS)
        return lambda values: flow(values / deviations)
    if family != "buchholz":
        matrix = rng.standard_normal((n, max(20, 2 * n)))
        return lambda values: values @ matrix
    # Weights and biases as torch's linear layers start.
    layers = [
        (rng.uniform(-1, 1, (inputs + 1, outputs)) / inputs**0.5).astype(np.float32)
        for inputs, outputs in pairwise([n, *[MIXING_WIDTH] * MIXING_LAYERS, max(20, n * n)])
    ]

    def network(values: Floats) -> Floats:
        for layer in layers[:-1]:
            values = values @ layer[:-1] + layer[-1]
            values = np.maximum(values, LEAK * values)
        return values @ layers[-1][:-1] + layers[-1][-1]

    return lambda values: np.concatenate(
        [*map(network, np.array_split(values.astype(np.float32), 1 + len(values) // 2000))]
    )
