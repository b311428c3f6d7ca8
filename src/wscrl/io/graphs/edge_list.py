"""From a table of edges to a graph: the one check of every format that lists edges.

An undirected edge is held as both of its directions.
"""

import re
from collections.abc import Collection, Hashable, Iterable
from itertools import compress

import networkx as nx
import numpy as np
import pandas as pd

from wscrl.arrays import Adjacency, Floats
from wscrl.errors import InputError, NeedsThreshold
from wscrl.io.selection import ignore_flag
from wscrl.io.tables.csv_text import unguarded
from wscrl.io.tables.numeric_table import number_in
from wscrl.io.tables.sheets import COMMENT, Row, Sheet
from wscrl.progress import logger

COLUMNS = ("source", "target")
LAG = "lag"  # Of a series' edge, in rows.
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
# Numbers under such a name say how sure an edge is, and a row with a low one may be none.
DOUBTS = re.compile(r"prob|chance|confid|stabil|freq|support|poster")
# Under these too, if all lie between 0 and 1, as those of bnlearn's bootstrap do.
SHARES = {"strength", "score"}
# Under these it is a high one.
P_VALUES = re.compile(r"signif|fdr|^(adj.?)?[pq]([\W_]?(val|adj).*)?$")
INDEX_NAMES = {"#", "index", "id", "key", "unnamed: 0"}


def edge_columns(names: Collection[str]) -> tuple[str, str] | None:
    """Of these lower-case names, the two that make a table an edge list."""
    return next((ends for ends in HEADERS if set(ends) <= set(names)), None)


def listed_edges(sheet: Sheet, header: Row, body: list[Row]) -> pd.DataFrame:
    """A sheet's rows below its header, indexed by where they stand."""
    names = [cell.lower() for cell in header.cells]
    rows = [r for r in body if not r.is_comment]
    numbers = {row.cells[0] for row in rows if len(row.cells) == len(names) + 1}
    if len(numbers) == len(rows) > 0 and all(map(str.isdigit, numbers)):
        # R leaves its row names out of the header. Other writers might leave out a weight's name.
        ends = [cell for row in rows for cell in row.cells[1:3]]
        is_numbered = all(map(str.isdigit, ends)) and rows[0].text.count('"') in (2, 6)
        has_named_targets = not np.isfinite([*map(number_in, ends[1::2])]).all()
        if is_numbered or has_named_targets or rows[0].text.count('"') >= 6:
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
            logger.info(f"{sheet.path}, {where} repeats the header, and is skipped.")
        else:
            cells[where] = [*map(unguarded, row.cells)] + [""] * (len(names) - len(row.cells))
    return pd.DataFrame([*cells.values()], [*cells], names)


def graph_of_edges(
    edges: pd.DataFrame,
    name: object,
    nodes: Iterable[Hashable] = (),
    threshold: float | None = None,
) -> nx.DiGraph:
    """A further column gives directions, or says which rows are edges, or cannot matter.

    `name` and the index say where a fault lies.
    """
    names = [str(column).lower() for column in edges.columns]
    ends = [names.index(end) for end in edge_columns(names) or COLUMNS]
    ways = np.tile([True, False], (len(edges), 1))
    sizes = {}
    lags = None
    for i in (i for i in range(len(names)) if i not in ends and names[i]):
        column = edges.iloc[:, i].map(str).astype(object).str.strip().str.lower()
        if names[i] in INDEX_NAMES and (column.is_unique or column.eq("0").all()):
            continue
        if names[i] == LAG and column.str.fullmatch(r"\d{1,9}(\.0*)?").all():
            lags = [int(float(cell)) for cell in column]
        elif column.str.fullmatch(ANY_MARK).any():
            ways = _ways(column, name)
        elif (numbers := _sizes(names[i], column, name, threshold)) is not None:
            sizes[names[i]] = numbers
    if threshold is not None and len(sizes) > 1:
        raise InputError(
            f"{name}: --threshold could mean any of the columns {', '.join(sizes)}. Skip all but "
            "one with --ignore."
        )
    present = np.ones(len(edges), bool)
    for numbers in sizes.values():
        present &= np.abs(numbers) > (threshold or 0)
        if threshold is None:
            _refuse_two_sizes(edges.iloc[:, ends][numbers != 0], numbers[numbers != 0], name)
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    listed = edges.iloc[:, ends].itertuples()
    for row, (where, source, target) in enumerate(listed):
        # A variable's effect on its own next rows goes without saying.
        is_edge = present[row] and not (source == target and lags and lags[row])
        if "" in (source, target):
            raise InputError(f"{name}, {where}: an edge needs both a source and a target.")
        if is_edge and source == target:
            raise InputError(f"{name}, {where}: {source!r} cannot be its own cause.")
        graph.add_nodes_from((source, target))
        if is_edge:
            graph.add_edges_from(compress([(source, target), (target, source)], ways[row]))
        if lags and graph.has_edge(source, target) and is_edge:
            graph.edges[source, target].setdefault("lags", set()).add(lags[row])
    if lags is not None:
        graph.graph["has_lags"] = True
    return graph


