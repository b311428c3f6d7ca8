"""`wscrl discover`: a graph over the columns of a user's table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import networkx as nx
import numpy as np
from tabulate import tabulate

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.evaluation import DcdiSpec, EncoSpec
from wscrl.errors import InputError, with_suggestion
from wscrl.estimator.defaults import DCDI, ENCO
from wscrl.estimator.reference import with_reference
from wscrl.evaluation.metrics.graph_files import distances
from wscrl.io.environment_files import Grouping, UserEnvironments
from wscrl.io.graphs.graph_file import write_graph
from wscrl.io.outputs import check_outputs, save_figure
from wscrl.io.selection import Selection
from wscrl.io.targets_file import Targets, read_targets, targets_from
from wscrl.progress import logger
from wscrl.sorting import finders
from wscrl.sorting.api import graph_by
from wscrl.sorting.files import about, read_variables, without_r2
from wscrl.sorting.independence import dependence_of_rows, independent_step
from wscrl.sorting.inputs import as_moments, dependent_columns

INTERVENTIONAL = ("gies", "dcdi", "enco")
# These leave a constant column without edges. The others need its R².
TAKE_CONSTANTS = ("var-sortnregress", "random-sortnregress")


@dataclass(frozen=True)
class Search:
    """`every` keeps only so far apart rows, and vouches that they are independent."""

    method: str
    resamples: int
    seed: int
    every: int | None


def find_graph(
    method: str,
    x: Floats,
    environment: Integers,
    hit: Adjacency,
    settings: tuple[EncoSpec, DcdiSpec],
    seed: int,
) -> Adjacency:
    """`hit` is (environments, variables). An undirected edge is set in both directions."""
    reference = x[environment == 0]
    if method not in INTERVENTIONAL:
        return finders.find_class(cast(finders.ClassFinder, method), reference, seed)
    from wscrl.evaluation.finders import interventional  # The others need no torch.

    order = finders.standard_order(reference)
    return interventional.find_graph(method, x, environment, hit, order, settings, seed)


def discover_file(
    data: Path,
    search: Search,
    graph: Path | None,
    out: Path | None,
    plot: Path | None,
    selection: Selection,
    grouping: Grouping,
    overwrite: bool,
) -> dict[str, Any]:
    check_outputs([data, graph, grouping.targets], out, plot, overwrite)
    _check_flags(search, grouping)
    objections = dependent_columns if search.method in TAKE_CONSTANTS else without_r2
    table, true = read_variables(data, graph, selection, objections, grouping)
    listed = read_targets(grouping.targets, selection) if grouping.targets else None
    if grouping.column:
        table = with_reference(table, grouping.reference, listed, data)
    targets = None if listed is None else targets_from(listed, table.titles, grouping.targets)
    with about(data):
        found = _found(_independent_rows(table, search), targets, search)
    edges = [{"source": s, "target": t, **rest} for s, t, rest in found.edges(data=True)]
    result: dict[str, Any] = {"edges": edges}
    if graph:
        result |= distances(true, found, list(found), (graph, search.method))
    if out:
        write_graph(out, found)
    if plot:
        from wscrl.sorting.figures import draw_discovered

        save_figure(draw_discovered(found, search.method), plot)
    return result


def edges_as_text(result: Mapping[str, Any]) -> str:
    edges = result["edges"]
    lines = [tabulate(edges, "keys", floatfmt=".4g", disable_numparse=[0, 1]), ""] if edges else []
    scores = [
        f"{key.upper()} {result[key]}" for key in ("shd", "sid") if result.get(key) is not None
    ]
    count = len({frozenset((edge["source"], edge["target"])) for edge in edges})
    return "\n".join([*lines, ", ".join([f"{count} edges", *scores])])


def _check_flags(search: Search, grouping: Grouping) -> None:
    method = search.method
    if grouping.reference is not None and not grouping.column:
        raise InputError("--reference needs --environment.")
    if search.resamples and method in INTERVENTIONAL:
        raise InputError(f"--bootstrap is not for {method}.")
    lacks_targets = method in INTERVENTIONAL and grouping.column and not grouping.targets
    if lacks_targets or (grouping.targets and not grouping.column):
        raise InputError(f"Give {method} --environment and --targets together, or neither.")
    if method == "enco" and not grouping.targets:
        raise InputError(
            "enco orients edges by interventions, so it needs --environment and --targets."
        )


def _independent_rows(table: UserEnvironments, search: Search) -> UserEnvironments:
    """Those of the environments that the method reads."""
    count = len(table.titles) if search.method in INTERVENTIONAL else 1
    if count < len(table.titles):
        logger.info(f"{search.method} uses no interventions, so it reads only {table.titles[0]!r}.")
    groups = [np.flatnonzero(table.environment == e)[:: search.every] for e in range(count)]
    for title, rows in zip(table.titles, groups, strict=False):
        if not search.every and (reason := dependence_of_rows(table.x[rows], table.names or [])):
            step = independent_step(table.x[rows])
            raise InputError(
                f"The rows{f' of {title!r}' if title else ''} are not independent: {reason}. "
                "That makes unrelated columns look related. "
                + f"Keep only rows that are far enough apart, with `--every {step}`. " * bool(step)
                + "If the rows are independent samples all the same, give `--every 1`."
            )
    rows = np.concatenate(groups)
    return replace(table, x=table.x[rows], environment=table.environment[rows])


def _found(table: UserEnvironments, targets: Targets | None, search: Search) -> nx.DiGraph:
    """Every finder learns the mechanisms from the rows that spare them, the reference above all."""
    moments = as_moments(table.x[table.environment == 0], table.names)
    if search.method not in INTERVENTIONAL:
        return graph_by(search.method, moments, search.resamples, search.seed)
    finders.check_size(search.method, moments)
    hit = _hits(targets, table)
    found = find_graph(search.method, table.x, table.environment, hit, (ENCO, DCDI), search.seed)
    return finders.marked_graph(found, moments.names)


def _hits(targets: Targets | None, table: UserEnvironments) -> Adjacency:
    names = table.names or []
    places = {name.casefold(): i for i, name in enumerate(names)}
    hit = np.zeros((len(table.titles), len(names)), bool)
    if targets is None:
        return hit
    for e, each in enumerate(targets.of):
        for name in (targets.variables[i] for i in each):
            if name.casefold() not in places:
                raise InputError(f"--targets: there is no column {with_suggestion(name, names)}.")
            hit[e, places[name.casefold()]] = True
    return hit
