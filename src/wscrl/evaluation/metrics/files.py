"""`wscrl score` and `wscrl graph-distance`, for a user's tables and graphs."""

import difflib
import re
import time
import unicodedata
from collections.abc import Hashable, Sequence
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import numpy as np

from wscrl.arrays import Adjacency, Floats
from wscrl.config.evaluation import MOST_EXACT_VARIABLES, DciSpec
from wscrl.errors import InputError
from wscrl.evaluation.metrics.dci import dci, standard_rows, standardise
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.graphs import cycle_in
from wscrl.io.dropouts import refuse_dropouts
from wscrl.io.graph_file import named_after, read_graph
from wscrl.io.graph_limits import check_nodes
from wscrl.io.partners import read_partners
from wscrl.io.selection import Selection
from wscrl.progress import SECONDS_BETWEEN_LINES, logger

MIN_ROWS, MAX_COLUMNS = 20, 1000
# Of codes × factors, with which the trees' time grows. This many take a few minutes.
MAX_PRODUCT = 40_000
# By difflib's ratio. One wrong, missing or added letter in any name leaves more.
LEAST_LIKENESS = 0.65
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
        if not selection.allow_extremes:
            refuse_dropouts(table.values, table.names, table.places, path, table is codes)
    return scores_of(codes.values, factors.values)


def scores_of(codes: Floats, factors: Floats) -> dict[str, float]:
    from wscrl.evaluation.metrics.matching import mcc  # A mistake in a file need not wait for it.

    if (product := codes.shape[1] * factors.shape[1]) > MAX_PRODUCT:
        raise InputError(
            f"There are {codes.shape[1]} codes and {factors.shape[1]} factors, and their product "
            f"may be at most {MAX_PRODUCT:,}. Choose fewer with --columns."
        )
    # The trees split the rows by place and break ties by column, which should not show.
    rows = standard_rows(np.c_[codes, factors])
    columns = np.argsort((standardise(codes) ** 4).mean(axis=0), kind="stable")
    is_large = product > MOST_EXACT_VARIABLES**2
    scores = dci(codes[rows][:, columns], factors[rows], DciSpec().fit_samples, binned=is_large)
    return scores.by_name() | {"mcc": mcc(codes, factors)}


def constants(values: Floats, names: list[str]) -> dict[str, str]:
    still = (values == values[:1]).all(axis=0) & (len(values) > 1)
    return {names[i]: f"column {names[i]!r} is constant" for i in np.flatnonzero(still)}


def compare_files(true_path: Path, guess_path: Path, selection: Selection) -> dict[str, int | None]:
    true, guess = read_graph(true_path, selection), read_graph(guess_path, selection)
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
    for own, other, (path, other_path) in ((guess, true, paths[::-1]), (true, guess, paths)):
        unmatched = [node for node in other if node not in own]
        for stranger in sorted(doubted.intersection(own).difference(other)):
            # x1 and x2 are two names, however alike.
            rivals = [
                n for n in (other if own is guess else unmatched) if _stem(n) != _stem(stranger)
            ]
            twins = difflib.get_close_matches(stranger, rivals, 1, LEAST_LIKENESS)
            twins = [n for n in twins if n in unmatched or len(n) > 3]
            is_foreign = len(unmatched) == len(other) > 0 and len(own) > 2
            if twins or is_foreign or (own is guess and other.graph.get("lists_nodes")):
                hint = f" Did you mean {twins[0]!r}?" if twins else ""
                raise InputError(
                    f"{path} has the node {stranger!r}, which {other_path} lacks.{hint} {remedy}"
                )


def _stem(name: str) -> str:
    return re.sub(r"\d+", "", name)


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
