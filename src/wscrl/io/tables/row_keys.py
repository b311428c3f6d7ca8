"""Columns that two tables share, and that tell which of their rows belong together."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from wscrl.arrays import Integers
from wscrl.errors import InputError
from wscrl.io.selection import Selection, ignore_flag
from wscrl.io.tables.numeric_table import NumericTable, holds_text, number_in
from wscrl.io.tables.row_labels import LEAST_COUNTED, counts_rows, plain_label
from wscrl.io.tables.table_file import ID_NAME, RawTable

BY_ORDER = "If the rows are in the same order, give --by-order."
Keys = tuple[list[str], list[str]]


class Twins(NamedTuple):
    """A column of one name in two tables. It `is_data` if both read it as a variable."""

    name: str
    ours: pd.Series
    theirs: pd.Series
    is_data: bool

    def hold_the_same(self) -> bool:
        """In any order."""
        return np.array_equal(np.sort(self.ours), np.sort(self.theirs))

    def follow_the_files(self) -> bool:
        """As a line's number does, which says nothing about partners."""
        return all(
            pd.to_numeric(column, errors="coerce").is_monotonic_increasing
            for column in (self.ours, self.theirs)
        )


def key_columns(
    raws: Sequence[RawTable], known: Collection[str], selection: Selection
) -> list[str]:
    """A column of both tables that names or counts the same rows in each is no data."""
    first, second = ({name.casefold(): name for name in raw.header or ()} for raw in raws)
    vouched = {"", *map(str.casefold, [*known, *selection.asked(first.values())])}
    keys = list[str]()
    for key in sorted((first.keys() & second.keys()) - vouched):
        names = first[key], second[key]
        ours, theirs = (
            raw.cells[raw.names.index(name)].dropna() for raw, name in zip(raws, names, strict=True)
        )
        if ours.dtype.kind == "f" and (ours % 1 != 0).any():
            continue
        if len(ours) < 3 or not (ours.map(str).is_unique and theirs.map(str).is_unique):
            continue
        numbers = [np.array([*map(number_in, map(str, each))]) for each in (ours, theirs)]
        is_text = all(np.isinf(each).all() for each in numbers)
        is_whole = len(ours) >= LEAST_COUNTED and all((n.round() == n).all() for n in numbers)
        is_same = {*map(plain_label, ours)} == {*map(plain_label, theirs)}
        if (is_text or is_whole) and (is_same or all(map(counts_rows, numbers))):
            keys += names
    return keys


def skipped_keys(first: NumericTable, second: NumericTable) -> Keys | None:
    """Each row's name, by one skipped column, by several together, or by two with other names."""
    twins = [each for each in _twins_of(first, second) if not each.is_data]
    keys = [each for each in twins if _is_key(each)]
    for each in keys:
        if not each.follow_the_files():
            return _joined([each])
    parts = [each for each in twins if each.hold_the_same() and each.name not in _names(keys)]
    if _tell_rows_apart(parts):
        return _joined(parts)
    theirs = {frozenset(labels): labels for labels in _names_of_rows(second)}
    for ours in _names_of_rows(first):
        if theirs.get(frozenset(ours), ours) != ours:
            return ours, theirs[frozenset(ours)]
    return _joined(keys[:1]) if keys else None


def refuse_unread_keys(
    tables: tuple[NumericTable, NumericTable],
    rows: tuple[Integers, Integers],
    vouched: Collection[str],
    by_order: bool,
    where: object,
) -> None:
    """Columns with the same values in both tables must agree with the pairing `rows`."""
    alike = [each for each in _twins_of(*tables) if each.hold_the_same()]
    data = [each for each in alike if each.is_data and each.name not in vouched]
    leaves_data = len(data) < min(len(table.names) for table in tables)
    whole = [each for each in data if (each.ours % 1 == 0).all() and each.ours.nunique() > 1]
    if leaves_data and len(whole) > 1 and _tell_rows_apart(whole):
        raise InputError(
            f"{where}: the columns {', '.join(_names(whole))} are in both tables, and together "
            f"name the rows. If they are labels, give `{ignore_flag(_names(whole))}`; if "
            "variables, --columns '*'."
        )
    if by_order:
        return
    for each in alike:
        agrees = np.array_equal(each.ours.iloc[rows[0]], each.theirs.iloc[rows[1]])
        if agrees or each.ours.nunique() < LEAST_COUNTED or each.follow_the_files():
            continue
        is_usable = each.is_data and leaves_data and each.ours.is_unique
        raise InputError(
            f"{where}: column {each.name!r} has the same values in both tables, but in another "
            "order. "
            + f"To pair the rows by it, give `{ignore_flag([each.name])}`. " * is_usable
            + BY_ORDER
        )


def _twins_of(first: NumericTable, second: NumericTable) -> Iterator[Twins]:
    ours, theirs = _columns_of(first), _columns_of(second)
    shared_data = {*map(str.casefold, first.names)} & {*map(str.casefold, second.names)}
    for key in sorted(ours.keys() & theirs.keys()):
        columns = [ours[key], theirs[key]]
        if any(column.dtype.kind == "f" for column in columns):
            columns = [pd.to_numeric(column, errors="coerce").astype(float) for column in columns]
        elif not all(column.dtype.kind in "iu" for column in columns):
            columns = [column.map(plain_label).astype(object) for column in columns]
        yield Twins(str(ours[key].name), columns[0], columns[1], key in shared_data)


def _columns_of(table: NumericTable) -> dict[str, pd.Series]:
    """Without a header, a variable's number says nothing about its partner."""
    data = pd.DataFrame(table.values, columns=table.names, copy=False)
    frames = (table.skipped, data) if table.has_header else (table.skipped,)
    return {str(name).casefold(): column for frame in frames for name, column in frame.items()}


def _is_key(twins: Twins) -> bool:
    columns = twins.ours, twins.theirs
    if not all(column.is_unique for column in columns):
        return False
    if twins.hold_the_same():
        return True
    could_label = all(_could_label(twins.name, column) for column in columns)
    return could_label and bool(twins.ours.isin(twins.theirs).any())


def _could_label(name: str, column: pd.Series) -> bool:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float)
    is_text = column.dtype.kind == "O" and holds_text(column)
    return bool(ID_NAME.fullmatch(name) or is_text or counts_rows(numbers))


def _names_of_rows(table: NumericTable) -> Iterator[list[str]]:
    """Its own labels, and the skipped columns that could be."""
    for name, column in table.skipped.items():
        if column.is_unique and _could_label(str(name), column):
            yield [*map(plain_label, column)]
    if table.labels and len({*table.labels}) == len(table.labels):
        yield [*map(plain_label, table.labels)]


def _tell_rows_apart(twins: list[Twins]) -> bool:
    if not twins:
        return False
    ours, theirs = map(set, _joined(twins))
    return len(ours) == len(twins[0].ours) >= LEAST_COUNTED and ours == theirs


def _joined(twins: list[Twins]) -> Keys:
    def labels(columns: list[pd.Series]) -> list[str]:
        return [", ".join(map(plain_label, row)) for row in zip(*columns, strict=True)]

    return labels([each.ours for each in twins]), labels([each.theirs for each in twins])


def _names(twins: list[Twins]) -> list[str]:
    return [each.name for each in twins]
