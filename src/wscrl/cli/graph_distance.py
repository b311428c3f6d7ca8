"""`wscrl graph-distance`: SHD and SID for a user's graphs."""

from pathlib import Path

import networkx as nx

from wscrl.errors import InputError
from wscrl.graphs import cycle_in
from wscrl.metrics.graph_distance import shd, sid
from wscrl.progress import logger
from wscrl.storage.graph_file import read_graph

MAX_NODES = 2000


def compare_files(true_path: Path, guess_path: Path) -> dict[str, int | None]:
    true, guess = read_graph(true_path), read_graph(guess_path)
    nodes = sorted({*true, *guess})
    if len(nodes) > MAX_NODES:
        raise InputError(f"The graphs have {len(nodes)} nodes; the limit is {MAX_NODES}.")
    _refuse_near_twins(true, guess)
    if cycle := cycle_in(true):
        raise InputError(f"{true_path} must be acyclic, but has the cycle {cycle}.")
    if cycle := cycle_in(guess):
        logger.warning(f"SID is undefined, because {guess_path} has the cycle {cycle}.")
    if true and (strangers := sorted(set(guess) - set(true))):
        logger.warning(
            f"{guess_path} has nodes that {true_path} lacks, such as {strangers[0]!r}. "
            "They count as true variables without edges; check their spelling."
        )
    for graph in (true, guess):
        graph.add_nodes_from(nodes)
    matrices = [nx.to_numpy_array(graph, nodes).astype(bool) for graph in (true, guess)]
    return {"shd": shd(*matrices), "sid": sid(*matrices)}


def _refuse_near_twins(true: nx.DiGraph, guess: nx.DiGraph) -> None:
    """Names that differ only in case are two nodes only if one file uses both."""
    first_spelling: dict[str, str] = {}
    for name in [*true, *guess]:
        twin = first_spelling.setdefault(name.casefold(), name)
        if twin != name and not any(twin in g and name in g for g in (true, guess)):
            raise InputError(
                f"The nodes {twin!r} and {name!r} differ only in letter case. "
                "Spell them alike if they are one node, or rename one."
            )
