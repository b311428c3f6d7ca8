"""A user's graph file, read and written in the format that its suffix names."""

import csv
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from wscrl.errors import InputError
from wscrl.io.array_files import read_npy, read_npz
from wscrl.io.atomic import write_atomically
from wscrl.io.file_kinds import ARRAYS, PARQUET, check_file, parsing
from wscrl.io.graphs import graph_formats
from wscrl.io.graphs.edge_list import COLUMNS, LAG, edge_columns, graph_of_edges, listed_edges
from wscrl.io.graphs.graph_limits import MAX_LINES, MAX_NODES, check_nodes
from wscrl.io.graphs.graph_matrix import NO_HEADER, Matrix, graph_of_matrix, matrix_in
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.tables.csv_text import guarded
from wscrl.io.tables.sheets import Row, Sheet, read_sheet

MODEL_GRAPH = "graph.csv"
MODEL_FACTS = "model.json"
TITLE_LINES = 100
# A prime, so that a sample of a sorted list of edges does not fall in step with it.
SAMPLE_STRIDE = 97


def read_graph(path: Path, selection: Selection = EVERYTHING, is_dag: bool = False) -> nx.DiGraph:
    """An undirected edge is both of its directions.

    The graph's attribute `columns` has an edge list's further ones, and `lists_nodes` says that the
    file names its nodes without edges too.

    Args:
        selection: What it ignores is not read, if it is a further column of an edge list.
        is_dag: The caller takes no undirected edges.
    """
    check_file(path)
    suffix = path.suffix.lower()
    if suffix in graph_formats.NAMES:
        return _listed(path, *graph_formats.read_formatted(path), selection)
    if suffix in ARRAYS:
        return graph_of_matrix(_from_array(path), path, selection.threshold, is_dag)
    if suffix in PARQUET:
        sheet = _parquet_sheet(path)
    else:
        sheet = read_sheet(path, COLUMNS, selection, MAX_LINES)
    if any(map(graph_formats.TETRAD_START.match, sheet.lines[:TITLE_LINES])):
        return _listed(path, *graph_formats.read_tetrad(path, "\n".join(sheet.lines)), selection)
    _rows_within_limit(_sample_of(sheet))
    rows = _rows_within_limit(sheet)
    if all(row.is_comment for row in rows):
        raise InputError(
            f"{path} is empty. For a graph without edges, write the header source,target into it."
        )
    for start, row in enumerate(rows[:TITLE_LINES], start=1):
        # A matrix may have variables called "source" and "target", too.
        names = [cell.lower() for cell in row.cells]
        if edge_columns(names) and not _heads_matrix(rows[start - 1 :]):
            edges = listed_edges(sheet, row, rows[start:])
            return _listed(path, _variables_beside(path), edges, selection)
    if (matrix := matrix_in(sheet, rows)) is None:
        raise InputError(
            f"{path} has no header with the columns source and target, and is no square matrix; "
            f"line {rows[0].line} reads {rows[0].text[:80]!r}, and {len(rows) - 1} rows that are "
            f"not empty follow it. {NO_HEADER}"
        )
    return graph_of_matrix(matrix, path, selection.threshold, is_dag)


def _sample_of(sheet: Sheet) -> Sheet:
    """A sorted list names its last nodes late, but a sample from all over it shows them at once."""
    lines = sheet.lines[:TITLE_LINES] + sheet.lines[TITLE_LINES::SAMPLE_STRIDE]
    whole = (line for line in lines if line.count('"') % 2 == 0)
    return Sheet(sheet.path, "\n".join(whole), separator=sheet.separator)


def _rows_within_limit(sheet: Sheet) -> list[Row]:
    """Too many nodes show in the first rows, long before all are read."""
    rows, ends, nodes = list[Row](), list[int](), set[str]()
    for row in sheet.rows():
        if len(row.cells) > MAX_NODES + 2:  # A matrix may have labels, and an empty column.
            check_nodes(len(row.cells), sheet.path)
        nodes.update(cell for i in ends for cell in row.cells[i : i + 1] if not row.is_comment)
        if len(nodes) > MAX_NODES + 2:  # The header may repeat.
            check_nodes(len(nodes), sheet.path)
        if not ends and len(rows) < TITLE_LINES:
            names = [cell.lower() for cell in row.cells]
            # R's row names shift the cells, and then these would count the rows.
            ends = [names.index(end) for end in edge_columns(names) or ()][1:]
        rows.append(row)
    return rows