def _ways(marks: pd.Series, name: object) -> Adjacency:
    for where, mark in marks[~marks.isin(MARKS)][:1].items():
        raise InputError(
            f"{name}, {where}: the mark {mark!r} is not read. Edges are -->, <-- or ---; "
            "those of a PAG or MAG have no SHD here."
        )
    return np.array([MARKS[mark] for mark in marks])


def _sizes(title: str, cells: pd.Series, name: object, threshold: float | None) -> Floats | None:
    """The column's numbers, if they say which rows are edges."""
    numbers = np.array([*map(number_in, cells)])
    if P_VALUES.search(title) and np.isfinite(numbers).any():
        raise InputError(
            f"{name}: the column {title!r} may say that some rows are no edges, and --threshold "
            f"keeps large values. Remove those rows, and give `{ignore_flag([title])}`."
        )
    is_fraction = ((numbers >= 0) & (numbers <= 1)).all() and (numbers % 1 > 0).any()
    is_doubt = bool(DOUBTS.search(title) or (title in SHARES and is_fraction))
    if (title in WEIGHTS or is_doubt) and not np.isinf(numbers).all():
        for where, cell in cells[~np.isfinite(numbers)][:1].items():
            raise InputError(
                f"{name}, {where}: the {title} {cell!r} is no number. Write 0 for no edge, "
                "or skip the column with --ignore."
            )
        if is_doubt and threshold is None and not (numbers == 1).all():
            raise NeedsThreshold(
                f"{name}: the column {title!r} may say that some rows are no edges. To count only "
                f"those above a value, give --threshold; to count all, `{ignore_flag([title])}`."
            )
        return numbers
    is_absent = cells.isin(("false", "no")) | (numbers == 0)
    is_share = cells.isin(("yes", "no")) | ((numbers >= 0) & (numbers <= 1))
    if is_absent.any() and is_share.all() and threshold is None:
        raise InputError(
            f"{name}: the column {title!r} may say which edges are absent. If so, call it "
            "'weight' and write 0 for those; if not, skip it with --ignore."
        )
    return numbers if threshold is not None and np.isfinite(numbers).all() else None


def _refuse_two_sizes(ends: pd.DataFrame, numbers: Floats, name: object) -> None:
    """No DAG has weights for both directions of an edge, but a list of probabilities does."""
    size_of = dict(zip(ends.itertuples(index=False, name=None), numbers, strict=True))
    for (source, target), size in size_of.items():
        if size_of.get((target, source), size) != size:
            raise NeedsThreshold(
                f"{name} has other numbers for {source} → {target} and its reverse. Say which "
                "count as edges, as with `--threshold 0.5`."
            )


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
    if is_edge:
        raise InputError(
            f"{sheet.path}, line {row.line} could be a comment or an edge. If it is an edge, put "
            "its first name in quotes; if not, remove it."
        )
    return False
