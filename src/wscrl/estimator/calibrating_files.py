"""`wscrl calibrate`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wscrl.config.plugins import load_plugins
from wscrl.estimator.calibrating import calibrated
from wscrl.estimator.familiarity import familiar_rows
from wscrl.estimator.files import update_model
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.reading import places_of, read_rows, whole_table
from wscrl.io.known_values import read_known
from wscrl.io.selection import Selection


def calibrate_files(
    model: Path, data: Sequence[Path], against: Path, plugins: Sequence[Path], selection: Selection
) -> dict[str, Any]:
    """`selection` chooses among the known columns, since the model knows the data's."""
    load_plugins(map(str, plugins))
    fitted = update_model(model, partial(_calibrated, data, against, selection))
    return {
        "variables": {
            name: {
                "column": column,
                "unit": scale.unit,
                "known_rows": scale.known_rows,
                "error": scale.error * abs(scale.slope) if scale.known_rows else None,
                "description": scale.description,
            }
            for column, (name, scale) in enumerate(
                zip(fitted.variables, fitted.scales, strict=True)
            )
        },
        "edges": [
            {"source": source, "target": target, "slope": slope}
            for source, target, slope in fitted.graph.edges(data="slope")
        ],
    }


def _calibrated(
    data: Sequence[Path], against: Path, selection: Selection, fitted: Fitted
) -> Fitted:
    of_rows = replace(selection, columns=(), ignore=())
    seen = read_rows(fitted, data, of_rows)
    x = familiar_rows(fitted, seen.x, seen, data[0], selection)
    places, length = places_of(seen)
    codes = np.full((length, len(fitted.variables)), np.nan)
    codes[places] = fitted.codes(x, data[0], seen.kept)
    keys = pd.DataFrame({"": seen.labels} if seen.labels else {}, places).reindex(range(length))
    if (table := whole_table(fitted, data[0], seen, of_rows)) is not None:
        others = table.drop(columns=table.columns[table.columns.isin(fitted.columns or ())])
        keys = keys.join(others.loc[:, ~others.columns.duplicated() & (others.columns != "")])
        # Empty lines are no rows, so they do not count.
        keys, codes = keys[is_row := table.notna().any(axis=1).to_numpy()], codes[is_row]
    known = read_known(against, keys, fitted.columns or [], selection.of_table(len(data)))
    codes = codes[known.rows]
    is_read = ~np.isnan(codes[:, 0])
    values = {title: column[is_read] for title, column in known.values.items()}
    return calibrated(fitted, codes[is_read], values)


def as_text(result: dict[str, Any]) -> str:
    lines = []
    for name, each in result["variables"].items():
        before = f"z{each['column']}"
        lines.append(f"{before}{f' is {name}' * (name != before)}: {each['description']}")
    edges = ("{source} → {target} (slope {slope:+.3g})".format(**each) for each in result["edges"])
    return "\n".join([*lines, *edges])
