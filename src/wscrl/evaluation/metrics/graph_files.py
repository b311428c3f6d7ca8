"""`wscrl graph-distance`, for a user's two graphs."""

import difflib
import re
import time
import unicodedata
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import networkx as nx

from wscrl.arrays import Adjacency
from wscrl.errors import InputError, NeedsThreshold
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.graphs import cycle_in
from wscrl.io.graphs.graph_file import named_after, read_graph
from wscrl.io.graphs.graph_limits import check_nodes
from wscrl.io.selection import Selection
from wscrl.io.tables.row_labels import numbers_in
from wscrl.progress import SECONDS_BETWEEN_LINES, logger

# By difflib's ratio. One wrong, missing or added letter in any name leaves more.
LEAST_LIKENESS = 0.65
# Of nodes × (nodes + edges): from here SID can take a while.
SLOW_SID = 2 * 10**6


def compare_files(true_path: Path, guess_path: Path, selection: Selection) -> dict[str, int | None]:
    true, guess = _read_both(true_path, guess_path, selection)
    true, guess = (
        _named(true, true_path, guess, guess_path, selection.by_order),
        _named(guess, guess_path, true, true_path, selection.by_order),
    )
    every = {*true, *guess}
    columns = {name for graph in (true, guess) for name in graph.graph.get("columns", ())}
    selection.check(every | columns, f"{true_path} or {guess_path}")
    nodes = sorted(selection.kept(every))
    check_nodes(len(nodes), f"{true_path} with {guess_path}")
    _refuse_near_twins(true, guess)
    _refuse_doubtful_nodes(true, guess, {*nodes} - selection.asked(every), (true_path, guess_path))
    for graph in (true, guess):
        graph.remove_nodes_from(every.difference(nodes))
        graph.add_nodes_from(nodes)
    return distances(true, guess, nodes, (true_path, guess_path))


def _read_both(
    true_path: Path, guess_path: Path, selection: Selection
) -> tuple[nx.DiGraph, nx.DiGraph]:
    """The threshold is for the guess, unless the true graph cannot be read without it."""
    plain = replace(selection, threshold=None)
    try:
        true = read_graph(true_path, plain)
    except NeedsThreshold:
        true = read_graph(true_path, selection)
        with suppress(NeedsThreshold):
            return true, read_graph(guess_path, plain)
    return true, read_graph(guess_path, selection)


def distances(
    true: nx.DiGraph, guess: nx.DiGraph, nodes: Sequence[Hashable], names: tuple[object, object]
) -> dict[str, int | None]:
    """SHD and SID over these nodes, which both graphs must have. `names` serve in warnings."""
    lagged = [graph for graph in (true, guess) if graph.graph.get("has_lags")]
    if len(lagged) == 2 or any(map(cycle_in, lagged)):
        return _lagged_distances(true, guess)
    matrices = [nx.to_numpy_array(graph, nodes, bool, weight=None) for graph in (true, guess)]
    for graph, name in zip((true, guess), names, strict=True):
        if cycle := cycle_in(graph):
            kind = "undirected edge or cycle" if cycle.count("→") == 2 else "cycle"
            logger.warning(f"SID is undefined, because {name} has the {kind} {cycle}.")
            return {"shd": shd(*matrices), "sid": None}
    is_slow = len(nodes) * (len(nodes) + len(true.edges) + len(guess.edges)) >= SLOW_SID
    return {"shd": shd(*matrices), "sid": (_watched_sid if is_slow else sid)(*matrices)}


def _lagged_distances(true: nx.DiGraph, guess: nx.DiGraph) -> dict[str, int | None]:
    """In time, two variables may act on each other. So each direction counts, and SID fails."""
    shared = true.edges & guess.edges
    wrong_lags = None
    if true.graph.get("has_lags") and guess.graph.get("has_lags"):
        wrong_lags = sum(_lags_of(true, edge).isdisjoint(_lags_of(guess, edge)) for edge in shared)
    return {"shd": len(true.edges ^ guess.edges), "sid": None, "wrong_lags": wrong_lags}


def _lags_of(graph: nx.DiGraph, edge: tuple[Hashable, Hashable]) -> set[int]:
    """A file may list several, and a model's edge has one."""
    return graph.edges[edge].get("lags", {graph.edges[edge].get("lag")})


