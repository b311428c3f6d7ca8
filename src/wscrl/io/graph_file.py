"""A user's graph file: an edge list with the columns source and target, or a labelled matrix."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import networkx as nx

from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.io.delimited import Row, read_rows

COLUMNS = ("source", "target")
# As bnlearn and igraph name them, and as people do.
HEADERS = (COLUMNS, ("from", "to"), ("cause", "effect"))
# A spreadsheet would run these as formulas, unless an apostrophe comes first.
FORMULA = re.compile(r"'*[-+=@](?![\d.]*$)")
TRUTH_VALUES = {"": 0.0, "false": 0.0, "true": 1.0}


def edge_columns(names: Collection[str]) -> tuple[str, str] | None:
    """Of these lower-case names, the two that make a table an edge list."""
    return next((ends for ends in HEADERS if set(ends) <= set(names)), None)


def read_graph(path: Path) -> nx.DiGraph:
    """Any title above the header is ignored, as are an edge list's columns but `weight`."""
    rows = read_rows(path, COLUMNS)
    if not rows:
        return nx.DiGraph()
    for start, header in enumerate(rows, start=1):
        names = [cell.lower() for cell in header.cells]
        if ends := edge_columns(names):
            return nx.DiGraph(list(_edges(path, names, ends, rows[start:])))
    for start, header in enumerate(rows[:20], start=1):
        if (graph := _matrix(path, header, rows[start:])) is not None:
            return graph
    raise InputError(
        f"{path} has no header with the columns source and target, and is no square matrix with "
        f"named columns; line {rows[0].line} reads {','.join(rows[0].cells)[:80]!r}, and "
        f"{len(rows) - 1} rows that are not empty follow it."
    )


def write_edges(path: Path, edges: Iterable[tuple[str, str]]) -> None:
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoting = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for edge in (COLUMNS, *edges):
        cells = [f"'{name}" if FORMULA.match(name) else name for name in edge]
        # Unquoted, it would read as a comment.
        (quoting if cells[0].startswith("#") else plain).writerow(cells)
    write_atomically(path, text.getvalue().encode())


def _edges(
    path: Path, names: list[str], ends: tuple[str, str], rows: list[Row]
) -> Iterable[tuple[str, str]]:
    for row in rows:
        cells = (row.cell(names.index(column)) for column in ends)
        source, target = (cell.removeprefix("'") if FORMULA.match(cell) else cell for cell in cells)
        where = f"{path}, line {row.line}"
        if row.width > len(names):
            raise InputError(f"{where} has {row.width} cells; the header has {len(names)}.")
        if not (source and target):
            raise InputError(f"{where}: an edge needs both a source and a target.")
        weight = row.cell(names.index("weight")) if "weight" in names else ""
        if weight and _entry(weight) == 0:  # A melted matrix lists its absent edges too.
            continue
        if source == target:
            raise InputError(f"{where}: {source!r} cannot be its own cause.")
        if (source.lower(), target.lower()) != ends:  # Joined files repeat their header.
            yield source, target


def _matrix(path: Path, header: Row, body: list[Row]) -> nx.DiGraph | None:
    """Rows are causes. None if the header does not name one column for each row."""
    size, cells = len(body), header.cells
    targets = cells[-size:]
    if size < 2 or len(set(targets) - {""}) != size or len(set(cells[:-size]) - {""}) > 1:
        return None
    widest = max(row.width for row in body)
    # R leaves the corner out of the header, so the rows are one cell wider.
    first = max(len(cells), widest) - size
    labels = [row.cell(first - 1) for row in body] if first else []
    by_key = {name.casefold(): name for name in targets} | {name: name for name in targets}
    sources = [by_key.get(label, by_key.get(label.casefold(), "")) for label in labels]
    if set(sources) != set(targets):
        counting = ([str(i + start) for i in range(size)] for start in (0, 1))
        if any(labels) and labels not in counting:
            if not any(sources) or len(set(labels)) < size:
                return None
            raise InputError(f"{path}: the rows must have the same names as the columns.")
        # With a name in the corner and no labels below it, a row is missing.
        if math.isnan(_entry(body[0].cell(first))) or (first and not all(labels) and cells[0]):
            return None
        sources = targets
    graph = nx.DiGraph()
    graph.add_nodes_from(targets)
    for source, row in zip(sources, body, strict=True):
        for target, cell in zip(targets, row.cells[first:], strict=False):
            where = f"{path}, line {row.line}, column {target!r}"
            if math.isnan(entry := _entry(cell)):
                raise InputError(f"{where}: {cell!r} is not a number.")
            if entry and source == target:
                raise InputError(f"{where}: {source!r} cannot be its own cause.")
            if entry:
                graph.add_edge(source, target)
    return graph


def _entry(cell: str) -> float:
    """Only whether it is zero matters, so any decimal mark will do."""
    try:
        return (
            TRUTH_VALUES[key]
            if (key := cell.lower()) in TRUTH_VALUES
            else float(cell.replace(",", ".").replace("−", "-"))
        )
    except ValueError:
        return math.nan
