"""The file that `wscrl what-if` writes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically, write_npz
from wscrl.io.tables.csv_text import as_csv

SUFFIXES = (".csv", ".parquet", ".npz")
ENDS = ("low", "high")
MARK = b"wscrl what-if, format version 1"


def check_out(out: Path, has_columns: bool) -> None:
    if out.suffix.lower() not in (SUFFIXES if has_columns else SUFFIXES[-1:]):
        kinds = "a .csv, .parquet or .npz" if has_columns else "an .npz for images"
        raise InputError(f"--out must be {kinds}, not {out}.")
    if out.exists():
        raise InputError(f"{out} exists, and is never replaced. Name another file.")


def with_intervals(
    table: pd.DataFrame, places: Integers, sensors: list[str], outcome: Sequence[Floats]
) -> pd.DataFrame:
    """The table with new values in those rows, and after its own columns the intervals' ends.

    Its other rows have no values there, since they were not read. A screen may lack some sensors.
    """
    titles = [str(title) or str(i + 1) for i, title in enumerate(table.columns)]
    own = {title.casefold(): i for i, title in enumerate(titles)}
    own |= {title: i for i, title in enumerate(titles)}
    columns = np.array([own.get(name, own.get(name.casefold(), -1)) for name in sensors])
    order = np.argsort(columns)[(columns < 0).sum() :]
    columns = columns[order]
    rows, low, high = (np.full((len(table), len(columns)), np.nan) for _ in outcome)
    rows[places], low[places], high[places] = (each[:, order] for each in outcome)
    changed = table.copy()
    changed.isetitem([*columns], pd.DataFrame(rows, table.index))
    names = [f"{table.columns[i]}_{end}" for i in columns for end in ENDS]
    for name in {*names} & {*map(str, table.columns)}:
        raise InputError(f"The data have a column {name!r}, as an interval would. Rename it.")
    ends = np.stack([low, high], axis=2).reshape(len(table), -1)
    return pd.concat([changed, pd.DataFrame(ends, table.index, names)], axis=1)


def write_table(out: Path, table: pd.DataFrame) -> None:
    if out.suffix.lower() == ".csv":
        write_atomically(out, as_csv(table).encode())
        return
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"The data have two columns {name!r}, which Parquet cannot hold.")
    write_atomically(out, table.apply(_typed).to_parquet(index=False))


def _typed(column: pd.Series) -> pd.Series:
    """Text that was a number in a CSV file is one again, unless it would lose a leading zero."""
    if column.dtype.kind == "O" and not column.astype(str).str.match(r"0\d").any():
        with suppress(ValueError, TypeError):
            return pd.to_numeric(column)
    return column


def write_arrays(out: Path, outcome: Sequence[Floats], **more: Any) -> None:
    arrays = dict(zip(("x", *ENDS), outcome, strict=True))
    write_npz(out, arrays | {key: np.asarray(a) for key, a in more.items() if a is not None}, MARK)
