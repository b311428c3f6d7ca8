"""τ-sortability: the share of cause-effect pairs in which the effect's criterion is the higher."""

from graphlib import TopologicalSorter

import numpy as np

from wscrl.arrays import Adjacency, Integers
from wscrl.errors import InputError
from wscrl.sorting.criteria import Scores
from wscrl.specs.sortability import PairRule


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
