"""`wscrl sortability` and `wscrl discover`, for a user's table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from tabulate import tabulate

from wscrl.arrays import Floats
from wscrl.config.sortability import Criterion, PairRule, SortingMethod
from wscrl.errors import InputError
from wscrl.evaluation.metrics.files import constants, distances
from wscrl.io.atomic import write_atomically
from wscrl.io.environment_files import UserEnvironments, grouped, split_table
from wscrl.io.file_kinds import ARRAYS, EXCEL, PARQUET
from wscrl.io.graph_file import named_after, read_graph, write_graph
from wscrl.io.numeric_table import Objections, as_numbers, without_incomplete
from wscrl.io.selection import Selection
from wscrl.io.table_file import read_table
from wscrl.progress import logger
from wscrl.sorting.bootstrap import QUANTILES, TooFewRows, resampled
from wscrl.sorting.criteria import pair_counts, scores_of, sortability_of
from wscrl.sorting.inputs import (
    as_adjacency,
    as_moments,
    dependent_columns,
    over_columns,
    warn_of_dependence,
)
from wscrl.sorting.moments import Moments

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_RESAMPLES = 200
# Of rows × columns², and of rows: beyond either, the default bootstrap would take long.
QUICK_WORK, QUICK_ROWS = 10**8, 200_000
PLOT_FORMATS = (".png", ".pdf", ".svg")


def measure_files(
    data: Path,
    graph: Path,
    criteria: Sequence[Criterion],
    pairs: PairRule,
    resamples: int | None,
    seed: int,
    plot: Path | None,
    selection: Selection,
) -> dict[str, Any]:
    _check_outputs([data, graph], plot=plot)
    objections = _without_r2 if "r2" in criteria else None
    table, digraph = read_variables(data, graph, selection, objections, is_dag=True)
    moments = Moments(table.x, table.names or [])
    with _about(graph):
        adjacency = as_adjacency(digraph, moments.names)
    if not adjacency.any():
        raise InputError(f"{graph} has no edges, so sortability is undefined.")
    counts, criteria = pair_counts(adjacency, pairs), list(dict.fromkeys(criteria))

    def measure(sample: Moments) -> list[float]:
        return [sortability_of(scores_of(name, sample, adjacency), counts) for name in criteria]

    with _about(data):
        values = measure(moments)
        if "r2" in criteria:
            warn_of_dependence(moments)
        intervals = _intervals(moments, measure, resamples, seed)
    if plot:
        from wscrl.sorting.figures import draw_criteria

        _save(draw_criteria(moments, adjacency, criteria, pairs), plot)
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
    try:
        draws = [*resampled(moments, measure, resamples or DEFAULT_RESAMPLES, seed)]
    except TooFewRows as error:
        if resamples:
            raise
        logger.warning(str(error))
        return []
    return np.quantile(draws, QUANTILES, axis=0).T.tolist()


def discover_file(
    data: Path,
    method: SortingMethod,
    out: Path | None,
    graph: Path | None,
    resamples: int,
    seed: int,
    plot: Path | None,
    selection: Selection,
    overwrite: bool,
    column: str | None,
    reference: str | None,
) -> dict[str, Any]:
    check_discovery_outputs([data, graph], out, plot, overwrite)
    objections = _without_r2 if method == "r2-sortnregress" else dependent_columns
    table, true = read_variables(data, graph, selection, objections, column, reference)
    if column:
        logger.info(f"{method} uses no interventions, so it reads only {table.titles[0]!r}.")
    # Imported late: a mistake in a file should not wait for scikit-learn.
    from wscrl.sorting.stability import discovered_graph

    with _about(data):
        moments = as_moments(table.x[table.environment == 0], table.names)
        found = discovered_graph(moments, method, resamples, seed)
    return discovery_result(found, true if graph else None, method, graph, out, plot)


def check_discovery_outputs(
    inputs: list[Path | None], out: Path | None, plot: Path | None, overwrite: bool
) -> None:
    _check_outputs(inputs, out, plot)
    if out:
        _check_graph_output(out, overwrite)


def discovery_result(
    found: nx.DiGraph,
    true: nx.DiGraph | None,
    method: str,
    graph: Path | None,
    out: Path | None,
    plot: Path | None,
) -> dict[str, Any]:
    """Writes the outputs. `true` was read from `graph`."""
    edges = [{"source": s, "target": t, **rest} for s, t, rest in found.edges(data=True)]
    result: dict[str, Any] = {"edges": edges}
    if true is not None:
        result |= distances(true, found, list(found), (graph, method))
    if out:
        write_graph(out, found)
    if plot:
        from wscrl.sorting.figures import draw_discovered

        _save(draw_discovered(found, method), plot)
    return result


def edges_as_text(result: Mapping[str, Any]) -> str:
    edges = result["edges"]
    lines = [tabulate(edges, "keys", floatfmt=".4g", disable_numparse=[0, 1]), ""] if edges else []
    scores = [
        f"{key.upper()} {result[key]}" for key in ("shd", "sid") if result.get(key) is not None
    ]
    count = len({frozenset((edge["source"], edge["target"])) for edge in edges})
    return "\n".join([*lines, ", ".join([f"{count} edges", *scores])])


def read_variables(
    data: Path,
    graph: Path | None,
    selection: Selection,
    objections: Objections | None,
    column: str | None = None,
    reference: str | None = None,
    is_dag: bool = False,
) -> tuple[UserEnvironments, nx.DiGraph]:
    """Without a `column` of environments, all rows are one. The graph is over the other columns."""
    if reference and not column:
        raise InputError("--reference needs --environment.")
    digraph = read_graph(graph, selection) if graph else nx.DiGraph()
    if is_dag and digraph.graph.get("by_twos"):
        logger.warning(
            f"Sortability needs directions, so 2 in {graph} counts as a weight after all."
        )
        digraph.remove_edges_from(digraph.graph["by_twos"])
    is_unnamed = digraph.graph.get("order") == "numbered"
    known = [] if is_unnamed else list(digraph)
    raw = read_table(data, known, Selection((column,) if column else ()))
    selection.check([*raw.names, *digraph.graph.get("columns", ())], data)
    if not raw.header and not {*known} <= {*raw.names}:
        raise InputError(f"{data} has no header, and its columns must be named as in {graph}.")
    if not raw.header:
        logger.warning(f"{data} has no header, so its columns are named 1, 2, ….")
    if column:
        table, labels = split_table(raw, column, known, selection, objections)
        rows = grouped(table.values, labels, reference, data)
        for warning in rows.warnings:
            logger.warning(warning)
    else:
        table = without_incomplete(as_numbers(raw, known, selection, objections), data)
        rows = UserEnvironments(table.values, np.zeros(len(table.values), int), [""])
    with _about(data):
        as_moments(table.values, table.names)  # For its checks, which come before the graph's.
    if graph:
        is_whole = len(digraph) == len(raw.names) and table.labels is None
        digraph = named_after(digraph, graph, raw.names if is_whole else table.names, data)
    skipped = {name.casefold() for name in table.left_out} - {*map(str.casefold, table.names)}
    if gone := [node for node in digraph if node.casefold() in skipped]:
        logger.warning(
            f"{len(gone)} nodes of {graph} are skipped columns, and go with their edges."
        )
        digraph.remove_nodes_from(gone)
    nodes = {node.casefold() for node in digraph}
    with _about(graph):
        digraph = over_columns(digraph, table.names)
    if nodes and (others := [name for name in table.names if name.casefold() not in nodes]):
        logger.warning(
            f"{graph} lacks {len(others)} of the columns, such as {others[0]!r}. "
            "They count as variables without edges."
        )
    return replace(rows, names=table.names), digraph


def _without_r2(values: Floats, names: list[str]) -> dict[Any, str]:
    return constants(values, names) | dependent_columns(values, names)


@contextmanager
def _about(path: Path | None) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _check_outputs(
    inputs: list[Path | None], out: Path | None = None, plot: Path | None = None
) -> None:
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot {plot} must end in one of {', '.join(PLOT_FORMATS)}.")
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, (out, plot)):
        if path.resolve() in taken:
            raise InputError(
                f"{path} is named twice, and would be overwritten. Choose another name."
            )
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Name the file to write.")
        taken.append(path.resolve())


def _check_graph_output(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() in EXCEL | PARQUET | ARRAYS:
        raise InputError(f"--out writes .csv, .graphml, .gml or .dot, not {out.suffix}.")
    if out.exists() and not overwrite and not _is_plain_graph(out):
        raise InputError(f"{out} exists and is no graph. Name another file, or give --overwrite.")


def _is_plain_graph(path: Path) -> bool:
    """Not notes that read as comments, nor a table that has `from` and `to` among its columns."""
    logger.disabled = True  # What reading it would warn of is of no concern.
    try:
        facts = read_graph(path).graph
    except InputError:
        return False
    finally:
        logger.disabled = False
    return facts.get("columns", set()) <= {"", "weight", "mark", "dir"} and bool(
        facts or not path.stat().st_size
    )


def _save(figure: "Figure", path: Path) -> None:
    content = BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=200)
    write_atomically(path, content.getvalue())
