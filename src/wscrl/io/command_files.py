"""The files through which wscrl and a plug-in's command talk to each other."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from wscrl.arrays import Integers
from wscrl.errors import InputError, InterfaceError
from wscrl.io.graphs.graph_file import read_graph
from wscrl.io.store.shards import Arrays
from wscrl.io.tables.table_file import read_table

FORMAT_VERSION = 1
CODES = "codes.csv"
GRAPH = "graph.csv"


def write_task(folder: Path, train: Arrays, test: Arrays, settings: Mapping[str, Any]) -> None:
    for name, arrays in (("train", train), ("test", test)):
        parts = [_columns(key, array) for key, array in arrays.items()]
        # Nine digits give a float32 back.
        pd.concat(parts, axis=1).to_csv(folder / f"{name}.csv", index=False, float_format="%.9g")
    fields = {"format_version": FORMAT_VERSION, **settings}
    (folder / "settings.json").write_text(json.dumps(fields, indent=1), encoding="utf-8")


def _columns(key: str, array: Any) -> pd.DataFrame:
    """x0, x1, … for `x`, and x0_after, … for `x_after`."""
    if array.ndim == 1:
        return pd.DataFrame({key: array})
    stem, joint, suffix = key.partition("_")
    return pd.DataFrame(array, columns=[f"{stem}{i}{joint}{suffix}" for i in range(array.shape[1])])


def read_codes_of(folder: Path, rows: int, variables: int, needs_pairs: bool) -> Arrays:
    """As a run stores them. A value that is no finite number is kept, as that of a diverged run."""
    if not (path := folder / CODES).is_file():
        raise InterfaceError(f"The command wrote no {CODES} into the folder that it was given.")
    names = _names(variables)
    raw = read_table(path, names)
    cells = raw.cells.set_axis([name.lower() for name in raw.names], axis=1)
    cells = cells.dropna(how="all") if len(cells) > rows else cells
    after = [f"{name}_after" for name in names]
    for name in (name for name in names + [*after, "target"] * needs_pairs if name not in cells):
        raise InterfaceError(f"{CODES} lacks the column {name}. It has {', '.join(raw.names)}.")
    if len(cells) != rows or f"z{variables}" in cells:
        raise InterfaceError(
            f"{CODES} must have the {rows:,} rows of test.csv, and {variables} variables. It has "
            f"{len(cells):,} rows of {', '.join(raw.names)}."
        )
    halves = {"z": names} | ({"z_after": after} if {*after} <= {*cells} else {})
    try:
        codes = {key: cells[each].to_numpy(np.float32)[..., None] for key, each in halves.items()}
    except ValueError as error:
        raise InterfaceError(f"{CODES} must hold numbers: {error}.") from None
    if "target" in cells:
        target = pd.to_numeric(cells["target"], errors="coerce")
        if not target.isin(range(variables + 1)).all():
            raise InterfaceError(f"{CODES}: a target is 0 for none, or i + 1 for the variable zi.")
        codes["target"] = target.to_numpy(np.int64)
    return codes


def read_lags_of(folder: Path, variables: int, is_series: bool) -> Integers | None:
    """Of each edge (causes, effects), and -1 where there is none. None if it wrote no graph."""
    if not (path := folder / GRAPH).is_file():
        return None
    try:
        graph = read_graph(path)
    except InputError as error:
        raise InterfaceError(str(error)) from None
    names = _names(variables)
    for node in {*graph} - {*names}:
        raise InterfaceError(f"{GRAPH} has the node {node!r}. Its nodes are z0 to {names[-1]}.")
    if is_series and graph.edges and not graph.graph.get("has_lags"):
        raise InterfaceError(f"{GRAPH} of a series needs the column lag.")
    if not (is_series or nx.is_directed_acyclic_graph(graph)):
        raise InterfaceError(f"{GRAPH} has a cycle, which only the graph of a series may have.")
    lags = np.full((variables, variables), -1)
    for cause, effect, own in graph.edges(data="lags", default=[0]):
        lags[names.index(cause), names.index(effect)] = min(own)
    return lags


def _names(variables: int) -> list[str]:
    return [f"z{i}" for i in range(variables)]
