"""Text tables as people save them: the one reader behind every command."""

import csv
import io
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from wscrl.errors import InputError

MAX_MEGABYTES = 100
# In order of precedence. Commas come late because they may be decimal marks.
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_LINES = 200


@dataclass(frozen=True)
class Row:
    """A line's number and its stripped cells, up to the last that holds anything."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(path: Path, header: Collection[str] = ()) -> list[Row]:
    """The rows that hold anything, except for comments starting with "# ".

    `header` gives column names, in lower case, that settle the separator if they are found.
    """
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise InputError(f"{path} is over the limit of {MAX_MEGABYTES} MB. Keep fewer rows.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return _split(text, _separator(text, header))
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}.") from None


def _split(text: str, separator: str) -> list[Row]:
    lines = ("\n" if line.startswith("# ") else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(reader.line_num, cells))
    return rows


def _separator(text: str, header: Collection[str]) -> str:
    """The first separator that splits most lines alike, or else the one that comes closest."""
    sample = "\n".join(text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES])
    for separator in SEPARATORS[:-1] if header else ():
        if any(set(header) <= set(row.cells) for row in _split(sample.lower(), separator)):
            return separator

    def share_of_lines(separator: str) -> float:
        widths = Counter(len(row.cells) for row in _split(sample, separator))
        alike = max((count for width, count in widths.items() if width > 1), default=0)
        return alike / max(1, widths.total())

    shares = {separator: share_of_lines(separator) for separator in SEPARATORS}
    majority = (separator for separator, share in shares.items() if share > 0.5)
    # Spaces never win on a few lines alone: they may be a title's.
    return next(majority, max(SEPARATORS[:-1], key=shares.__getitem__))
