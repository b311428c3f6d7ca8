"""Graph finders on observed variables: `wscrl discover` beyond sorting."""

from pathlib import Path
from typing import Any

import gies
import networkx as nx
import numpy as np
import torch

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.evaluation import DcdiSpec, EncoSpec
from wscrl.errors import InputError, with_suggestion
from wscrl.estimator.files import Grouping
from wscrl.estimator.restarts import laptop_config
from wscrl.evaluation.finders import dcdi, enco
from wscrl.evaluation.metrics.files import constants
from wscrl.io.environment_files import Targets, UserEnvironments, read_targets
from wscrl.io.selection import Selection, ignore_flag
from wscrl.progress import logger
from wscrl.sorting.files import check_discovery_outputs, discovery_result, read_variables
from wscrl.sorting.inputs import dependent_columns
from wscrl.sorting.studies import equivalence_class

INTERVENTIONAL = ("gies", "dcdi", "enco")
MOST_VARIABLES = 100


def find_graph(
    method: str,
    x: Floats,
    environment: Integers,
    hit: Adjacency,
    settings: tuple[EncoSpec, DcdiSpec],
    seed: int,
) -> Adjacency:
    """`hit` is (environments, variables). An undirected edge is set in both directions."""
    if method not in INTERVENTIONAL:
        return equivalence_class(method, x[environment == 0], seed)  # type: ignore[arg-type]
    x = (x - x[environment == 0].mean(axis=0)) / x[environment == 0].std(axis=0)
    if method == "gies":
        regimes = [x[environment == e] for e in range(len(hit))]
        # Its score has no intercepts.
        regimes = [each - each.mean(axis=0) for each in regimes]
        return gies.fit_bic(regimes, [np.flatnonzero(row).tolist() for row in hit])[0] != 0
    samples, hits = torch.from_numpy(x).float(), torch.from_numpy(hit[environment])
    if method == "dcdi":
        return dcdi.find_given(samples, hits, settings[1], seed)
    changed = hits.any(dim=1)
    return enco.find_given(samples[~changed], samples[changed], hits[changed], settings[0], seed)


def discover_file(
    data: Path,
    method: str,
    out: Path | None,
    graph: Path | None,
    seed: int,
    plot: Path | None,
    selection: Selection,
    grouping: Grouping,
    overwrite: bool,
) -> dict[str, Any]:
    check_discovery_outputs([data, graph, grouping.targets], out, plot, overwrite)
    if (grouping.targets and not grouping.column) or (
        method in INTERVENTIONAL and grouping.column and not grouping.targets
    ):
        raise InputError(f"Give {method} --environment and --targets together, or neither.")
    if method == "enco" and not grouping.targets:
        raise InputError(
            "enco orients edges by interventions, so it needs --environment and --targets."
        )
    table, true = read_variables(
        data, graph, selection, dependent_columns, grouping.column, grouping.reference
    )
    names = table.names or []
    if not 2 <= len(names) <= MOST_VARIABLES:
        raise InputError(
            f"{data} has {len(names)} columns, and {method} takes 2 to {MOST_VARIABLES}."
        )
    hit = np.zeros((len(table.titles), len(names)), bool)
    if method in INTERVENTIONAL and grouping.targets:
        hit = _hits(read_targets(grouping.targets, table.titles), table, grouping.targets)
    elif grouping.column:
        logger.info(f"{method} uses no interventions, so it reads only {table.titles[0]!r}.")
    _check_rows(method, table, data)
    config = laptop_config()
    found = find_graph(
        method, table.x, table.environment, hit, (config.scaling.enco, config.discovery.dcdi), seed
    )
    digraph = nx.from_numpy_array(found, create_using=nx.DiGraph, edge_attr=None, nodelist=names)
    result = discovery_result(digraph, true if graph else None, method, graph, out, plot)
    for edge in result["edges"]:
        edge["directed"] = not digraph.has_edge(edge["target"], edge["source"])
    return result


def _check_rows(method: str, table: UserEnvironments, path: Path) -> None:
    """Every finder learns the mechanisms from the rows that spare them, the reference above all."""
    names, reference = table.names or [], table.x[table.environment == 0]
    where = f"the reference of {path}" if len(table.titles) > 1 else path
    if len(reference) <= len(names) + 3:
        raise InputError(f"{where} has {len(reference)} rows, which is too few for {method}.")
    if problems := constants(reference, names) | dependent_columns(reference, names):
        raise InputError(
            f"In {where}, {'; '.join(problems.values())}. Skip it with `{ignore_flag(problems)}`."
        )


def _hits(targets: Targets, table: UserEnvironments, path: Path) -> Adjacency:
    names = table.names or []
    places = {name.casefold(): i for i, name in enumerate(names)}
    hit = np.zeros((len(table.titles), len(names)), bool)
    for e, each in enumerate(targets.of):
        for name in (targets.variables[i] for i in each):
            if name.casefold() not in places:
                raise InputError(f"{path}: there is no column {with_suggestion(name, names)}.")
            hit[e, places[name.casefold()]] = True
    return hit
