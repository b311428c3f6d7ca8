"""Random linear additive-noise models, X = WᵀX + N."""

import math
from dataclasses import dataclass
from typing import Literal

import networkx as nx
import numpy as np

from wscrl.arrays import Adjacency, Floats
from wscrl.config.sortability import AnmSpec, RandomGraph
from wscrl.errors import InputError

Family = Literal["chain"] | RandomGraph
# Each with a mean of 0 and a variance of 1.
NOISES = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "uniform": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape),
    "laplace": lambda rng, shape: rng.laplace(0, 0.5**0.5, shape),
    "exponential": lambda rng, shape: rng.exponential(1, shape) - 1,
    "gumbel": lambda rng, shape: (rng.gumbel(size=shape) - np.euler_gamma) * 6**0.5 / math.pi,
}


@dataclass(frozen=True)
class Simulation:
    """Samples (rows, nodes), and the parameters that were drawn, before any standardisation."""

    values: Floats
    weights: Floats
    noise_stds: Floats

    @property
    def adjacency(self) -> Adjacency:
        return self.weights != 0


def simulate(family: Family, nodes: int, spec: AnmSpec, rng: np.random.Generator) -> Simulation:
    """A chain's columns are in causal order. Those of other graphs are shuffled."""
    adjacency = random_dag(family, nodes, spec, rng)
    signs = rng.choice([-1, 1], adjacency.shape)
    weights = (
        adjacency * rng.uniform(*spec.weights, adjacency.shape) * (signs if spec.signed else 1)
    )
    stds = rng.uniform(*spec.noise_std, nodes)
    columns = np.arange(nodes) if family == "chain" else rng.permutation(nodes)
    values = NOISES[spec.noise](rng, (nodes, spec.samples)) * stds[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        for node in range(nodes):
            parents = np.flatnonzero(adjacency[:, node])
            values[node] += weights[parents, node] @ values[parents]
            if spec.scale == "stepwise":
                values[node] = _standardised(values[node])
        if not np.isfinite(values.var(axis=1)).all():
            raise InputError(
                "The variances overflow. Use smaller weights, fewer nodes or scale: stepwise."
            )
    if spec.scale == "standardised":
        values = _standardised(values)
    return Simulation(values[columns].T, weights[np.ix_(columns, columns)], stds[columns])


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def random_dag(family: Family, nodes: int, spec: AnmSpec, rng: np.random.Generator) -> Adjacency:
    """Upper triangular, with at least one edge."""
    if family == "chain":
        return np.eye(nodes, k=1, dtype=bool)
    if family == "erdos-renyi":
        # A fixed count of edges, so that the mean in-degree is exact.
        graph = nx.gnm_random_graph(nodes, spec.in_degree * nodes, seed=int(rng.integers(2**32)))
    else:
        links = min(spec.in_degree, nodes - 1)
        graph = nx.barabasi_albert_graph(nodes, links, seed=int(rng.integers(2**32)))
    # A scale-free graph's hubs are its oldest nodes.
    order = range(nodes) if spec.hubs == "causes" else range(nodes)[::-1]
    return np.triu(nx.to_numpy_array(graph, list(order), dtype=bool))


def uniform_log_weight(low: float, high: float) -> float:
    """E log|w| for w uniform between the bounds. Above 0, variances diverge along a chain."""
    if low == high:
        return math.log(abs(low)) if low else -math.inf

    def integral(w: float) -> float:
        return w * math.log(abs(w)) - w if w else 0.0

    return (integral(high) - integral(low)) / (high - low)
