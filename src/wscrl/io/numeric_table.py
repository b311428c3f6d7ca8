"""A user's table of numbers, with or without a title, a header and an index column."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.io.delimited import Row, last_leading_comment, read_rows
from wscrl.progress import logger

TITLE_ROWS = 20
UNNAMED = {"", "#", "index", "unnamed: 0"}
ID_NAME = re.compile(r"(.+[ _.-])?(uu)?id", re.IGNORECASE)
# The start of a date, a UUID or a hash.
STAMP = re.compile(r"\d{4}-\d\d-\d\d|[\da-f]{8}-|(?=\d*[a-df])[\da-f]{8,}$", re.IGNORECASE)
VALUE_LIKE = re.compile(r"[-+−]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf)|na|n/a|null", re.IGNORECASE)
FRACTION = re.compile(r"[-+−]?\d*[.,]\d*[1-9]\d*")
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median", "std", "sd"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True)
class NumericTable:
    """Finite values (rows, columns), and the row labels if there was an index column."""

    names: list[str]
    values: Floats
    labels: list[str] | None
    has_header: bool


def read_numeric_table(path: Path, known: Collection[str] = ()) -> NumericTable:
    """`known` are names that its columns should have, which settle what is a header or an index."""
    expected = {name.casefold() for name in known}
    rows = read_rows(path)
    width = Counter(row.width for row in rows[-1000:]).most_common(1)[0][0] if rows else 0
    header, body = _header_and_body(path, rows, width, expected)
    if header is None and len(commented := last_leading_comment(path)) == width > 1:
        header = commented
    if header is not None:
        width = max(width, len(header))
    for row in body:
        if row.width > width:
            raise InputError(
                f"{path}, line {row.line} has {row.width} cells, but the table has {width} "
                "columns. If commas are decimal marks, write points instead."
            )
    names = header or [""] * width
    columns = [i for i in range(width) if names[i] or any(row.cell(i) for row in body)]
    labels, named = None, {i: names[i].casefold() for i in columns}
    if header and (index := _label_column(named, body, expected)) is not None:
        labels = [row.cell(index) for row in body]
        columns.remove(index)
        _refuse_summary(path, body[-1], labels[-1])
    names = [names[i] or f"{i + 1}" for i in columns]
    values = _parse(path, body, dict(zip(columns, names, strict=True)))
    for number, (name, column) in enumerate(zip(names, values.T, strict=True)):
        counts = number == 0 and len(set(column)) == len(column) > 2
        is_suspect = (counts or ID_NAME.fullmatch(name)) and (column % 1 == 0).all()
        if is_suspect and name.casefold() not in expected:
            logger.warning(
                f"{path}: column {name!r} looks like row labels, but is read as data. "
                "If it is an index, name it 'index' or remove it."
            )
    return NumericTable(names, values, labels, header is not None)


def _label_column(names: dict[int, str], body: list[Row], expected: set[str]) -> int | None:
    for place, (column, name) in enumerate(names.items() if len(names) > 1 and body else ()):
        if name in expected or (place and not ID_NAME.fullmatch(name)):
            continue
        cells = [row.cell(column) for row in body]
        unique = len(set(cells)) == len(cells)
        # A variable can be called "row" or "id" too, but then its values repeat.
        is_index = name in UNNAMED or (unique and (name == "row" or ID_NAME.fullmatch(name)))
        # Measurements have decimals, which an unnamed index has only if it is a time.
        if is_index and not (name and any(map(FRACTION.fullmatch, cells))):
            return column
        # What starts with a digit may be a measurement with its unit.
        is_text = all(
            STAMP.match(cell) or not (VALUE_LIKE.fullmatch(cell) or cell[:1].isdigit())
            for cell in cells
        )
        if is_text and unique and len(names) > 2 and len(body) > 2:
            return column
    return None


def _refuse_summary(path: Path, last: Row, label: str) -> None:
    if label.lower().rstrip(":") in SUMMARIES:
        raise InputError(f"{path}, line {last.line}: the row {label!r} is no sample. Remove it.")


def _header_and_body(
    path: Path, rows: list[Row], width: int, expected: set[str]
) -> tuple[list[str] | None, list[Row]]:
    """Rows above the header are a title. Without a header, only rows of text can be."""
    for i, row in enumerate(rows[:TITLE_ROWS] if expected else ()):
        if row.width >= width and expected <= {cell.casefold() for cell in row.cells}:
            return row.cells, rows[i + 1 :]
    start = next((i for i, row in enumerate(rows) if row.width == width and _is_data(row)), None)
    if start is None:
        raise InputError(f"{path} has no rows of numbers.")
    text_rows = [i for i in range(start) if not _is_data(rows[i])]
    for i in text_rows:
        if rows[i].width == width > 1 or (i == text_rows[-1] and rows[i].width >= width):
            return rows[i].cells, rows[i + 1 :]
    body = rows[text_rows[-1] + 1 :] if text_rows else rows
    if _numbers_the_columns(body):
        return body[0].cells, body[1:]
    return (_short_header(path, rows[text_rows[-1]], body, width) if text_rows else None), body


def _short_header(path: Path, text: Row, body: list[Row], width: int) -> list[str] | None:
    """The names in a row of text that is narrower than the numbers, or None for a title."""
    labels = [row.cell(0) for row in body]
    counting = labels == [str(i + 1) for i in range(len(body))]
    numbered = counting or (
        width > 2 and len(set(labels)) == len(labels) and not any(map(FRACTION.fullmatch, labels))
    )
    if numbered and text.width == width - 1:
        return ["", *text.cells]  # R leaves its row names out of the header.
    # Two columns of whole numbers could be one column with decimal commas.
    if text.width == 1 and (width > 2 or not _all_whole(body)):
        return None
    raise InputError(
        f"{path}, line {text.line}: the header has {text.width} cells, but the rows have "
        f"{width}. Name every column. If commas are decimal marks, write points instead."
    )


def _all_whole(rows: list[Row]) -> bool:
    return all(cell.lstrip("-").isdigit() for row in rows[:100] for cell in row.cells)


def _numbers_the_columns(rows: list[Row]) -> bool:
    """Whether the first row is a header of numbers, such as pandas' 0, 1, 2, … or genes' IDs."""
    cells = rows[0].cells[1:] if rows[0].cells[0] == "" else rows[0].cells
    if not all(cell.isdigit() for cell in cells) or len(set(cells)) < len(cells):
        return False
    # Among whole numbers it could as well be data.
    counting = cells == [str(i) for i in range(len(cells))]
    below = [cell for row in rows[1:100] for cell in row.cells]
    rarely_whole = sum(cell.lstrip("-").isdigit() for cell in below) < len(below) / (len(cells) + 2)
    return not _all_whole(rows) if counting else len(cells) > 1 and len(rows) > 20 and rarely_whole


def _is_data(row: Row) -> bool:
    """A header can hold a few cells that look like values, such as Na or 2020, but no decimals."""
    cells = row.cells
    values = [cell for cell in cells if VALUE_LIKE.fullmatch(cell)]
    return 2 * len(values) >= len(cells) or any(map(FRACTION.fullmatch, values))


def _parse(path: Path, body: list[Row], columns: dict[int, str]) -> Floats:
    if not body:
        raise InputError(f"{path} has no rows of numbers.")
    decimal_comma = _has_decimal_commas(path, body, columns)
    values, width = np.empty((len(body), len(columns))), max(columns) + 1
    for i, row in enumerate(body):
        cells = row.cells + [""] * (width - row.width)
        kept = (cells[column] for column in columns)
        values[i] = [_number(cell.replace(",", ".") if decimal_comma else cell) for cell in kept]
    if not (finite := np.isfinite(values)).all():
        i, j = divmod(int(finite.argmin()), len(columns))
        column, name = list(columns.items())[j]
        cell = body[i].cell(column)
        problem = f"{cell!r} is not a finite number" if cell else "the cell is empty"
        if not finite[:, j].any():
            problem += ". The column holds no number at all, so remove it"
        raise InputError(f"{path}, line {body[i].line} (row {i + 1}), column {name!r}: {problem}.")
    return values


def _number(cell: str) -> float:
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan


def _has_decimal_commas(path: Path, body: list[Row], columns: dict[int, str]) -> bool:
    def cells_with(mark: str) -> Iterator[tuple[int, str]]:
        for row in (row for row in body if mark in row.joined):
            yield from (
                (row.line, c) for i, c in enumerate(row.cells) if mark in c and i in columns
            )

    first = next(cells_with(","), None)
    if first and (any(cells_with(".")) or all(THOUSANDS.fullmatch(c) for _, c in cells_with(","))):
        line, cell = first
        raise InputError(
            f"{path}, line {line}: the comma in {cell!r} could mark decimals or thousands. "
            "Write all numbers with one decimal mark and no thousands separator."
        )
    return first is not None
