"""`wscrl what-if`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wscrl.config.plugins import load_plugins
from wscrl.errors import InputError
from wscrl.estimator.familiarity import familiar_rows
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.reading import places_of, read_rows, row_numbers, whole_table
from wscrl.estimator.roles import check_roles, environments_in, roles_in
from wscrl.estimator.saving import read_model
from wscrl.estimator.what_if import Span, WhatIf, of_log, of_rows
from wscrl.io.array_files import read_npz
from wscrl.io.file_kinds import H5AD
from wscrl.io.labels import Titles, titles_of
from wscrl.io.outcome_files import check_out, with_intervals, write_arrays, write_table
from wscrl.io.pair_files import UserPairs
from wscrl.io.screens.h5ad import read_cells
from wscrl.io.selection import Selection
from wscrl.io.series_files import Timeline, read_series
from wscrl.io.tables.numeric_table import THOUSANDS, number_in

Roles = Mapping[str, Any]


def what_if_files(
    model: Path,
    data: Path,
    assignments: Sequence[str],
    out: Path,
    span: Span,
    roles: Roles,
    plugins: Sequence[Path],
    selection: Selection,
) -> None:
    """`roles` name the columns of the environment, time, action and episode, if not as fitted."""
    load_plugins(map(str, plugins))
    fitted = read_model(model)
    check_out(out, has_columns=not fitted.features.is_image)
    do = _parsed(assignments, fitted.variables)
    given = {key: value for key, value in roles.items() if value}
    check_roles(fitted, given, span)
    seen = read_rows(fitted, [data], selection)
    x = familiar_rows(fitted, seen.x, seen, data, selection)
    table = whole_table(fitted, data, seen, selection)
    flag = None if selection.allow_extremes else "--allow-extremes"
    if fitted.kind == "series":
        sensors = replace(selection, columns=(*seen.names,)) if seen.names else selection
        log = read_series([data], _timeline(fitted, given, table), sensors)
        if table is not None:
            log = replace(log, rows=row_numbers(table)[log.rows])
        outcome = of_log(fitted, x, log, do, span, flag)
    else:
        labels = _environments(fitted, data, table, given.get("environment"))
        labels = None if labels is None else labels[places_of(seen)[0]]
        outcome = of_rows(fitted, x, do, labels, flag)
    _write(out, fitted, seen, table, outcome)


def _parsed(assignments: Sequence[str], variables: list[str]) -> dict[str | int, float]:
    """A name may be in any letter case."""
    spelling = {name.casefold(): name for name in variables}
    do: dict[str | int, float] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.rpartition("="))
        if not (name and np.isfinite(value := number_in(text))):
            raise InputError(
                f"--set takes a name and a number, as in speed=1.5, not {assignment!r}."
            )
        if THOUSANDS.fullmatch(text):
            raise InputError(f"--set: the comma in {text} could mark decimals or thousands.")
        if (name := spelling.get(name.casefold(), name)) in do:
            raise InputError(f"--set names {name} twice.")
        do[name] = value
    return do


def _timeline(fitted: Fitted, given: Roles, table: pd.DataFrame | None) -> Timeline:
    roles = (fitted.roles if table is None else roles_in(fitted, [*table])) | dict(given)
    if not roles.get("time"):
        raise InputError("This model is of a log. Name the column of its times with --time.")
    forms = fitted.dynamics.actions if fitted.dynamics else []
    # The actions of frames are a file, and that of the fit belongs to other frames.
    actions = (given if fitted.features.is_image else roles).get("action") if forms else None
    return Timeline(roles["time"], tuple(actions or ()), roles.get("episode"), forms)


def _environments(
    fitted: Fitted, data: Path, table: pd.DataFrame | None, asked: str | None
) -> Titles | None:
    """Of every row of the file."""
    if fitted.is_paired:
        return None
    if data.suffix.lower() == H5AD:
        table = read_cells(data).obs
    elif data.suffix.lower() == ".npz":
        asked_or_usual = asked or fitted.roles.get("environment") or "environment"
        arrays = read_npz(data, [], [asked_or_usual])
        if arrays:
            labels = arrays[asked_or_usual]
            return titles_of(labels, len(labels), data, "environments")
    return environments_in(fitted, pd.DataFrame() if table is None else table, asked, data)


def _write(
    out: Path, fitted: Fitted, seen: UserPairs, table: pd.DataFrame | None, outcome: WhatIf
) -> None:
    names = fitted.columns
    if screen := fitted.screen:
        outcome = WhatIf(*(screen.changed_cells(seen.x, seen.names, each) for each in outcome))
    if fitted.features.is_image:
        outcome = WhatIf(*(each.clip(0, 255).round().astype(np.uint8) for each in outcome))
    if out.suffix.lower() == ".npz":
        write_arrays(out, outcome, columns=names, label=seen.labels, kept=seen.kept)
        return
    places, length = places_of(seen)
    # Columns without names are read in the order of the file.
    sensors = names if names and (seen.names or table is None) else seen.titles
    sensors = sensors or [str(i + 1) for i in range(outcome.rows.shape[1])]
    if table is None:
        table = pd.DataFrame(0.0, range(length), sensors)
        if seen.labels:
            table.insert(0, "label", seen.labels, allow_duplicates=True)
    changed = with_intervals(table, places, sensors, outcome)
    write_table(out, changed[table.notna().any(axis=1)])
