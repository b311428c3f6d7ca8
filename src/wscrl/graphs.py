"""Small operations on graphs that several layers share."""

from collections.abc import Hashable
from itertools import permutations, product

import networkx as nx
import numpy as np

from wscrl.arrays import Adjacency


def cycle_in(graph: nx.DiGraph) -> str | None:
    """Such as "a → b → a"."""
    if nx.is_directed_acyclic_graph(graph):
        return None
    nodes: list[Hashable] = [source for source, *_ in nx.find_cycle(graph)]
    return " → ".join(map(str, [*nodes, nodes[0]]))


def member_of(partial: Adjacency, rng: np.random.Generator) -> Adjacency:
    """A random DAG of an equivalence class, whose undirected edges are set in both directions.

    Dor and Tarsi's algorithm. PC can return a graph that no DAG extends; then the fewest of the
    next sink's directed edges are turned round.
    """
    remaining = rng.permutation(len(partial)).tolist()
    dag = np.zeros_like(partial)
    while remaining:
        part = partial[np.ix_(remaining, remaining)]
        adjacent = part | part.T
        undirected = part & part.T
        apart = (~adjacent & ~np.eye(len(part), dtype=bool)).astype(int)
        outgoing = (part & ~undirected).sum(axis=1)
        new_colliders = ((undirected @ apart) * adjacent).sum(axis=1)
        sink = np.lexsort((new_colliders, outgoing))[0]
        dag[np.array(remaining)[adjacent[sink]], remaining[sink]] = True
        del remaining[sink]
    return dag


def all_dags(nodes: int, labelled: bool = True) -> list[Adjacency]:
    """Sparsest first. Unlabelled, one stands for all that differ only in their nodes' names."""
    orders = [np.ix_(order, order) for order in permutations(range(nodes))]
    dags: dict[bytes, Adjacency] = {}
    for edges in product([False, True], repeat=nodes * (nodes - 1) // 2):
        upper = np.zeros((nodes, nodes), dtype=bool)
        upper[np.triu_indices(nodes, 1)] = edges
        variants = {upper[order].tobytes(): upper[order] for order in orders}
        dags |= variants if labelled else {max(variants): variants[max(variants)]}
    return sorted(dags.values(), key=np.count_nonzero)


def with_cycles_undecided(graph: Adjacency) -> Adjacency:
    """A cycle's directions cannot all be right, so its edges are set in both."""
    undecided = graph.copy()
    for cycle in nx.strongly_connected_components(nx.DiGraph(graph & ~graph.T)):
        within = np.ix_([*cycle], [*cycle])
        undecided[within] |= graph[within].T
    return undecided
