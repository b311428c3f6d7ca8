"""`wscrl score` and `wscrl graph-distance`, for a user's tables and graphs."""

import time
import unicodedata
from collections.abc import Hashable, Sequence
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import numpy as np

from wscrl.arrays import Adjacency, Floats
from wscrl.config.evaluation import DciSpec
from wscrl.errors import InputError
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.graphs import cycle_in
from wscrl.io.graph_file import named_after, read_graph
from wscrl.io.partners import read_partners
from wscrl.io.selection import Selection
from wscrl.progress import SECONDS_BETWEEN_LINES, logger

MIN_ROWS, MAX_COLUMNS, MAX_NODES = 20, 1000, 2000
# Of nodes × (nodes + edges): from here SID can take a while.
SLOW_SID = 2 * 10**6


def score_files(codes_path: Path, factors_path: Path, selection: Selection) -> dict[str, float]:
    codes, factors = read_partners([codes_path, factors_path], selection, objections=constants)
    for path, table in ((codes_path, codes), (factors_path, factors)):
        rows, columns = table.values.shape
        if rows < MIN_ROWS:
            raise InputError(
                f"{path} has {rows} rows of numbers; scoring needs at least {MIN_ROWS}."
            )
        if columns > MAX_COLUMNS:
            raise InputError(
                f"{path} has {columns} columns; the limit is {MAX_COLUMNS}. "
                "Rows must be samples and columns variables."
            )
    return scores_of(codes.values, factors.values)


def scores_of(codes: Floats, factors: Floats) -> dict[str, float]:
    # Imported late: a mistake in a file should not wait for scikit-learn.
    from wscrl.evaluation.metrics.dci import dci
    from wscrl.evaluation.metrics.matching import mcc

    # The trees break ties by column position, which should not show in the scores.
    in_fixed_order = np.stack(sorted(codes.T, key=np.ndarray.tobytes), axis=1)
    scores = dci(in_fixed_order, factors, DciSpec().fit_samples)
    return scores.by_name() | {"mcc": mcc(codes, factors)}


def constants(values: Floats, names: list[str]) -> dict[str, str]:
    still = (values == values[:1]).all(axis=0) & (len(values) > 1)
    return {names[i]: f"column {names[i]!r} is constant" for i in np.flatnonzero(still)}


def compare_files(true_path: Path, guess_path: Path, selection: Selection) -> dict[str, int | None]:
    true, guess = read_graph(true_path, selection), read_graph(guess_path, selection)
    true, guess = (
        _named(true, true_path, guess, guess_path),
        _named(guess, guess_path, true, true_path),
    )
    every = {*true, *guess}
    columns = {name for graph in (true, guess) for name in graph.graph.get("columns", ())}
    selection.check(every | columns, f"{true_path} or {guess_path}")
    nodes = sorted(selection.kept(every))
    if len(nodes) > MAX_NODES:
        raise InputError(f"The graphs have {len(nodes)} nodes; the limit is {MAX_NODES}.")
    _refuse_near_twins(true, guess)
    if true and (strangers := [node for node in nodes if node not in true]):
        logger.warning(
            f"{guess_path} has nodes that {true_path} lacks, such as {strangers[0]!r}. "
            "They count as true variables without edges; check their spelling."
        )
    for graph in (true, guess):
        graph.remove_nodes_from(every.difference(nodes))
        graph.add_nodes_from(nodes)
    return distances(true, guess, nodes, (true_path, guess_path))


def distances(
    true: nx.DiGraph, guess: nx.DiGraph, nodes: Sequence[Hashable], names: tuple[object, object]
) -> dict[str, int | None]:
    """SHD and SID over these nodes, which both graphs must have. `names` serve in warnings."""
    matrices = [nx.to_numpy_array(graph, nodes, bool, weight=None) for graph in (true, guess)]
    for graph, name in zip((true, guess), names, strict=True):
        if cycle := cycle_in(graph):
            kind = "undirected edge or cycle" if cycle.count("→") == 2 else "cycle"
            logger.warning(f"SID is undefined, because {name} has the {kind} {cycle}.")
            return {"shd": shd(*matrices), "sid": None}
    is_slow = len(nodes) * (len(nodes) + len(true.edges) + len(guess.edges)) >= SLOW_SID
    return {"shd": shd(*matrices), "sid": (_watched_sid if is_slow else sid)(*matrices)}


def _watched_sid(true: Adjacency, guess: Adjacency) -> int | None:
    """In a process of its own, since gadjid would block this one's lines and Ctrl-C."""
    logger.info(f"SHD is {shd(true, guess):,}. Computing SID over {len(true):,} nodes.")
    with get_context("spawn").Pool(1) as pool:
        result, started = pool.apply_async(sid, (true, guess)), time.monotonic()
        while not result.ready():
            result.wait(SECONDS_BETWEEN_LINES)
            logger.info(
                f"SID: {'done' if result.ready() else 'computing'} after "
                f"{time.monotonic() - started:.0f} s"
            )
        return result.get()


def _named(graph: nx.DiGraph, path: Path, other: nx.DiGraph, other_path: Path) -> nx.DiGraph:
    """A matrix without names can follow another's order, but an edge list has none."""
    if other.graph.get("order") == "named" or ("order" in other.graph and len(other) != len(graph)):
        return named_after(graph, path, list(other), other_path)
    if graph.graph.get("order") == "numbered" and "order" not in other.graph:
        if strangers := sorted(set(other) - set(graph)):
            raise InputError(
                f"{path} is a matrix without names, so its nodes are 1 to {len(graph)}, but "
                f"{other_path} has {strangers[0]!r}. Put the nodes' names above the matrix."
            )
        logger.warning(f"{path} names no nodes, so they are numbered from 1.")
    return graph


def _refuse_near_twins(true: nx.DiGraph, guess: nx.DiGraph) -> None:
    """Names that differ only in case are two nodes only if one file uses both."""
    first_spelling: dict[str, str] = {}
    for name in [*true, *guess]:
        looks = " ".join(unicodedata.normalize("NFC", name).split())
        twin = first_spelling.setdefault(looks.casefold(), name)
        in_case = twin.casefold() == name.casefold()
        if twin != name and not (in_case and any(twin in g and name in g for g in (true, guess))):
            raise InputError(
                f"The nodes {twin!a} and {name!a} differ only in "
                f"{'letter case' if in_case else 'spaces or how accents are stored'}. "
                "Spell them alike if they are one node, or rename one."
            )
