"""Where a sheet's numbers start, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

from wscrl.errors import InputError
from wscrl.io.sheets import COMMENT, SAMPLE_LINES, Row, Sheet
from wscrl.progress import logger

VALUE = re.compile(r"(?i:[-+−]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf)|true|false|n/a|null)|NA")
FRACTION = re.compile(r"[-+−]?\d*[.,]\d*[1-9]\d*")


def header_of(sheet: Sheet, known: Collection[str]) -> tuple[list[str] | None, int, int]:
    """The names if there are any, the number of columns, and the last line above the numbers."""
    rows = [*islice((row for row in sheet.rows() if not row.is_comment), SAMPLE_LINES)]
    widths = Counter(len(row.cells) for row in rows[len(rows) // 2 :])
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    full = [row for row in rows if len(row.cells) == width]
    numeric = max(
        ([i for i, c in enumerate(r.cells) if VALUE.fullmatch(c)] for r in full[-5:]),
        key=len,
        default=[],
    )
    start = next((row.line for row in full if _is_data(row, numeric)), 0)
    if not start:
        raise InputError(f"{sheet.path} has no rows of numbers.")
    texts = [row for row in rows if row.line < start and not _is_data(row, numeric)]
    above = texts[-1].line if texts else 0
    # A title as wide as the table passes for its header, unless an empty row sets it off.
    if len(texts) > 1 and texts[-2].line < above - 1 and start == above + 1:
        texts = texts[-1:] if len(texts[-1].cells) == width else texts
    body, wanted = [row for row in rows if row.line > above], {*map(str.casefold, known)}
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
    for line in [i for i in range(body[0].line) if sheet.lines[i].startswith(COMMENT)][-1:]:
        for row in Sheet(sheet.path, sheet.lines[line].removeprefix(COMMENT)).rows():
            if len(row.cells) == width > 1 and not any(map(FRACTION.fullmatch, row.cells)):
                first = COMMENT * (COMMENT + row.cells[0] in known) + row.cells[0]
                return [first, *row.cells[1:]], width, line + 1
    return None, max(len(row.cells) for row in (body[0], full[-1])), above


def _is_data(row: Row, numeric: list[int]) -> bool:
    """A header can hold a few cells that look like values, such as 2020, but no decimals."""
    cells = [row.cells[i] for i in numeric if i < len(row.cells) and row.cells[i]]
    values = [cell for cell in cells if VALUE.fullmatch(cell)]
    if len(values) < len(cells):
        values = [cell for cell in values if cell.lower() not in ("true", "false")]
    return 2 * len(values) >= len(cells) > 0 or any(map(FRACTION.fullmatch, values))


def _numbers_the_columns(sheet: Sheet, rows: list[Row], numeric: list[int]) -> bool:
    """Whether the first row is a header of numbers, such as pandas' 0, 1, 2, … or genes' IDs."""
    cells = [cell for i in numeric for cell in rows[0].cells[i : i + 1] if cell]
    if not all(map(str.isdigit, cells)) or len(set(cells)) < len(cells):
        return False
    below = [
        cell for row in rows[1:] for i in numeric[-len(cells) :] for cell in row.cells[i : i + 1]
    ]
    whole = sum(cell.lstrip("-").isdigit() for cell in below)
    if cells != [str(i) for i in range(len(cells))]:
        return len(cells) > 1 and len(rows) > 20 and whole < len(below) / (len(cells) + 2)
    is_header = whole < len(below) or len(cells) > 2 or not rows[0].cells[0]
    if whole == len(below):
        taken = "pandas' header" if is_header else "data"
        logger.warning(
            f"{sheet.path}, line {rows[0].line} is read as {taken}. Name the columns to be sure."
        )
    return is_header


def _lacks_row_names(sheet: Sheet, text: Row, body: list[Row], width: int) -> bool:
    """Whether a row of text that is narrower than the numbers is R's header, or else a title."""
    labels = [row.cells[0] for row in body]
    distinct = width > 2 and len(set(labels)) == len(labels)
    counting = labels == [str(i + 1) for i in range(len(body))]
    if len(text.cells) == width - 1 and (
        counting or (distinct and not any(map(FRACTION.fullmatch, labels)))
    ):
        return True
    # Two columns of whole numbers could be one column with decimal commas.
    halves = sheet.separator == "," and all(c.lstrip("-").isdigit() for r in body for c in r.cells)
    if len(text.cells) == 1 and (width > 2 or not halves):
        return False
    raise InputError(
        f"{sheet.path}, line {text.line}: the header has {len(text.cells)} cells, but the rows "
        f"have {width}. Name every column. If commas are decimal marks, write points instead."
    )
