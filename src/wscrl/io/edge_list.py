"""From a table of edges to a graph: the one check of every format that lists edges.

An undirected edge is held as both of its directions.
"""

import re
from collections.abc import Collection, Hashable, Iterable

import networkx as nx
import numpy as np
import pandas as pd

from wscrl.errors import InputError
from wscrl.io.csv_text import unguarded
from wscrl.io.numeric_table import number_in
from wscrl.io.sheets import COMMENT, Row, Sheet
from wscrl.progress import logger

COLUMNS = ("source", "target")
# As bnlearn and igraph name them, and as people do.
HEADERS = (COLUMNS, ("from", "to"), ("cause", "effect"))
# Whether an edge leads forwards, and whether backwards.
MARKS = {
    **dict.fromkeys(("-->", "->", "→", "directed"), (True, False)),
    **dict.fromkeys(("<--", "<-", "←"), (False, True)),
    **dict.fromkeys(("---", "--", "undirected"), (True, True)),
}
ANY_MARK = re.compile(r"[<o]-+[->o]?|-+[>o]|---|[→←↔]|(un|bi)?directed")
# A melted matrix lists its absent edges too, with 0 in such a column.
WEIGHTS = {"weight", "strength", "score", "value", "coefficient", "coef", "edge", "present"}
INDEX_NAMES = {"#", "index", "id", "key", "unnamed: 0"}


def edge_columns(names: Collection[str]) -> tuple[str, str] | None:
    """Of these lower-case names, the two that make a table an edge list."""
    return next((ends for ends in HEADERS if set(ends) <= set(names)), None)


def listed_edges(sheet: Sheet, header: Row, body: list[Row]) -> pd.DataFrame:
    """A sheet's rows below its header, indexed by where they stand."""
    names, rows = [cell.lower() for cell in header.cells], [r for r in body if not r.is_comment]
    numbers = {row.cells[0] for row in rows if len(row.cells) == len(names) + 1}
    if len(numbers) == len(rows) > 0 and all(map(str.isdigit, numbers)):
        # R leaves its row names out of the header. Other writers might leave out a weight's name.
        ends = [cell for row in rows for cell in row.cells[1:3]]
        is_numbered = all(map(str.isdigit, ends)) and rows[0].text.count('"') in (2, 6)
        if (
            is_numbered
            or not np.isfinite([*map(number_in, ends[1::2])]).all()
            or rows[0].text.count('"') >= 6
        ):
            names = ["", *names]
    nodes = {cell for row in body for cell in row.cells[row.is_comment :]}
    others = {cell for row in rows if not _repeats(header, row) for cell in row.cells}
    cells = {}
    for row in body:
        where = f"line {row.line}"
        if row.is_comment and not _is_edge(sheet, row, len(names), nodes):
            continue
        if len(row.cells) > len(names):
            raise InputError(
                f"{sheet.path}, {where} has {len(row.cells)} cells; the header has {len(names)}."
            )
        if _repeats(header, row) and others.isdisjoint(row.cells):
            logger.warning(f"{sheet.path}, {where} repeats the header, and is skipped.")
        else:
            cells[where] = [*map(unguarded, row.cells)] + [""] * (len(names) - len(row.cells))
    return pd.DataFrame([*cells.values()], [*cells], names)


def graph_of_edges(edges: pd.DataFrame, name: object, nodes: Iterable[Hashable] = ()) -> nx.DiGraph:
    """Every column is used or named. `name` and the index say where a fault lies."""
    names = [str(column).lower() for column in edges.columns]
    ends = [names.index(end) for end in edge_columns(names) or COLUMNS]
    ways, present, unread = np.tile([True, False], (len(edges), 1)), np.ones(len(edges), bool), []
    for i in (i for i in range(len(names)) if i not in ends and names[i]):
        column = edges.iloc[:, i].astype(str).str.strip().str.lower()
        numbers = np.array([*map(number_in, column)])
        if names[i] in INDEX_NAMES and (column.is_unique or column.eq("0").all()):
            continue
        if column.str.fullmatch(ANY_MARK).any():
            for where, mark in column[~column.isin(MARKS)][:1].items():
                raise InputError(
                    f"{name}, {where}: the mark {mark!r} is not read. Edges are -->, <-- or ---; "
                    "those of a PAG or MAG have no SHD here."
                )
            ways = np.array([MARKS[mark] for mark in column])
        elif names[i] in WEIGHTS and not np.isinf(numbers).all():
            for where, cell in column[~np.isfinite(numbers)][:1].items():
                raise InputError(
                    f"{name}, {where}: the {names[i]} {cell!r} is no number. Write 0 for no edge, "
                    "or skip the column with --ignore."
                )
            present &= numbers != 0
            if names[i] != "weight" and not numbers.all():
                logger.warning(f"{name}: rows with 0 in the column {names[i]!r} are no edges.")
        elif (
            column.isin(("0", "0.0", "false", "no")).any()
            and column.isin(("0", "0.0", "false", "no", "1", "1.0", "true", "yes")).all()
        ):
            raise InputError(
                f"{name}: the column {names[i]!r} may say which edges are absent. If so, call it "
                "'weight' and write 0 and 1; if not, skip it with --ignore."
            )
        else:
            unread.append(repr(names[i]))
    if unread and len(edges):
        logger.warning(
            f"{name}: the columns {', '.join(unread)} are not read, so they remove no edge."
        )
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    for (where, source, target), way, is_edge in zip(
        edges.iloc[:, ends].itertuples(), ways, present, strict=True
    ):
        if "" in (source, target):
            raise InputError(f"{name}, {where}: an edge needs both a source and a target.")
        if is_edge and source == target:
            raise InputError(f"{name}, {where}: {source!r} cannot be its own cause.")
        graph.add_nodes_from((source, target))
        pairs = (source, target), (target, source)
        graph.add_edges_from(
            pair for pair, leads in zip(pairs, way, strict=True) if leads and is_edge
        )
    if "NA" in graph:
        logger.warning(f"{name} has a node called NA. If that is a missing name, remove its rows.")
    return graph


def _repeats(header: Row, row: Row) -> bool:
    """Joined files do. Quoted below a plain header, it is an edge that `write_graph` wrote."""
    is_ours = (header.text, row.text) == ("source,target", '"source","target"')
    return [*map(str.lower, row.cells)] == [*map(str.lower, header.cells)] and not is_ours


def _is_edge(sheet: Sheet, row: Row, width: int, nodes: set[str]) -> bool:
    """Whether a line that starts like a comment names a node such as "# visits"."""
    if row.cells[0] in nodes or not 2 <= len(row.cells) <= width:
        return row.cells[0] in nodes
    is_edge = (
        row.cells[0].removeprefix(COMMENT) not in nodes
        and f"{sheet.separator} " not in row.text
        and sheet.separator != " "
    )
    taken = "an edge" if is_edge else "a comment"
    logger.warning(
        f"{sheet.path}, line {row.line} is read as {taken}. A quoted name is never a comment."
    )
    return is_edge
