"""Where a sheet's numbers start, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from statistics import mean

import pandas as pd

from wscrl.errors import InputError
from wscrl.io.tables.sheets import COMMENT, SAMPLE_LINES, Row, Sheet

VALUE = re.compile(r"(?i:[-+−]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf)|true|false|n/a|null)|NA")
FRACTION = re.compile(r"[-+−]?\d*[.,]\d*[1-9]\d*")
LEAST_COMPARED = 20  # A row is called unlike the others only among so many.
SAMPLE_CELLS = 100_000  # Of a wide table, fewer rows are looked at.


def header_of(
    sheet: Sheet, known: Collection[str], line: int | None = None
) -> tuple[list[str] | None, int, int]:
    """The names if there are any, the number of columns, and the last line above the numbers.

    Args:
        line: The header's, if the user has named it, or 0 if there is none.
    """
    if line:
        return _header_in(sheet, line)
    rows = _first_rows(sheet)
    widths = Counter(len(row.cells) for row in rows[len(rows) // 2 :])
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    full = [row for row in rows if len(row.cells) == width]
    valued = ([i for i, c in enumerate(row.cells) if VALUE.fullmatch(c)] for row in full[-5:])
    numeric = max(valued, key=len, default=[])
    start = next((row.line for row in full if _is_data(row, numeric)), 0)
    if not start:
        raise InputError(f"{sheet.path} has no rows of numbers.")
    texts = [row for row in rows if row.line < start and not _is_data(row, numeric)]
    above = texts[-1].line if texts else 0
    # A title as wide as the table passes for its header, unless an empty row sets it off.
    if len(texts) > 1 and texts[-2].line < above - 1 and start == above + 1:
        texts = texts[-1:] if len(texts[-1].cells) == width else texts
    body = [row for row in rows if row.line > above]
    wanted = {*map(str.casefold, known)}
    unnamed = None, max(len(row.cells) for row in (body[0], full[-1])), above
    if line == 0:
        return unnamed
    for row in (
        *(r for r in (*texts, body[0]) if wanted and wanted <= {*map(str.casefold, r.cells)}),
        *(row for row in texts if len(row.cells) == width > 1),
        *texts[-1:],
    ):
        if len(row.cells) >= width and (row in texts or len(wanted) == len(numeric) > 2):
            return row.cells, len(row.cells), row.line
    if _numbers_the_columns(sheet, body, numeric):
        return body[0].cells, width, body[0].line
    if texts and _lacks_row_names(sheet, texts[-1], body, width):
        return ["", *texts[-1].cells], width, above
    # numpy writes its header as a comment.
    for last in [i for i in range(body[0].line) if sheet.lines[i].startswith(COMMENT)][-1:]:
        for row in Sheet(sheet.path, sheet.lines[last].removeprefix(COMMENT)).rows():
            if len(row.cells) == width > 1 and not any(map(FRACTION.fullmatch, row.cells)):
                first = COMMENT * (COMMENT + row.cells[0] in known) + row.cells[0]
                return [first, *row.cells[1:]], width, last + 1
    return unnamed


def _first_rows(sheet: Sheet) -> list[Row]:
    rows, cells = [], 0
    for row in islice((row for row in sheet.rows() if not row.is_comment), SAMPLE_LINES):
        rows.append(row)
        if (cells := cells + len(row.cells)) > SAMPLE_CELLS and len(rows) > LEAST_COMPARED:
            break
    return rows


def _header_in(sheet: Sheet, line: int) -> tuple[list[str], int, int]:
    rows = [*islice((row for row in sheet.rows() if row.line >= line), 2)]
    if len(rows) < 2 or rows[0].line != line:
        raise InputError(f"--header {line}: {sheet.path} has no names there with rows below them.")
    header, first = rows
    lacks_corner = len(first.cells) == len(header.cells) + 1  # As R writes it.
    names = [""] * lacks_corner + [header.cells[0].removeprefix(COMMENT), *header.cells[1:]]
    return names, len(names), line


def _is_data(row: Row, numeric: list[int]) -> bool:
    """A header can hold a few cells that look like values, such as 2020, but no decimals."""
    cells = [row.cells[i] for i in numeric if i < len(row.cells) and row.cells[i]]
    values = [cell for cell in cells if VALUE.fullmatch(cell)]
    if len(values) < len(cells):
        values = [cell for cell in values if cell.lower() not in ("true", "false")]
    return 2 * len(values) >= len(cells) > 0 or any(map(FRACTION.fullmatch, values))


def _numbers_the_columns(sheet: Sheet, rows: list[Row], numeric: list[int]) -> bool:
    """Whether the first row is pandas' 0, 1, 2, …. Other numbers that may be names are refused."""
    columns = [i for i in numeric if "".join(rows[0].cells[i : i + 1])]
    cells = [rows[0].cells[i] for i in columns]
    if len(set(cells)) < len(cells):
        return False
    below = [[cell for row in rows[1:] for cell in row.cells[i : i + 1]] for i in columns]
    whole = mean([cell.lstrip("-").isdigit() for each in below for cell in each] or [1])
    if cells == [str(i) for i in range(len(cells))]:
        if whole < 1 or not rows[0].cells[0]:
            return True
    elif len(cells) < 2 or len(rows) <= LEAST_COMPARED:
        return False
    else:
        could_be_ids = all(map(str.isdigit, cells)) and whole < 1 / (len(cells) + 2)
        if not (could_be_ids or _is_an_axis(cells, below)):
            return False
    raise InputError(
        f"{sheet.path}, line {rows[0].line} could be the columns' names or a row of data. Say "
        f"which with `--header {rows[0].line}` or `--header 0`. Of several tables, each can "
        "have its own --header, in their order."
    )


def _is_an_axis(cells: list[str], below: list[list[str]]) -> bool:
    """As wavelengths above spectra are: in order, and mostly beyond their columns' values."""
    first = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce")
    if len(cells) < 3 or not (first.is_monotonic_increasing or first.is_monotonic_decreasing):
        return False
    rest = pd.DataFrame(below).map(lambda cell: str(cell).replace(",", "."))
    rest = rest.apply(pd.to_numeric, errors="coerce")
    low, high = rest.min(axis=1), rest.max(axis=1)
    return bool(((first < low) | (first > high)).mean() > 0.5)


def _lacks_row_names(sheet: Sheet, text: Row, body: list[Row], width: int) -> bool:
    """Whether a row of text that is narrower than the numbers is R's header, or else a title."""
    labels = [row.cells[0] for row in body]
    distinct = width > 2 and len(set(labels)) == len(labels)
    counting = labels == [str(i + 1) for i in range(len(body))]
    are_labels = counting or (distinct and not any(map(FRACTION.fullmatch, labels)))
    if len(text.cells) == width - 1 and are_labels:
        return True
    # Two columns of whole numbers could be one column with decimal commas.
    halves = sheet.separator == "," and all(c.lstrip("-").isdigit() for r in body for c in r.cells)
    if len(text.cells) == 1 and (width > 2 or not halves):
        return False
    raise InputError(
        f"{sheet.path}, line {text.line}: the header has {len(text.cells)} cells, but the rows "
        f"have {width}. Name every column. If commas are decimal marks, write points instead. "
        "--sep and --header settle the separator and the header's line."
    )
