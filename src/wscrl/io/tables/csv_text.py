"""CSV in which text stays text: a spreadsheet runs a cell as a formula unless `'` comes first."""

import re
from typing import Any

import pandas as pd

FORMULA = re.compile(r"'*[-+=@](?!([\d.]*|\d[\d.,]*|[\d.]+e[-+]?\d+|inf)$)")


def as_csv(frame: pd.DataFrame) -> str:
    safe = frame.copy()
    for place, kind in enumerate(frame.dtypes):
        if kind.kind == "O":
            cells = [*map(guarded, frame.iloc[:, place])]
            safe.isetitem(place, pd.Series(cells, frame.index, object))
    return safe.rename(columns=guarded).to_csv(index=False)


def guarded(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell
