"""Which column and which row of one table belongs to each of another's."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wscrl.arrays import Integers
from wscrl.errors import InputError
from wscrl.io.file_kinds import EXCEL, PARQUET
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.tables.numeric_table import NumericTable, Objections, as_numbers
from wscrl.io.tables.row_keys import BY_ORDER, key_columns, refuse_unread_keys, skipped_keys
from wscrl.io.tables.row_labels import is_in_order, numbers_in, plain_label
from wscrl.io.tables.table_file import RawTable, read_table
from wscrl.progress import logger

Labels = list[str] | None


def columns_for(wanted: Sequence[str], given: Sequence[str], where: object) -> list[int]:
    """Where each wanted column is, in any letter case unless that is ambiguous."""
    if len(set(given)) < len(given):
        twice = next(name for name in given if given.count(name) > 1)
        raise InputError(f"{where} has two columns named {twice!r}.")
    places = {name.casefold(): i for i, name in enumerate(given)}
    places |= {name: i for i, name in enumerate(given)}
    found = [places.get(name, places.get(name.casefold())) for name in wanted]
    uses = Counter(found)
    for name, place in zip(wanted, found, strict=True):
        if place is None or uses[place] > 1:
            raise InputError(f"{where} has no column {name!r}; it has {', '.join(given[:30])}.")
    return [place for place in found if place is not None]


def read_partners(
    paths: Sequence[Path],
    selection: Selection = EVERYTHING,
    known: Collection[str] = (),
    objections: Objections | None = None,
) -> tuple[NumericTable, NumericTable]:
    """Two tables whose rows belong together. Without `--columns`, only `known` ones are read.

    Args:
        objections: To the second table's columns.
    """
    raws = [read_table(path, known, selection.of_table(i)) for i, path in enumerate(paths)]
    selection.check({name for raw in raws for name in raw.names}, " or ".join(map(str, paths)))
    if known and not selection.columns and all(raw.header for raw in raws):
        selection = replace(selection, columns=tuple(known))
    return partners_of(raws, selection, known, objections)


def partners_of(
    raws: Sequence[RawTable],
    selection: Selection,
    known: Collection[str] = (),
    objections: Objections | None = None,
    first_columns: tuple[str, ...] = (),
) -> tuple[NumericTable, NumericTable]:
    """`first_columns` are the first table's variables, if they are not the selection's."""
    keys = key_columns(raws, known, selection)
    selection = replace(selection, ignore=(*selection.ignore, *keys))
    of_first = replace(selection, columns=first_columns, ignore=()) if first_columns else selection
    first = as_numbers(raws[0], known, of_first)
    second = as_numbers(raws[1], known, selection, objections)
    labels = _labels_of(raws, (first, second), selection.by_order)
    remedy = None if selection.by_order else BY_ORDER
    by_labels = _by_labels(*labels, raws[1].path, selection.drop_incomplete, remedy)
    ours, theirs = by_labels or _by_places(raws, first, second, selection)
    vouched = {*known, *selection.asked(first.names)}
    refuse_unread_keys((first, second), (ours, theirs), vouched, selection.by_order, raws[1].path)
    complete = first.complete[ours] & second.complete[theirs]
    if lost := max(len(first.values), len(second.values)) - complete.sum():
        logger.warning(f"{lost:,} rows are incomplete in one table, and are dropped from both.")
    return first.take(ours[complete]), second.take(theirs[complete])


def partner_rows(first: list[Any], second: list[Any], where: object) -> Integers | slice:
    """Labels pair the rows if both tables have the same ones; otherwise their order does."""
    rows = _by_labels(
        first, second, where, False, "If the rows are in the same order, give arrays."
    )
    return rows[1] if rows else slice(None)


def _labels_of(
    raws: Sequence[RawTable], tables: Sequence[NumericTable], by_order: bool
) -> tuple[Labels, Labels]:
    """What skipped columns say of the rows, or their own labels, or Parquet's counting index."""
    if keys := skipped_keys(*tables):
        return keys
    first, second = (table.labels for table in tables)
    if (first is None) == (second is None):
        return first, second
    own = first or second or []
    labelled, bare = raws if first else raws[::-1]
    if bare.path.suffix.lower() in PARQUET and all(map(str.isdigit, own)):
        counted = [*map(str, tables[bool(first)].places)]
        return first or counted, second or counted
    has_gaps = all(map(str.isdigit, own)) and (np.diff([*map(int, own)]) != 1).any()
    if not by_order and (has_gaps or not is_in_order(own)):
        raise InputError(
            f"{labelled.path}'s row labels have gaps or are out of order, and {bare.path} has "
            f"none, so it may hold other rows. Label them too. {BY_ORDER}"
        )
    return first, second


