"""`wscrl score`: DCI and MCC for a user's tables."""

from pathlib import Path

import networkx as nx
import numpy as np

from wscrl.config.evaluation import DciSpec
from wscrl.errors import InputError
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.graphs import cycle_in
from wscrl.io.graph_file import read_graph
from wscrl.io.numeric_table import NumericTable, read_numeric_table
from wscrl.progress import logger

MIN_ROWS = 20
MAX_COLUMNS = 1000


def score_files(codes_path: Path, factors_path: Path) -> dict[str, float]:
    codes, factors = _read(codes_path), _read(factors_path)
    if len(codes.values) != len(factors.values):
        raise InputError(
            f"{codes_path} has {len(codes.values)} rows of numbers, but {factors_path} has "
            f"{len(factors.values)}. They must describe the same samples in the same order. "
            "A header of numbers above whole numbers is read as a row."
        )
    if codes.labels and factors.labels:
        _check_order(codes.labels, factors.labels, codes_path, factors_path)
    for name, spread in zip(factors.names, np.ptp(factors.values, axis=0), strict=True):
        if spread == 0:
            raise InputError(f"{factors_path}, column {name!r} is constant. Remove that factor.")

    # Imported late: a mistake in a file should not wait for scikit-learn.
    from wscrl.evaluation.metrics.dci import dci
    from wscrl.evaluation.metrics.matching import mcc

    # The trees break ties by column position, which should not show in the scores.
    in_fixed_order = np.stack(sorted(codes.values.T, key=np.ndarray.tobytes), axis=1)
    scores = dci(in_fixed_order, factors.values, DciSpec().fit_samples)
    return scores.by_name() | {"mcc": mcc(codes.values, factors.values)}


def _check_order(ours: list[str], theirs: list[str], codes_path: Path, factors_path: Path) -> None:
    # Labels of another kind, such as 0-based beside 1-based, say nothing about order.
    counting = [[str(i + start) for i in range(len(ours))] for start in (0, 1)]
    if (ours in counting and theirs in counting) or not set(ours) & set(theirs):
        return
    for row, (one, other) in enumerate(zip(ours, theirs, strict=True), start=1):
        if one != other:
            raise InputError(
                f"Row {row} is {one!r} in {codes_path} but {other!r} in {factors_path}. "
                "Sort both files by their index, and keep the same samples in both."
            )


def _read(path: Path) -> NumericTable:
    table = read_numeric_table(path)
    rows, columns = table.values.shape
    if rows < MIN_ROWS:
        raise InputError(f"{path} has {rows} rows of numbers; scoring needs at least {MIN_ROWS}.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{path} has {columns} columns; the limit is {MAX_COLUMNS}. "
            "Rows must be samples and columns variables."
        )
    return table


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
