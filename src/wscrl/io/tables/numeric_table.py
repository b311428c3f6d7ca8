"""A user's table as numbers: the one check of its cells, whatever its format."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.io.labels import Titles, joint_titles
from wscrl.io.selection import Selection, ignore_flag
from wscrl.io.tables.headers import VALUE
from wscrl.io.tables.row_labels import counts_rows
from wscrl.io.tables.table_file import ID_NAME, RawTable, check_width
from wscrl.progress import logger

INDEX_NAMES = {"#", "index", "unnamed: 0"}
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median", "std", "sd"}
MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "<na>", "nat", "?"}
TRUTH_VALUES = {"false": 0.0, "true": 1.0}
# With or without its unit.
MEASUREMENT = re.compile(r"[-+−$€£<>]?[\d.,]*\d(e[-+]?\d+)?\s*[^\d.]*", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
LIKE_LABELS = "looks like row labels or a time (if it is a variable, name it in --columns)"
MOST_EXPLAINED = 4
# From complete rows and the columns' names, what a command finds wrong with each column.
Objections = Callable[[Floats, list[str]], Mapping[Any, str]]


@dataclass(frozen=True)
class NumericTable:
    """Values (rows, columns), and the row labels if there was a column of them.

    Attributes:
        places: Of each row among the file's `length` rows below the header, empty ones included.
        skipped: The cells of the columns that the selection left out.
        groups: Each row's subject or block, if the selection names a column of them.
    """

    names: list[str]
    values: Floats
    labels: list[str] | None
    has_header: bool
    places: Integers
    length: int
    skipped: pd.DataFrame
    groups: Titles | None = None

    @property
    def left_out(self) -> set[str]:
        return set(self.skipped.columns)

    @property
    def complete(self) -> Any:
        return ~np.isnan(self.values).any(axis=1)

    def take(self, rows: Integers) -> Self:
        labels = self.labels and [self.labels[row] for row in rows]
        values = self.values[rows]
        places = self.places[rows]
        skipped = self.skipped.iloc[rows]
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, values=values, labels=labels, places=places, skipped=skipped, groups=groups
        )


def without_incomplete(table: NumericTable, path: Path) -> NumericTable:
    if (complete := table.complete).all():
        return table
    logger.warning(
        f"{path}: {sum(~complete):,} of {len(complete):,} rows are incomplete and dropped."
    )
    return table.take(np.flatnonzero(complete))


def as_numbers(
    raw: RawTable,
    known: Collection[str],
    selection: Selection,
    objections: Objections | None = None,
) -> NumericTable:
    """Incomplete rows that may be dropped still hold NaN, since a partner must lose them too."""
    names = raw.names
    present = raw.cells.notna().to_numpy()
    places = np.flatnonzero(present.any(axis=1))
    kept = selection.kept(names)
    cells = raw.cells.iloc[places]
    columns = [i for i in cells if (raw.header and raw.header[i]) or present[:, i].any()]
    flagged = selection.asked(names) | selection.ignored(names)
    variables = {name.casefold() for name in (*known, *flagged)}
    labels = None
    index = _label_column(raw, cells, columns, variables, flagged)
    if index is not None:
        labels = cells[index].fillna("").astype(str).str.strip().tolist()
        title = (
            f"column {names[index]!r}" if raw.header and raw.header[index] else "the first column"
        )
        if not raw.is_derived:
            logger.info(f"{raw.path}: {title} holds row labels. `--columns` can name it as data.")
    columns = [i for i in columns if i != index and names[i] in kept]
    if not columns or not len(cells):
        raise InputError(f"{raw.path} has no rows of numbers" + " left" * bool(len(cells)) + ".")
    check_width(raw.path, len(columns))
    _refuse_summary(raw, cells, {0, index or 0})
    if raw.commented_rows and holds_text(cells[0]):
        raise InputError(
            f"{raw.path}, line {raw.commented_rows[0]} could be a comment or a row. If it is a "
            "row, put its first cell in quotes; if not, remove it."
        )
    doubted = set() if raw.is_derived else {n for n in names if n.casefold() not in variables}
    values = _checked(raw, cells[columns], selection, objections, doubted)
    values[_shifted_rows(raw, cells, selection.drop_incomplete)] = np.nan
    if (groups := _groups_of(raw, cells, selection)) is not None:
        values[groups == ""] = np.nan
    chosen = [names[i] for i in columns]
    has_header = raw.header is not None
    others = [i for i, name in enumerate(names) if name not in kept]
    skipped = cells[others].set_axis([names[i] for i in others], axis=1)
    return NumericTable(chosen, values, labels, has_header, places, len(present), skipped, groups)


def _groups_of(raw: RawTable, cells: pd.DataFrame, selection: Selection) -> Titles | None:
    if not (naming := selection.naming_groups(raw.names)):
        return None
    if raw.header is None:
        raise InputError(f"--group needs a named column, and {raw.path} has no header.")
    # In the order of their names, since a partner's columns may be in another.
    groups = joint_titles(cells[[*map(raw.names.index, sorted(naming, key=str.casefold))]])
    if len(lacking := np.flatnonzero(groups == "")) and not selection.drop_incomplete:
        raise InputError(
            f"{raw.path}, {_place(raw, cells, lacking[0])} names no group. Name it, or leave such "
            "rows out with `--drop-incomplete`."
        )
    return groups


def _refuse_summary(raw: RawTable, cells: pd.DataFrame, columns: set[int]) -> None:
    """Also if the column that labels it is skipped."""
    for column in (cells[i] for i in columns):
        last = str(column.iloc[-1]).strip()
        if last.lower().rstrip(":") in SUMMARIES and column.eq(column.iloc[-1]).sum() == 1:
            raise InputError(
                f"{raw.path}, {_place(raw, cells, -1)}: the row {last!r} is no sample. Remove it."
            )


def holds_text(column: pd.Series) -> bool:
    """Whether most of its first cells are no numbers, not even with a unit or a typing error."""
    texts = column.dropna()[:1000].astype(str).str.strip()
    texts = texts[~texts.str.lower().isin(MISSING)]
    is_number = texts.str.fullmatch(MEASUREMENT) | texts.str.lower().isin(TRUTH_VALUES)
    return bool(len(texts) and is_number.mean() < 0.5)


def _shifted_rows(raw: RawTable, cells: pd.DataFrame, may_lack: bool) -> Any:
    """Short lines that lack a number. Any of their cells could be the one that is missing."""
    if not raw.short_lines:
        return []
    numeric = [i for i in cells if cells[i].notna().any() and not holds_text(cells[i])]
    lines = [line for line, length in raw.short_lines.items() if length <= max(numeric, default=0)]
    if lines and not may_lack:
        raise InputError(
            f"{raw.path}, line {lines[0]} has {raw.short_lines[lines[0]]} of {cells.shape[1]} "
            "cells. Complete it, or leave such rows out with `--drop-incomplete`."
        )
    return cells.index.isin(lines)


def number_in(cell: str) -> float:
    """NaN if it is missing, and infinite if it is no number."""
    if (key := cell.strip().lower()) in MISSING:
        return np.nan
    spelt = key.replace(",", ".").replace("−", "-").replace("_", "?")
    try:
        return float(TRUTH_VALUES.get(key, spelt))
    except ValueError:
        return np.inf


def _label_column(
    raw: RawTable, cells: pd.DataFrame, columns: list[int], variables: set[str], flagged: set[str]
) -> int | None:
    names = raw.names
    header = raw.header or []
    if not header or len(columns) < 2 or not len(cells):
        return None
    for i in columns:
        name = names[i].casefold()
        is_first = i == columns[0]
        if is_first and not header[i] and (name not in flagged or name in header):
            return i
        if name in variables or not (is_first or ID_NAME.fullmatch(name)):
            continue
        texts = cells[i].map(str).str.strip()
        # A variable can be called "row" or "id" too, but then it repeats or has decimals.
        if name in INDEX_NAMES or (texts.is_unique and (name == "row" or ID_NAME.fullmatch(name))):
            numbers = texts.map(number_in)
            if np.isinf(numbers).any() or not (numbers % 1 > 0).any():
                return i
            continue
        is_text = texts[:1000].str.fullmatch(MEASUREMENT).mean() < 0.5
        if is_text and texts.is_unique and len(columns) > 2 and len(cells) > 2:
            return i
    return None


def _checked(
    raw: RawTable,
    cells: pd.DataFrame,
    selection: Selection,
    objections: Objections | None,
    doubted: set[str],
) -> Floats:
    """Nothing vouches that the `doubted` columns are variables."""
    values = np.empty(cells.shape)
    names = raw.names
    may_lack = selection.drop_incomplete
    problems = {}
    lacking = False
    marks = _DecimalMarks()
    for j, (i, column) in enumerate(cells.items()):
        if column.dtype.kind in "biuf":
            values[:, j] = column.to_numpy(float, na_value=np.nan)
        else:
            values[:, j] = [*map(number_in, map(str, column))]
        values[np.isin(values[:, j], selection.missing), j] = np.nan
        marks.see(column)
        is_void = not np.isfinite(values[:, j]).any()
        bad = np.isinf(values[:, j]) if may_lack and not is_void else ~np.isfinite(values[:, j])
        for row in np.flatnonzero(bad)[:1]:
            cell = column.iloc[row]
            if number_in(str(cell)) in selection.missing:
                problem = f"{cell} stands for a missing value"
            elif pd.isna(cell) is True:
                problem = "the cell is empty"
            else:
                problem = f"{str(cell)[:40]!r} is not a finite number"
            problems[names[i]] = f"{_place(raw, cells, row)}, column {names[i]!r}: {problem}"
            lacking |= not (is_void or np.isinf(values[:, j]).any())
        if names[i] in doubted and _looks_like_labels(names[i], values[:, j]):
            problems.setdefault(names[i], f"column {names[i]!r} {LIKE_LABELS}")
    marks.refuse_doubt(raw.path)
    usable = [j for j, i in enumerate(cells) if names[i] not in problems]
    if objections and usable:
        part = values[:, usable]
        complete = part[~np.isnan(part).any(axis=1)]
        problems |= objections(complete, [names[cells.columns[j]] for j in usable])
    if problems:
        reasons = [*problems.values()][:MOST_EXPLAINED]
        more = len(problems) - MOST_EXPLAINED
        raise InputError(
            f"{raw.path}, {'; '.join(reasons)}{f'; and {more} more columns' * (more > 0)}. "
            + "Leave out rows with missing cells with `--drop-incomplete`. " * lacking
            + f"Skip unusable columns with `{ignore_flag(problems)}`."
        )
    return values


def _looks_like_labels(name: str, column: Floats) -> bool:
    column = column[np.isfinite(column)]
    return bool(ID_NAME.fullmatch(name) and (column % 1 == 0).all()) or counts_rows(column)


class _DecimalMarks:
    """Commas mark decimals, unless a table also has points or they could all mark thousands."""

    def __init__(self) -> None:
        self.first: tuple[int, str] | None = None
        self.points, self.thousands = False, True

    def see(self, numbers: pd.Series) -> None:
        if numbers.dtype.kind == "f":
            rounded = numbers.to_numpy(float, na_value=0).round()
            self.points |= bool((rounded != numbers.fillna(0)).any())
        elif numbers.dtype.kind == "O":
            texts = numbers.dropna().astype(str).str.strip()
            texts = texts[texts.str.fullmatch(VALUE)]
            commas = texts[texts.str.contains(",", regex=False)]
            self.first = self.first or next(iter(commas.items()), None)
            self.points |= texts.str.contains(".", regex=False).any()
            self.thousands = self.thousands and all(map(THOUSANDS.fullmatch, commas))

    def refuse_doubt(self, path: Path) -> None:
        if self.first and (self.points or self.thousands):
            raise InputError(
                f"{path}, line {self.first[0]}: the comma in {self.first[1]!r} could mark decimals "
                "or thousands. Write all numbers with one decimal mark and no thousands separator."
            )


def _place(raw: RawTable, cells: pd.DataFrame, row: int) -> str:
    number = cells.index[row]
    if not raw.has_lines:
        return f"row {number}"
    return f"line {number} (row {row + 1})" if row >= 0 else f"line {number}"
