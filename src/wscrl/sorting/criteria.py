"""The built-in sorting criteria: variance, R² and cause-explained variance."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import get_args

import numpy as np
from scipy.linalg import solve_triangular

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.sortability import Criterion, PairRule
from wscrl.errors import InputError
from wscrl.sorting.moments import Moments

# Wide enough that standardised data still tie after they were rounded for a file.
VARIANCE_TOLERANCE = 1e-4
SHARE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Scores:
    """A criterion's value for each variable.

    Attributes:
        keys: Rise with the values. Two tie if they differ by at most `tolerance` of the larger.
    """

    values: Floats
    keys: Floats
    tolerance: float

    def rises(self, causes: Integers, effects: Integers) -> Floats:
        """For each pair, 1 if the effect's value is higher, 0 if lower, and a half for a tie."""
        cause, effect = self.keys[causes], self.keys[effects]
        tied = np.abs(effect - cause) <= self.tolerance * np.maximum(np.abs(cause), np.abs(effect))
        return np.where(tied, 0.5, effect > cause)


def scores_of(criterion: Criterion, moments: Moments, adjacency: Adjacency | None = None) -> Scores:
    if criterion == "var":
        stds = moments.stds
        with np.errstate(over="ignore"):
            return Scores(stds**2, np.square(stds / (stds.max() or 1.0)), VARIANCE_TOLERANCE)
    if criterion == "r2":
        unexplained = unexplained_by_all(moments)
    elif adjacency is None:
        raise ValueError("Cause-explained variance needs the graph.")
    else:
        unexplained = unexplained_by_parents(moments, adjacency)
    # Along deep graphs R² is 0.999999…, and only what it leaves tells variables apart.
    return Scores(1 - unexplained, 1 / unexplained, SHARE_TOLERANCE)


def unexplained_by_all(moments: Moments) -> Floats:
    """1 - R² of each column given all others: one over the diagonal of the inverse correlation."""
    factor = moments.factor(range(len(moments.names)))
    inverse = solve_triangular(factor, np.eye(len(factor)), check_finite=False)
    return (1 / np.einsum("ij,ij->i", inverse, inverse)).clip(max=1)


def unexplained_by_parents(moments: Moments, adjacency: Adjacency) -> Floats:
    families = ([*np.flatnonzero(parents), child] for child, parents in enumerate(adjacency.T))
    return np.array([moments.factor(family)[-1, -1] ** 2 for family in families]).clip(max=1)


def pair_counts(adjacency: Adjacency, rule: PairRule = "lengths") -> Integers:
    """How often each (cause, effect) counts: per distinct path length, once, or only as an edge."""
    if rule == "adjacent":
        return adjacency.astype(np.int32)
    nodes = len(adjacency)
    parents = {node: np.flatnonzero(adjacency[:, node]).tolist() for node in range(nodes)}
    shift = nodes if rule == "lengths" else 0
    # Bit k * nodes + i of a node's integer says that a path of k + 1 edges leads to it from i.
    paths: dict[int, int] = {}
    counts = np.zeros((nodes, nodes), np.int32)
    for node in TopologicalSorter(parents).static_order():
        longer = direct = 0
        for parent in parents[node]:
            longer |= paths[parent]
            direct |= 1 << parent
        paths[node] = bits = longer << shift | direct
        length = -(-bits.bit_length() // nodes)
        packed = np.frombuffer(bits.to_bytes(length * nodes // 8 + 1, "little"), np.uint8)
        by_length = np.unpackbits(packed, count=length * nodes, bitorder="little")
        counts[node] = by_length.reshape(length, nodes).sum(axis=0)
    return counts.T


def sortability_of(scores: Scores, counts: Integers) -> float:
    causes, effects = np.nonzero(counts)
    if not len(causes):
        raise InputError("The graph has no edges, so sortability is undefined.")
    return float(np.average(scores.rises(causes, effects), weights=counts[causes, effects]))


def sortabilities(moments: Moments, adjacency: Adjacency) -> dict[str, float]:
    counts = pair_counts(adjacency)
    return {
        f"{criterion}_sortability": sortability_of(scores_of(criterion, moments, adjacency), counts)
        for criterion in get_args(Criterion)
    }
