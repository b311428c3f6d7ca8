"""`wscrl sortability` and `wscrl discover`, for a user's table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from tabulate import tabulate

from wscrl.arrays import Adjacency
from wscrl.config.sortability import Criterion, PairRule, SortingMethod
from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.io.graph_file import read_graph, write_edges
from wscrl.io.numeric_table import read_numeric_table
from wscrl.progress import logger
from wscrl.sorting.bootstrap import QUANTILES, TooFewRows, resampled
from wscrl.sorting.criteria import pair_counts, scores_of, sortability_of
from wscrl.sorting.inputs import as_adjacency, as_moments, warn_of_dependence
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
) -> dict[str, Any]:
    _check_outputs([data, graph], plot=plot)
    moments, adjacency = _read(data, graph)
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
) -> dict[str, Any]:
    _check_outputs([data, graph], out, plot)
    moments, true = _read(data, graph)
    # Imported late: a mistake in a file should not wait for scikit-learn.
    from wscrl.evaluation.metrics.graph_distance import shd, sid
    from wscrl.sorting.stability import discovered_graph

    with _about(data):
        found = discovered_graph(moments, method, resamples, seed)
    edges = [{"source": s, "target": t, **rest} for s, t, rest in found.edges(data=True)]
    result: dict[str, Any] = {"edges": edges}
    if graph:
        guess = nx.to_numpy_array(found, moments.names, dtype=bool, weight=None)
        result |= {"shd": shd(true, guess), "sid": sid(true, guess)}
    if out:
        write_edges(out, found.edges)
    if plot:
        from wscrl.sorting.figures import draw_discovered

        _save(draw_discovered(found, method), plot)
    return result


def edges_as_text(result: Mapping[str, Any]) -> str:
    edges = result["edges"]
    lines = [tabulate(edges, "keys", floatfmt=".4g", disable_numparse=[0, 1]), ""] if edges else []
    distances = [f"{name.upper()} {result[name]}" for name in ("shd", "sid") if name in result]
    return "\n".join([*lines, ", ".join([f"{len(edges)} edges", *distances])])


def _read(data: Path, graph: Path | None) -> tuple[Moments, Adjacency]:
    digraph = read_graph(graph) if graph else nx.DiGraph()
    table = read_numeric_table(data, known=digraph)
    if graph and not table.has_header:
        raise InputError(f"{data} has no header, and its columns must be named as in {graph}.")
    if not table.has_header:
        logger.warning(f"{data} has no header, so its columns are named 1, 2, ….")
    with _about(data):
        moments = as_moments(table.values, table.names)
    with _about(graph):
        adjacency = as_adjacency(digraph, moments.names)
    known = {str(node).casefold() for node in digraph}
    if known and (others := [name for name in table.names if name.casefold() not in known]):
        logger.warning(
            f"{graph} lacks {len(others)} of the columns, such as {others[0]!r}. "
            "They count as variables without edges."
        )
    return moments, adjacency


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


def _save(figure: "Figure", path: Path) -> None:
    content = BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=200)
    write_atomically(path, content.getvalue())
