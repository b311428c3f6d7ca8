"""Distances between two directed graphs on the same nodes."""

import gadjid
import networkx as nx
import numpy as np

from wscrl.arrays import Adjacency


def shd(true: Adjacency, guess: Adjacency) -> int:
    """Structural Hamming distance: a missing, extra or reversed edge costs 1."""
    wrong = true != guess
    return int(np.triu(wrong | wrong.T).sum())


def sid(true: Adjacency, guess: Adjacency) -> int | None:
    """Structural intervention distance, or None if either graph has a cycle."""
    if not all(nx.is_directed_acyclic_graph(nx.DiGraph(graph)) for graph in (true, guess)):
        return None
    if len(true) < 2:
        return 0
    _, mistakes = gadjid.sid(
        true.astype(np.int8), guess.astype(np.int8), edge_direction="from row to column"
    )
    return int(mistakes)