def _by_labels(
    first: list[Any] | None,
    second: list[Any] | None,
    where: object,
    may_lack: bool,
    remedy: str | None,
) -> tuple[Integers, Integers] | None:
    """None if the labels say nothing about partners. Without a `remedy`, order settles a doubt."""
    if not (first and second):
        return None
    if set(first) != set(second):
        first, second = [*map(plain_label, first)], [*map(plain_label, second)]
    if first == second:
        return np.arange(len(first)), np.arange(len(first))
    # Counting from 0 and counting from 1 say nothing about order.
    counts = [[str(i + start) for i in range(len(first))] for start in (0, 1)]
    if first in counts and second in counts:
        return None
    row_of = {label: row for row, label in enumerate(second)}
    labels = set(first)
    if labels.isdisjoint(row_of):
        numbers = numbers_in(first)
        is_alike = numbers == numbers_in(second) or (is_in_order(first) and is_in_order(second))
        if remedy and not (is_alike and all(numbers)):
            raise InputError(
                f"{where} has other row labels ({second[0]!r}, not {first[0]!r}), so they cannot "
                f"pair the rows. Make them agree. {remedy}"
            )
        return None
    for own in (first, second):
        for label in [label for label, count in Counter(own).items() if count > 1][:1]:
            raise InputError(f"{where}: the tables' labels differ, and {label!r} is used twice.")
    if (lonely := labels ^ row_of.keys()) and not may_lack:
        raise InputError(
            f"{where}: {len(lonely)} row labels are in only one table, such as "
            f"{min(map(str, lonely))!r}. Make them agree, or give `--drop-incomplete`."
        )
    logger.info(f"{where}: the rows are paired by their labels.")
    ours = [row for row, label in enumerate(first) if label in row_of]
    return np.array(ours), np.array([row_of[first[row]] for row in ours])


def _by_places(
    raws: Sequence[RawTable], first: NumericTable, second: NumericTable, selection: Selection
) -> tuple[Integers, Integers]:
    """Empty rows are mere spacing if one table has none, or if both have them alike."""
    counts = len(first.values), len(second.values)
    may_lack, by_order = selection.drop_incomplete, selection.by_order
    unbroken = counts[0] in (first.length, second.length)
    if counts[0] == counts[1] and (unbroken or np.array_equal(first.places, second.places)):
        for raw, table in zip(raws, (first, second), strict=True):
            # A workbook drops its empty last rows, so there a lost row can hide at the end.
            if unbroken and (np.diff(table.places, prepend=-1) > 1).any() and not by_order:
                _refuse_hidden_gap(raw, raws[raw is raws[0]])
        return np.arange(counts[0]), np.arange(counts[0])
    if first.length == second.length and may_lack:
        return np.intersect1d(first.places, second.places, return_indices=True)[1:]
    if first.length == second.length or counts[0] == counts[1]:
        place = np.setxor1d(first.places, second.places)[0]
        raw = raws[0] if place in second.places else raws[1]
        where = f"row {place + 1}"
        if raw.has_lines:
            where = f"line {raw.cells.index[0] + place} ({where})"
        raise InputError(
            f"{raw.path}, {where} is empty, but its partner is not. Remove the empty rows if "
            "they are spacing, or give `--drop-incomplete` to leave them out of both tables."
        )
    raise InputError(
        f"{raws[0].path} has {counts[0]:,} rows and {raws[1].path} has {counts[1]:,}. Every row "
        "needs a partner, in the same place or with the same label."
    )


def _refuse_hidden_gap(spaced: RawTable, partner: RawTable) -> None:
    if partner.path.suffix.lower() in EXCEL:
        raise InputError(
            f"{spaced.path} has empty rows that {partner.path} lacks, unless they are its last. "
            "If they are mere spacing, give --by-order."
        )