def _watched_sid(true: Adjacency, guess: Adjacency) -> int | None:
    """In a process of its own, since gadjid would block this one's lines and Ctrl-C."""
    logger.info(f"SHD is {shd(true, guess):,}. Computing SID over {len(true):,} nodes.")
    with get_context("spawn").Pool(1) as pool:
        result = pool.apply_async(sid, (true, guess))
        started = time.monotonic()
        while not result.ready():
            result.wait(SECONDS_BETWEEN_LINES)
            logger.info(
                f"SID: {'done' if result.ready() else 'computing'} after "
                f"{time.monotonic() - started:.0f} s"
            )
        return result.get()


def _named(
    graph: nx.DiGraph, path: Path, other: nx.DiGraph, other_path: Path, by_order: bool
) -> nx.DiGraph:
    """A matrix without names can follow another's order, but an edge list has none."""
    if other.graph.get("order") == "named" or ("order" in other.graph and len(other) != len(graph)):
        return named_after(graph, path, list(other), other_path, by_order)
    if graph.graph.get("order") == "numbered" and "order" not in other.graph:
        if strangers := sorted(set(other) - set(graph)):
            raise InputError(
                f"{path} is a matrix without names, so its nodes are 1 to {len(graph)}, but "
                f"{other_path} has {strangers[0]!r}. Put the nodes' names above the matrix."
            )
        if other and str(len(graph)) not in other and not by_order:
            raise InputError(
                f"{path} names no nodes, and those of {other_path} could count from 0 or from 1. "
                "Put their names above the matrix; or, if they count from 1, give --by-order."
            )
    return graph


def _refuse_doubtful_nodes(
    true: nx.DiGraph, guess: nx.DiGraph, doubted: set[str], paths: tuple[Path, Path]
) -> None:
    """A node of one graph alone is a variable without edges in the other, unless it is a slip."""
    remedy = "If it is a node of its own, give `--columns '*'`."
    if "NA" in doubted and not ("NA" in true and "NA" in guess):
        raise InputError(f"The node NA could be a missing name. Remove its rows. {remedy}")
    for own, other, path in ((true, guess, paths[0]), (guess, true, paths[1])):
        if doubted and _counts_from_one_less(own, other):
            raise InputError(
                f"{path} seems to count its nodes from 0, and the other graph from 1. Number them "
                "alike; or, if they are, give `--columns '*'`."
            )
    for own, other, (path, other_path) in ((guess, true, paths[::-1]), (true, guess, paths)):
        unmatched = [node for node in other if node not in own]
        for stranger in sorted(doubted.intersection(own).difference(other)):
            # x1 and x2 are two names, however alike.
            candidates = other if own is guess else unmatched
            rivals = [node for node in candidates if _stem(node) != _stem(stranger)]
            twins = difflib.get_close_matches(stranger, rivals, 1, LEAST_LIKENESS)
            twins = [n for n in twins if n in unmatched or len(n) > 3]
            is_foreign = len(unmatched) == len(other) > 0
            if twins or is_foreign or (own is guess and other.graph.get("lists_nodes")):
                hint = f" Did you mean {twins[0]!r}?" if twins else ""
                raise InputError(
                    f"{path} has the node {stranger!r}, which {other_path} lacks.{hint} {remedy}"
                )


def _counts_from_one_less(own: nx.DiGraph, other: nx.DiGraph) -> bool:
    if len({*map(_stem, [*own, *other])}) != 1 or not (own and other):
        return False
    ours, theirs = (sorted(numbers_in([*graph])) for graph in (own, other))
    if any(len(numbers) != 1 for numbers in ours + theirs):
        return False
    return ours[0] == (0,) != theirs[0] and theirs[-1][0] == ours[-1][0] + 1


def _stem(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _refuse_near_twins(true: nx.DiGraph, guess: nx.DiGraph) -> None:
    """Names that differ only in case or padding are two nodes only if one file uses both."""
    first_spelling: dict[str, str] = {}
    for name in [*true, *guess]:
        looks = " ".join(unicodedata.normalize("NFC", name).split())
        twin = first_spelling.setdefault(_unpadded(looks.casefold()), name)
        shows = _unpadded(twin.casefold()) == _unpadded(name.casefold())
        if twin == name or (shows and any(twin in g and name in g for g in (true, guess))):
            continue
        if not shows:
            difference = "spaces or how accents are stored"
        else:
            difference = "letter case" if twin.casefold() == name.casefold() else "leading zeros"
        raise InputError(
            f"The nodes {twin!a} and {name!a} differ only in {difference}. "
            "Spell them alike if they are one node, or rename one."
        )


def _unpadded(name: str) -> str:
    return re.sub(r"(?<![\d.])0+(?=\d)", "", name)
