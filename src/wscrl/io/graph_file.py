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
from wscrl.io import graph_formats
from wscrl.io.array_files import read_npy, read_npz
from wscrl.io.atomic import write_atomically
from wscrl.io.csv_text import guarded
from wscrl.io.edge_list import COLUMNS, edge_columns, graph_of_edges, listed_edges
from wscrl.io.file_kinds import ARRAYS, PARQUET, check_file, parsing
from wscrl.io.graph_matrix import NO_HEADER, graph_of_matrix, matrix_in
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.sheets import Row, Sheet, read_sheet
from wscrl.progress import logger

MODEL_GRAPH, MODEL_FACTS = "graph.csv", "model.json"


def read_graph(path: Path, selection: Selection = EVERYTHING) -> nx.DiGraph:
    """An undirected edge is both of its directions. The attribute `columns` has an edge list's.

    Args:
        selection: What it ignores is not read, if it is a further column of an edge list.
    """
    check_file(path)
    suffix = path.suffix.lower()
    if suffix in graph_formats.NAMES:
        return _listed(path, *graph_formats.read_formatted(path), selection)
    if suffix in ARRAYS:
        return _from_array(path)
    sheet = _parquet_sheet(path) if suffix in PARQUET else read_sheet(path, COLUMNS)
    if any(map(graph_formats.TETRAD_START.match, sheet.lines)):
        return _listed(path, *graph_formats.read_tetrad(path, "\n".join(sheet.lines)), selection)
    rows = [*sheet.rows()]
    if all(row.is_comment for row in rows):
        logger.warning(f"{path} is empty, and is read as a graph without edges.")
        return nx.DiGraph()
    for start, row in enumerate(rows[:100], start=1):
        # A matrix may have variables called "source" and "target", too.
        if edge_columns([cell.lower() for cell in row.cells]) and not _heads_matrix(
            rows[start - 1 :]
        ):
            return _listed(
                path, _variables_beside(path), listed_edges(sheet, row, rows[start:]), selection
            )
    if (graph := matrix_in(sheet, rows)) is None:
        raise InputError(
            f"{path} has no header with the columns source and target, and is no square matrix; "
            f"line {rows[0].line} reads {rows[0].text[:80]!r}, and {len(rows) - 1} rows that are "
            f"not empty follow it. {NO_HEADER}"
        )
    return graph


def named_after(graph: nx.DiGraph, path: Path, names: Sequence[str], whose: Path) -> nx.DiGraph:
    """A matrix without names takes these, in their order."""
    if graph.graph.get("order") != "numbered" or list(graph) == list(names):
        return graph
    if len(graph) != len(names):
        raise InputError(
            f"{path} is a matrix of {len(graph)} unnamed nodes, but {whose} has {len(names)} "
            "variables."
        )
    logger.warning(f"{path} names no nodes, so they are taken to be those of {whose}, in order.")
    return nx.relabel_nodes(graph, dict(zip(graph, names, strict=True)))


def write_graph(path: Path, graph: nx.DiGraph) -> None:
    """An edge list, unless the suffix names a format that also keeps the nodes without edges."""
    if (suffix := path.suffix.lower()) in graph_formats.NAMES:
        write_atomically(path, graph_formats.as_formatted(graph, suffix).encode())
        return
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoting = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for number, edge in enumerate((COLUMNS, *graph.edges)):
        # Unquoted, it could read as a comment, or as the header again.
        (quoting if edge[0].startswith("#") or (number and edge == COLUMNS) else plain).writerow(
            map(guarded, edge)
        )
    write_atomically(path, text.getvalue().encode())


def _listed(path: Path, nodes: list[str], edges: pd.DataFrame, selection: Selection) -> nx.DiGraph:
    columns = {*edges.columns} - {*(edge_columns(edges.columns) or ())}
    graph = graph_of_edges(edges.drop(columns=selection.ignored(columns)), path, nodes)
    graph.graph["columns"] = columns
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


def _from_array(path: Path) -> nx.DiGraph:
    is_one = path.suffix.lower() == ".npy"
    arrays = (
        {"adjacency": read_npy(path)} if is_one else read_npz(path, ["adjacency"], ["variables"])
    )
    matrix, names = arrays["adjacency"], [*map(str, np.ravel(arrays.get("variables", [])))]
    is_square = matrix.ndim == 2 and matrix.shape == (len(names) or len(matrix),) * 2
    if not is_square or matrix.dtype.kind not in "biuf" or not np.isfinite(matrix).all():
        raise InputError(
            f"{path} must hold a square matrix of finite numbers, not {matrix.dtype} of the shape "
            f"{matrix.shape}."
        )
    return graph_of_matrix(matrix.astype(float), names or None, path)


def _parquet_sheet(path: Path) -> Sheet:
    with parsing(path, "Parquet file"):
        frame = pd.read_parquet(path)
    return Sheet(path, frame.to_csv(sep="\t", na_rep="NA", quoting=csv.QUOTE_ALL), COLUMNS)
