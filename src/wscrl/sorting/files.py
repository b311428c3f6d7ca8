"""`wscrl sortability`, and reading a user's table together with its graph."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from scipy.special import chdtrc

from wscrl.arrays import Floats
from wscrl.config.sortability import MAX_VARIABLES, Criterion, PairRule
from wscrl.errors import InputError
from wscrl.evaluation.metrics.files import constants
from wscrl.io.environment_files import Grouping, UserEnvironments, grouped, split_table
from wscrl.io.graphs.graph_file import named_after, read_graph
from wscrl.io.outputs import check_outputs, save_figure
from wscrl.io.selection import Selection
from wscrl.io.tables.dropouts import refuse_dropouts
from wscrl.io.tables.numeric_table import Objections, as_numbers, holds_text, without_incomplete
from wscrl.io.tables.table_file import RawTable, read_table
from wscrl.progress import logger
from wscrl.sorting.bootstrap import QUANTILES, TooFewRows, resampled
from wscrl.sorting.criteria import pair_counts, scores_of, sortability_of, unexplained_by_all
from wscrl.sorting.independence import dependence_of_rows
from wscrl.sorting.inputs import (
    as_adjacency,
    as_moments,
    dependent_columns,
    over_columns,
    warn_of_dependence,
)
from wscrl.sorting.moments import Moments

DEFAULT_RESAMPLES = 200
# Beyond either, the default bootstrap would take long.
QUICK_WORK = 10**8  # Of rows × columns².
QUICK_ROWS = 200_000
# The chance that a column without edges is refused for depending on the others.
MOST_CHANCE = 1e-6


def measure_files(
    data: Path,
    graph: Path,
    criteria: Sequence[Criterion],
    pairs: PairRule,
    resamples: int | None,
    seed: int,
    plot: Path | None,
    selection: Selection,
    overwrite: bool,
) -> dict[str, Any]:
    check_outputs([data, graph], None, plot, overwrite)
    objections = without_r2 if "r2" in criteria else None
    table, digraph = read_variables(data, graph, selection, objections, Grouping(), sorts=True)
    moments = Moments(table.x, table.names or [])
    with about(graph):
        adjacency = as_adjacency(digraph, moments.names)
    if not adjacency.any():
        raise InputError(f"{graph} has no edges, so sortability is undefined.")
    counts = pair_counts(adjacency, pairs)
    criteria = list(dict.fromkeys(criteria))

    def measure(sample: Moments) -> list[float]:
        return [sortability_of(scores_of(name, sample, adjacency), counts) for name in criteria]

    with about(data):
        values = measure(moments)
        if "r2" in criteria:
            warn_of_dependence(moments)
        intervals = _intervals(moments, measure, resamples, seed)
    if plot:
        from wscrl.sorting.figures import draw_criteria

        save_figure(draw_criteria(moments, adjacency, criteria, pairs), plot)
    result: dict[str, Any] = {}
    for index, name in enumerate(criteria):
        result[f"{name}_sortability"] = values[index]
        if intervals:
            result[f"{name}_interval"] = intervals[index]
    return result


def _intervals(
    moments: Moments, measure: Callable[[Moments], list[float]], resamples: int | None, seed: int
) -> list[list[float]]:
    large = moments.rows * len(moments.names) ** 2 > QUICK_WORK or moments.rows > QUICK_ROWS
    if resamples is None and large:
        logger.info(f"The table is large, so intervals wait for --bootstrap {DEFAULT_RESAMPLES}.")
    if resamples == 0 or (resamples is None and large):
        return []
    if reason := dependence_of_rows(moments.values, moments.names):
        if resamples:
            raise InputError(f"A bootstrap needs independent rows, but {reason}. Leave it out.")
        logger.warning(f"There are no intervals, since {reason}.")
        return []
    try:
        draws = [*resampled(moments, measure, resamples or DEFAULT_RESAMPLES, seed)]
    except TooFewRows as error:
        if resamples:
            raise
        logger.warning(str(error))
        return []
    return np.quantile(draws, QUANTILES, axis=0).T.tolist()


def _with_related(
    objections: Objections, nodes: Collection[str], selection: Selection
) -> Objections:
    """An edge list cannot name a variable without edges. Any other column would change the R²."""

    def found_in(values: Floats, names: list[str]) -> dict[Any, str]:
        found = dict(objections(values, names))
        vouched = {*map(str.casefold, [*nodes, *selection.asked(names)])}
        rest = [i for i, name in enumerate(names) if name not in found]
        for name in _related(values[:, rest], [names[i] for i in rest], vouched):
            found[name] = (
                f"column {name!r} is not in the graph, yet changes others' R² (if it is a variable "
                "without edges, give --columns '*')"
            )
        return found

    return found_in


def _related(values: Floats, names: list[str], vouched: Collection[str]) -> list[str]:
    """Of the columns that nothing vouches for, those that depend on any others."""
    count = len(names)
    doubted = [name for name in names if name.casefold() not in vouched]
    if not doubted or not 2 <= count <= min(MAX_VARIABLES, len(values) - 2):
        return []
    evidence = -(len(values) - count / 2 - 1) * np.log(unexplained_by_all(Moments(values, names)))
    chances = dict(zip(names, chdtrc(count - 1, evidence), strict=True))
    return [name for name in doubted if chances[name] < MOST_CHANCE]


def read_variables(
    data: Path,
    graph: Path | None,
    selection: Selection,
    objections: Objections | None,
    grouping: Grouping,
    sorts: bool = False,
) -> tuple[UserEnvironments, nx.DiGraph]:
    """Without a column of environments, all rows are one.

    The graph is over the other columns. If the caller `sorts` by it, it is a DAG, and with any
    `objections` it must name every column that is related to others.
    """
    digraph = read_graph(graph, selection.beside_a_table(), is_dag=sorts) if graph else nx.DiGraph()
    known = [] if digraph.graph.get("order") == "numbered" else list(digraph)
    raw = read_table(data, known, selection, text_columns=grouping.column)
    selection.check([*raw.names, *digraph.graph.get("columns", ())], data)
    if not raw.header and not {*known} <= {*raw.names}:
        raise InputError(f"{data} has no header, and its columns must be named as in {graph}.")
    if not raw.header:
        logger.info(f"{data} has no header, so its columns are named 1, 2, ….")
    if known:
        remarks = _remarks(raw, known, selection)
        selection = replace(selection, ignore=(*selection.ignore, *remarks))
    if known and sorts and objections:
        objections = _with_related(objections, known, selection)
    if grouping.column:
        table, labels = split_table(raw, grouping, known, selection, objections)
        rows = grouped(table.values, labels, data)
    else:
        table = without_incomplete(as_numbers(raw, known, selection, objections), data)
        rows = UserEnvironments(table.values, np.zeros(len(table.values), int), [""])
    with about(data):
        as_moments(table.values, table.names)  # For its checks, which come before the graph's.
    if not selection.allow_extremes:
        for e in range(len(rows.titles)):
            own = rows.environment == e
            refuse_dropouts(table.values[own], table.names, table.places[own], data)
    if graph:
        is_whole = len(digraph) == len(raw.names) and table.labels is None
        names = raw.names if is_whole else table.names
        digraph = named_after(digraph, graph, names, data, selection.by_order)
    skipped = {name.casefold() for name in table.left_out} - {*map(str.casefold, table.names)}
    if gone := [node for node in digraph if node.casefold() in skipped]:
        logger.warning(
            f"{len(gone)} nodes of {graph} are skipped columns, and go with their edges."
        )
        digraph.remove_nodes_from(gone)
    nodes = {node.casefold() for node in digraph}
    with about(graph):
        digraph = over_columns(digraph, table.names)
    if nodes and (others := sorted(name for name in table.names if name.casefold() not in nodes)):
        logger.info(
            f"{graph} lacks {len(others)} of the columns, such as {others[0]!r}. "
            "They count as variables without edges."
        )
    return replace(rows, names=table.names), digraph


def _remarks(raw: RawTable, known: Collection[str], selection: Selection) -> list[str]:
    """Columns of text, or of nothing, that neither the graph nor `--columns` names."""
    wanted = {*map(str.casefold, [*known, *selection.asked(raw.names)])}
    return [
        name
        for name, (_, cells) in zip(raw.header or (), raw.cells.items(), strict=False)
        if name and name.casefold() not in wanted and (holds_text(cells) or cells.isna().all())
    ]


def without_r2(values: Floats, names: list[str]) -> dict[Any, str]:
    return constants(values, names) | dependent_columns(values, names)


@contextmanager
def about(path: Path | None) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
