"""A table of known values for a few rows of a user's data."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.io.selection import Selection
from wscrl.io.tables.numeric_table import as_numbers
from wscrl.io.tables.row_labels import plain_label
from wscrl.io.tables.table_file import ID_NAME, RawTable, read_table

ROW = "row"
HOW_TO_MATCH = (
    f"Give it a first column `{ROW}` that counts the data's rows from 1, or one that the data have "
    "too, such as an id or the time."
)


@dataclass(frozen=True)
class Known:
    """`rows` are places among the data's, and each column has a value or NaN for each of them."""

    rows: Integers
    values: dict[str, Floats]


def read_known(path: Path, keys: pd.DataFrame, sensors: list[str], selection: Selection) -> Known:
    """`keys` has a row for each of the data's, with its columns that are no sensors."""
    raw = read_table(path, (), selection, text_columns=",".join(filter(None, map(str, keys))))
    selection.check(raw.names, path)
    if raw.header is None:
        raise InputError(f"{path} has no header. Name each column after its variable.")
    cells = raw.cells.dropna(how="all")
    # pandas writes its index first, without a name.
    has_index = raw.header[0] == "" and len(raw.header) > 1
    rows, first = None, 0
    for first in range(1 + has_index)[::-1]:
        if (
            rows := _by_key(raw, cells[first], keys, is_needed=len(cells) != len(keys))
        ) is not None:
            break
    skipped = raw.names[: has_index if rows is None else first + 1]
    if rows is None and len(keys) in (len(cells), len(raw.cells)):
        cells = cells if len(keys) == len(cells) else raw.cells
        rows = np.arange(len(keys))
    if rows is None:
        raise InputError(
            f"{path} has {len(cells):,} rows, and the data {len(keys):,}. {HOW_TO_MATCH}"
        )
    unread = {*skipped, *sensors} - selection.asked(raw.names)
    wanted = selection.kept(raw.names)
    names = [
        name
        for name in raw.names
        if name in wanted and name.casefold() not in map(str.casefold, unread)
    ]
    if not names:
        raise InputError(f"{path} has no column of known values. Name one with --columns.")
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"{path} has two columns named {name!r}.")
    chosen = replace(selection, columns=(*names,), ignore=(), drop_incomplete=True)
    table = as_numbers(replace(raw, cells=cells, is_derived=True), names, chosen)
    return Known(rows[table.places], dict(zip(table.names, table.values.T, strict=True)))


def _by_key(
    raw: RawTable, column: pd.Series, keys: pd.DataFrame, is_needed: bool
) -> Integers | None:
    """The data's rows that one of its columns names, or None if that is no key."""
    title = (raw.header or [])[column.name]
    labels = _plain(column)
    own = [cells for name, cells in keys.items() if str(name).casefold() == title.casefold()]
    if title.casefold() == ROW and not own:
        own = [pd.Series(np.arange(len(keys)) + 1)]
    elif (
        not own and "" in keys and (ID_NAME.fullmatch(title) or labels.isin(_plain(keys[""])).all())
    ):
        own = [keys[""]]
    if not own or (not (every := _plain(own[0])).is_unique and not is_needed):
        return None
    if not every.is_unique:
        raise InputError(
            f"The data's {title!r} repeats, so it names no single row. Give a column that does, or "
            "the data and the known values of the same rows."
        )
    rows = every.get_indexer(labels)
    for line, label in column[rows < 0].items():
        raise InputError(f"{raw.path}, line {line}: the data have no {title or 'row'} {label!r}.")
    for label in column[labels.duplicated()]:
        raise InputError(f"{raw.path} has the {title or 'row'} {label!r} twice.")
    return rows


def _plain(cells: pd.Series) -> pd.Index:
    """Also with a space between a date and its time."""
    texts = cells.astype(str).str.strip().str.replace(r"(?<=\d)T(?=\d\d:)", " ", regex=True)
    return pd.Index(texts.map(plain_label))
