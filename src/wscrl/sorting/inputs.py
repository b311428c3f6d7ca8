"""A user's table and graph, checked and matched to each other by name."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from wscrl.arrays import Adjacency, Floats
from wscrl.config.sortability import MAX_VARIABLES
from wscrl.errors import InputError
from wscrl.graphs import cycle_in
from wscrl.io.graphs.edge_list import edge_columns, graph_of_edges
from wscrl.io.tables.dropouts import refuse_dropouts
from wscrl.io.tables.numeric_table import holds_text
from wscrl.progress import logger
from wscrl.sorting.moments import Moments

MIN_ROWS = 3


def as_moments(data: Any, names: Sequence[Hashable] | None = None) -> Moments:
    """From a DataFrame, whose columns have names, or an array, whose columns count from 0."""
    shape = np.shape(data)
    if len(shape) != 2:
        raise InputError(f"The data must have the shape (rows, columns), not {shape}.")
    if not 2 <= shape[1] <= MAX_VARIABLES:
        raise InputError(
            f"The data have {shape[1]} columns, but need 2 to {MAX_VARIABLES}. "
            "Rows must be samples and columns variables."
        )
    if shape[0] < MIN_ROWS:
        raise InputError(f"The data have {shape[0]} rows, but need at least {MIN_ROWS}.")
    names = list(getattr(data, "columns", range(shape[1])) if names is None else names)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The data have two columns named {twice[0]!r}. Rename one.")
    if unnamed := [name for name in names if str(name).startswith("Unnamed: ")]:
        raise InputError(
            f"The column {unnamed[0]!r} looks like a file's index. Read the file with "
            "`index_col=0`, or give the column a name."
        )
    return Moments(_finite_values(data, names), names)


def measurements_of(data: Any, allow_extremes: bool) -> Moments:
    moments = as_moments(data)
    if not allow_extremes:
        refuse_dropouts(moments.values, moments.names)
    return moments


def without_remarks(data: Any, graph: Any) -> tuple[Any, Any]:
    """A DataFrame's columns of text go, unless the graph names them."""
    columns = data.items() if hasattr(data, "iloc") and np.ndim(data) == 2 else ()
    texts = [name for name, cells in columns if cells.dtype.kind == "O" and holds_text(cells)]
    if not texts:
        return data, graph
    digraph = as_digraph(graph, [name for name in data.columns if name not in texts])
    nodes = {str(node).casefold() for node in digraph}
    return data.drop(columns=[name for name in texts if str(name).casefold() not in nodes]), digraph


def warn_of_dependence(moments: Moments) -> None:
    """For whoever needs R² or regressions, which such a column distorts."""
    if dependence := moments.near_dependence():
        logger.warning(f"{dependence}, or very nearly. If it was computed from them, remove it.")


def dependent_columns(values: Floats, names: Sequence[Hashable]) -> dict[Any, str]:
    """Those that earlier ones determine, each with the reason."""
    fits = len(names) <= MAX_VARIABLES and len(values) > len(names)
    return Moments(values, names).dependences() if fits else {}


def _finite_values(data: Any, names: Sequence[Hashable]) -> Floats:
    cells = data.astype(float).filled(np.nan) if np.ma.isMaskedArray(data) else np.asarray(data)
    if cells.dtype.kind in "mMc":
        raise InputError(f"The data must be real numbers, not {cells.dtype}.")
    try:
        values = cells.astype(float, copy=False)
    except (TypeError, ValueError):
        values = np.vectorize(_number, otypes=[float])(cells)
    if not (finite := np.isfinite(values)).all():
        row, column = np.unravel_index(finite.argmin(), finite.shape)
        label = data.index[row] if hasattr(data, "columns") and hasattr(data, "index") else row
        raise InputError(
            f"Row {label}, column {names[column]!r}: {cells[row, column]} is not a finite number."
        )
    return values


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def as_adjacency(graph: Any, names: Sequence[Hashable]) -> Adjacency:
    """Over the data's columns, from any of the forms that `wscrl.sortability` lists."""
    digraph = over_columns(as_digraph(graph, names), names)
    if cycle := cycle_in(digraph):
        kind = "undirected edge or cycle" if cycle.count("→") == 2 else "cycle"
        raise InputError(f"The graph must be acyclic, but has the {kind} {cycle}.")
    return nx.to_numpy_array(digraph, names, weight=None) > 0