def named_after(
    graph: nx.DiGraph, path: Path, names: Sequence[str], whose: Path, by_order: bool
) -> nx.DiGraph:
    """A matrix without names takes these, if the user says that it is in their order."""
    if graph.graph.get("order") != "numbered" or list(graph) == list(names):
        return graph
    if len(graph) != len(names):
        raise InputError(
            f"{path} is a matrix of {len(graph)} unnamed nodes, but {whose} has {len(names)} "
            "variables."
        )
    if not by_order:
        raise InputError(
            f"{path} names no nodes. Put their names above the matrix; or, if it is in the order "
            f"of {whose}, give --by-order."
        )
    return nx.relabel_nodes(graph, dict(zip(graph, names, strict=True)))


def write_graph(path: Path, graph: nx.DiGraph) -> None:
    """An edge list, unless the suffix names a format that also keeps the nodes without edges."""
    if (suffix := path.suffix.lower()) in graph_formats.NAMES:
        write_atomically(path, graph_formats.as_formatted(graph, suffix).encode())
        return
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoting = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    rows: list[tuple[str, ...]] = [COLUMNS, *graph.edges]
    if graph.graph.get("has_lags"):
        rows = [(*COLUMNS, LAG), *((s, t, str(lag)) for s, t, lag in graph.edges(data=LAG))]
    for number, edge in enumerate(rows):
        # Unquoted, it could read as a comment, or as the header again.
        needs_quotes = edge[0].startswith("#") or (number and edge == COLUMNS)
        (quoting if needs_quotes else plain).writerow(map(guarded, edge))
    write_atomically(path, text.getvalue().encode())


def _listed(path: Path, nodes: list[str], edges: pd.DataFrame, selection: Selection) -> nx.DiGraph:
    columns = {*edges.columns} - {*(edge_columns(edges.columns) or ())}
    read = edges.drop(columns=selection.ignored(columns))
    graph = graph_of_edges(read, path, nodes, selection.threshold)
    check_nodes(len(graph), path)
    graph.graph |= {"columns": columns, "lists_nodes": bool(nodes)}
    return graph


def _heads_matrix(rows: list[Row]) -> bool:
    header, *body = rows
    return len(body) > 1 and [row.cells[0] for row in body] == header.cells[-len(body) :]


def _variables_beside(path: Path) -> list[str]:
    """A model's edge list cannot hold its variables without edges, but its facts count them."""
    if path.name != MODEL_GRAPH or not (facts := path.with_name(MODEL_FACTS)).is_file():
        return []
    with suppress(ValueError, KeyError, TypeError):  # Another program's file of that name.
        held = json.loads(facts.read_bytes())
        unnamed = [f"z{i}" for i in range(held["latents"])]
        return held.get("variables", unnamed)
    return []


def _from_array(path: Path) -> Matrix:
    if path.suffix.lower() == ".npy":
        arrays = {"adjacency": read_npy(path)}
    else:
        arrays = read_npz(path, ["adjacency"], ["variables"])
    matrix = arrays["adjacency"]
    names = [*map(str, np.ravel(arrays.get("variables", [])))]
    is_square = matrix.ndim == 2 and matrix.shape == (len(names) or len(matrix),) * 2
    if not is_square or matrix.dtype.kind not in "biuf" or not np.isfinite(matrix).all():
        raise InputError(
            f"{path} must hold a square matrix of finite numbers, not {matrix.dtype} of the shape "
            f"{matrix.shape}."
        )
    check_nodes(len(matrix), path)
    return Matrix(matrix.astype(float), names or None)


def _parquet_sheet(path: Path) -> Sheet:
    with parsing(path, "Parquet file"):
        frame = pd.read_parquet(path)
    check_nodes(frame.shape[1] - 1, path)
    return Sheet(path, frame.to_csv(sep="\t", na_rep="NA", quoting=csv.QUOTE_ALL), COLUMNS)
