"""`wscrl evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from wscrl.config.plugins import load_plugins
from wscrl.estimator.evaluating import evaluate
from wscrl.estimator.familiarity import familiar_rows
from wscrl.estimator.reading import read_rows
from wscrl.estimator.saving import read_model
from wscrl.evaluation.metrics.files import constants
from wscrl.io.graphs.graph_file import named_after, read_graph
from wscrl.io.pair_files import UserPairs
from wscrl.io.selection import Selection
from wscrl.io.tables.dropouts import refuse_dropouts
from wscrl.io.tables.partners import partners_of
from wscrl.io.tables.table_file import RawTable, read_table
from wscrl.sorting.inputs import over_columns

ROW = "row of the observations"


def evaluate_files(
    model: Path,
    data: Sequence[Path],
    factors: Path,
    graph: Path | None,
    plugins: Sequence[Path],
    selection: Selection,
) -> dict[str, Any]:
    """`selection` chooses among the factors, since the model knows the data's columns."""
    load_plugins(map(str, plugins))
    fitted = read_model(model)
    true = read_graph(graph, selection.beside_a_table()) if graph else None
    of_rows = replace(selection, columns=(), ignore=())
    seen = read_rows(fitted, data, of_rows)
    x = familiar_rows(fitted, seen.x, seen, data[0], selection)
    of_factors = selection.of_table(len(data))
    raws = [_rows_of(seen, data[0]), read_table(factors, list(true or ()), of_factors)]
    selection.check(raws[1].names, factors)
    numbers, truth = partners_of(raws, selection, (), constants, first_columns=(ROW,))
    if not selection.allow_extremes:
        refuse_dropouts(truth.values, truth.names, truth.places, factors)
    x = x[numbers.values[:, 0].astype(int)]
    if graph and true is not None:
        true = named_after(true, graph, truth.names, factors, selection.by_order)
        true.remove_nodes_from(truth.left_out)
        true = over_columns(true, truth.names)
    return evaluate(fitted, x, truth.values, truth.names, true, data[0])


def _rows_of(seen: UserPairs, path: Path) -> RawTable:
    """The observations' numbers, which go through the pairing of rows with whatever labels them."""
    rows = seen.x.shape[0]
    labels = {"": seen.labels} if seen.labels else {}
    cells = pd.DataFrame(labels | {ROW: np.arange(rows) + 0.5})
    if seen.skipped is not None and seen.names:
        cells = pd.concat([cells, seen.skipped.reset_index(drop=True)], axis=1)
    kept = np.ones(rows, bool) if seen.kept is None else seen.kept
    placed = cells.set_axis(np.flatnonzero(kept) + 1).set_axis(range(cells.shape[1]), axis=1)
    return RawTable(path, placed.reindex(range(1, len(kept) + 1)), [*cells], is_derived=True)


def as_text(result: dict[str, Any]) -> str:
    matches = [
        (name, z, {1: "+", -1: "−"}.get(result["signs"][name]), result["correlations"][name])
        for name, z in result["matching"].items()
    ]
    headers = ("factor", "variable", "sign", "correlation")
    as_words = [0, 1, 2]
    which = tabulate(matches, headers, floatfmt=".3f", missingval="none", disable_numparse=as_words)
    scores = [(key, value) for key, value in result.items() if not isinstance(value, dict)]
    how_well = tabulate(scores, tablefmt="plain", floatfmt=".4g", missingval="undefined")
    return f"{which}\n\n{how_well}"