def over_columns(graph: nx.DiGraph, names: Sequence[Hashable]) -> nx.DiGraph:
    """A copy whose nodes are exactly these."""
    known = set(names)
    copy = nx.relabel_nodes(
        graph, {node: _column_of(node, names) for node in graph if node not in known}
    )
    copy.add_nodes_from(names)
    return copy


def _column_of(node: Hashable, names: Sequence[Hashable]) -> Hashable:
    """The one column that differs from the node's name only in letter case or type."""
    matches = [name for name in names if str(name).casefold() == str(node).casefold()]
    if len(matches) != 1:
        shown = ", ".join(map(str, names[:10])) + (", …" if names[10:] else "")
        raise InputError(f"The graph's node {node!r} is not one of the data's columns: {shown}.")
    return matches[0]


def as_digraph(graph: Any, names: Sequence[Hashable]) -> nx.DiGraph:
    if isinstance(graph, nx.Graph):
        if not graph.is_directed():
            raise InputError("The graph must be directed: give a networkx.DiGraph.")
        return graph
    if hasattr(graph, "columns"):
        return _from_frame(graph, names)
    if isinstance(graph, str) or not isinstance(graph, Iterable):
        raise InputError(f"The graph must be a DiGraph, tuples or a matrix, not {graph!r}.")
    matrix_like = isinstance(graph, np.ndarray) and graph.dtype.kind in "biuf"
    rows = list(graph.toarray() if hasattr(graph, "toarray") else graph)
    if not matrix_like and all(map(_is_edge, rows)):
        return nx.DiGraph([tuple(row) for row in rows])
    return _from_matrix(rows, names, names)


def _is_edge(row: Any) -> bool:
    """A list of two numbers would as well be a row of a 2 × 2 matrix."""
    if isinstance(row, str) or not hasattr(row, "__len__"):
        raise InputError(
            f"The graph must hold (source, target) tuples or a matrix's rows, not {row!r}."
        )
    return len(row) == 2 and (isinstance(row, tuple) or any(isinstance(end, str) for end in row))


def _from_frame(frame: Any, names: Sequence[Hashable]) -> nx.DiGraph:
    if edge_columns([str(column).lower() for column in frame.columns]):
        return graph_of_edges(frame.rename(index="row {}".format), "The graph")
    targets, sources = list(frame.columns), list(frame.index)
    unlabelled = list(range(len(targets)))
    if targets == unlabelled and "0" not in map(str, names):
        targets = list(names)
    if set(sources) != set(targets) and sources == unlabelled:
        sources = targets
    return _from_matrix(frame, sources, targets)


def _from_matrix(
    matrix: Any, sources: Sequence[Hashable], targets: Sequence[Hashable]
) -> nx.DiGraph:
    try:
        entries = np.asarray(matrix, dtype=float)
    except (TypeError, ValueError):
        entries = np.array(np.nan)
    if not np.isfinite(entries).all():
        raise InputError(
            "The graph is neither a list of edges nor a matrix of finite numbers. "
            "A matrix's row labels belong in its index, as with `index_col=0`."
        )
    if entries.shape != (len(targets),) * 2:
        raise InputError(
            f"The graph's matrix must have the shape {(len(targets),) * 2}, not {entries.shape}. "
            "Give edges as a list of (source, target) tuples."
        )
    graph = nx.DiGraph()
    graph.add_nodes_from([*sources, *targets])
    graph.add_edges_from((sources[i], targets[j]) for i, j in np.argwhere(entries).tolist())
    return graph
