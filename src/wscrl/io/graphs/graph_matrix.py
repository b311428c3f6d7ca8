"""A graph given as a square matrix, in which rows are causes, and the codings of its entries."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np

from wscrl.arrays import Floats
from wscrl.errors import InputError, NeedsThreshold
from wscrl.io.graphs.graph_limits import check_nodes
from wscrl.io.tables.csv_text import unguarded
from wscrl.io.tables.numeric_table import number_in
from wscrl.io.tables.sheets import COMMENT, Row, Sheet
from wscrl.progress import logger

TITLE_ROWS = 20
NO_HEADER = "If it lists edges, put the header source,target above them."


class Matrix(NamedTuple):
    entries: Floats
    names: list[str] | None


def matrix_in(sheet: Sheet, rows: list[Row]) -> Matrix | None:
    """None if the rows are no square matrix. A row of numbers is never skipped as a title."""
    named = {cell for row in rows[:TITLE_ROWS] for cell in row.cells[1:]}
    comments = [row for row in rows if row.is_comment and row.cells[0] not in named]
    rows = [row for row in rows if not row.is_comment or row.cells[0] in named]
    for start, top in enumerate(rows[:TITLE_ROWS]):
        is_numeric = len(top.cells) > 1 and all(np.isfinite(_entry(cell)) for cell in top.cells)
        if is_numeric and _could_list_edges(rows[start:]):
            return None
        if matrix := _labelled(sheet.path, top, rows[start + 1 :], is_numeric):
            return matrix
        if is_numeric:
            return _bare(sheet, rows[start:], [row for row in comments if row.line < top.line])
    return None


def graph_of_matrix(
    matrix: Matrix, path: Path, threshold: float | None, is_dag: bool
) -> nx.DiGraph:
    """Its attribute `order` says whether the nodes are "named", or only "numbered" from 1.

    Args:
        is_dag: The caller takes no undirected edges, so a 2 can only be a weight.
    """
    entries, names = matrix
    check_nodes(len(entries), path)
    if threshold is None or _holds_marks(entries):
        entries = _decoded(entries, path, is_dag)
    else:
        entries = (np.abs(entries) > threshold).astype(float)
    nodes = names or [str(i + 1) for i in range(len(entries))]
    for i in np.flatnonzero(entries.diagonal())[:1]:
        raise InputError(
            f"{path}: {nodes[i]!r} cannot be its own cause." + f" {NO_HEADER}" * (not names)
        )
    graph = nx.DiGraph(order="named" if names else "numbered", lists_nodes=True)
    graph.add_nodes_from(nodes)
    graph.add_edges_from((nodes[i], nodes[j]) for i, j in np.argwhere(entries).tolist())
    return graph


def _holds_marks(entries: Floats) -> bool:
    """No DAG's weights are set on both sides of the diagonal, but the marks of edges' ends are."""
    marks = set(np.unique(entries)) - {0}
    present = entries != 0
    is_mirrored = bool((present == present.T).all())
    return is_mirrored and marks <= {-1, 1, 2, 3} and marks not in ({1}, {2}, set())


def _decoded(entries: Floats, path: Path, is_dag: bool) -> Floats:
    marks = set(np.unique(entries)) - {0}
    present = entries != 0
    if _holds_marks(entries):
        if marks <= {-1, 1} and not ((entries == 1) & (entries.T == 1)).any():
            logger.info(f"{path} is read as causal-learn's marks: -1 for a tail, 1 for a head.")
            return (entries == -1).astype(float)
        raise InputError(
            f"{path} holds the marks of a PAG or MAG, as causal-learn, pcalg or Tetrad write them, "
            "which are not read. Give 1 for an edge from row to column, in both places if "
            "undirected."
        )
    if marks <= {1, 2} and ((entries == 2) & ~present.T).any() and not is_dag:
        raise NeedsThreshold(
            f"{path}: its 2 could be a weight, or an undirected edge as gadjid writes it. For a "
            "weight, give `--threshold 0`. For an undirected edge, write 1 in both places."
        )
    if (present & present.T & (entries != entries.T)).any():
        raise NeedsThreshold(
            f"{path} has other entries for the two directions of an edge, as a matrix of "
            "probabilities has. Say which count as edges, as with `--threshold 0.5`."
        )
    return entries


def _labelled(path: Path, header: Row, body: list[Row], is_numeric: bool) -> Matrix | None:
    size = len(body)
    cells = [*map(unguarded, header.cells)]
    targets = cells[-size:]
    corner = [cell for cell in cells[:-size] if cell]
    if size < 2 or len(set(targets) - {""}) != size or len(corner) > 1:
        return None
    # R leaves the corner out of the header, so the rows are one cell wider.
    first = max(len(cells), *(len(row.cells) for row in body)) - size
    labels = [unguarded("".join(row.cells[first - 1 : first])) for row in body] if first else []
    if is_numeric and not corner and not first and not all(map(str.isdigit, targets)):
        return None
    if is_numeric and corner and (labels != targets or size < 3):
        return None
    by_key = {name.casefold(): name for name in targets} | {name: name for name in targets}
    sources = [by_key.get(label, by_key.get(label.casefold(), "")) for label in labels]
    if set(sources) != set(targets):
        counting = ([str(i + start) for i in range(size)] for start in (0, 1))
        if any(labels) and labels not in counting:
            if not any(sources) or len(set(labels)) < size:
                return None
            raise InputError(f"{path}: the rows must have the same names as the columns.")
        # With a name in the corner and no labels below it, a row is missing.
        starts_with_text = np.isinf(_entry("".join(body[0].cells[first : first + 1])))
        if starts_with_text or (corner and not all(labels)):
            return None
        sources = targets
    row_of = {source: row for row, source in enumerate(sources)}
    entries = _entries(path, body, first, targets)
    return Matrix(entries[[row_of[name] for name in targets]], targets)


def _bare(sheet: Sheet, body: list[Row], comments: list[Row]) -> Matrix | None:
    size = len(body)
    first = min(next(i for i, cell in enumerate(row.cells) if cell) for row in body)
    if max(len(row.cells) for row in body) != first + size:
        return None
    # numpy writes its header as a comment.
    headers = [
        row.cells
        for c in comments[-1:]
        for row in Sheet(sheet.path, c.text.removeprefix(COMMENT)).rows()
    ]
    names = next((cells for cells in headers if len(set(cells)) == len(cells) == size), None)
    entries = _entries(sheet.path, body, first, names or [str(i + 1) for i in range(size)])
    return Matrix(entries, names)


def _entries(path: Path, body: list[Row], first: int, targets: list[str]) -> Floats:
    entries = np.zeros((len(body),) * 2)
    for values, row in zip(entries, body, strict=True):
        if row.length < first + len(body):
            raise InputError(
                f"{path}, line {row.line} is short: it has {row.length - first} of {len(body)} "
                "entries."
            )
        values[: len(row.cells[first:])] = [*map(_entry, row.cells[first:])]
        for j in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(
                f"{path}, line {row.line}, column {targets[j]!r}: {row.cells[first + j]!r} is not "
                "a number."
            )
    return entries


def _could_list_edges(rows: list[Row]) -> bool:
    return all(
        len(row.cells) == len(set(row.cells) - {""}) == 2 and all(map(str.isdigit, row.cells))
        for row in rows
    )


@lru_cache(maxsize=64)
def _entry(cell: str) -> float:
    return number_in(cell) if cell else 0.0
