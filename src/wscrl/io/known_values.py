"""A table of known values for a few rows of a user's data."""

import re
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.io.selection import Selection
from wscrl.io.tables.numeric_table import as_numbers, number_in
from wscrl.io.tables.row_labels import plain_label
from wscrl.io.tables.table_file import ID_NAME, RawTable, read_table
from wscrl.io.times import dates_of

ROW = "row"
KEY_NAME = re.compile(rf"{ROW}|time|date|timestamp|{ID_NAME.pattern}", re.IGNORECASE)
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
    rows = None
    skipped = raw.names[:has_index]
    named = [i for i, name in enumerate(raw.header) if KEY_NAME.fullmatch(name)]
    shared = [i for i, name in enumerate(raw.header) if name and _may_be_key(name, cells[i], keys)]
    for key in (int(has_index), *named, *shared, 0):
        if (rows := _by_key(raw, cells[key], keys, len(cells) != len(keys))) is not None:
            skipped.append(raw.names[key])
            break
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
    own = _titled(keys, title)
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
    if ((rows := every.get_indexer(labels)) < 0).any():
        rows = _by_times(column, own[0], rows, raw.path)
    for line, label in column[rows < 0].items():
        raise InputError(f"{raw.path}, line {line}: the data have no {title or 'row'} {label!r}.")
    for label in column[pd.Index(rows).duplicated()]:
        raise InputError(f"{raw.path} has the {title or 'row'} {label!r} twice.")
    return rows


def _may_be_key(title: str, column: pd.Series, keys: pd.DataFrame) -> bool:
    """A full column of words or whole numbers, by which the data tell their rows apart too."""
    if column.isna().any() or not any(cells.is_unique for cells in _titled(keys, title)):
        return False
    return not (column.astype(str).map(number_in) % 1 > 0).any()


def _titled(keys: pd.DataFrame, title: str) -> list[pd.Series]:
    return [cells for name, cells in keys.items() if str(name).casefold() == title.casefold()]


def _readings(cells: pd.Series) -> list[pd.Index]:
    """As dates, if its first cell is one. A number would be read as some time in 1970."""
    texts = cells.astype(str).str.strip()
    is_date = any(dates.notna().all() for dates in dates_of(texts[:1]))
    if not is_date or np.isfinite(number_in(texts.iloc[0])):
        return []
    return [pd.Index(dates) for dates in dates_of(texts)]


def _by_times(asked: pd.Series, times: pd.Series, by_text: Integers, path: Path) -> Integers:
    """They may be written in another way. The reading that finds the most rows wins."""
    found = [
        np.where(wanted.isna(), -1, every.get_indexer(wanted))
        for every, wanted in product(_readings(times), _readings(asked))
        if every.is_unique and not every.hasnans
    ]
    if len({(*rows,) for rows in found if rows.min() >= 0}) > 1:
        raise InputError(
            f"The dates of {path} fit the data's with day and month either way round. Write both "
            "files' dates alike."
        )
    return max([by_text, *found], key=lambda rows: (rows >= 0).sum())


def _plain(cells: pd.Series) -> pd.Index:
    return pd.Index(cells.astype(str).str.strip().map(plain_label))
