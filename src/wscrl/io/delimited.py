"""Text tables as people save them: the one reader behind every command."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path

from wscrl.errors import InputError

MAX_MEGABYTES = 250
# In order of precedence. Commas come late because they may be decimal marks.
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_LINES = 200
JOINT = "\0"


@dataclass(frozen=True, slots=True)
class Row:
    """A line's number and its stripped cells, up to the last that holds anything."""

    line: int
    width: int
    # One string, since millions of small ones would take gigabytes.
    joined: str

    @property
    def cells(self) -> list[str]:
        return self.joined.split(JOINT)

    def cell(self, column: int) -> str:
        return self.joined.split(JOINT, column + 1)[column] if column < self.width else ""


def read_rows(path: Path, header: Collection[str] = ()) -> list[Row]:
    """The rows that hold anything, except for comments starting with "# ".

    `header` gives column names, in lower case, that settle the separator if they are found.
    """
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise InputError(f"{path} is over the limit of {MAX_MEGABYTES} MB. Keep fewer rows.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            sample = list(islice(file, SAMPLE_LINES))
            return _split(chain(sample, file), _separator(sample, header))
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}.") from None


def last_leading_comment(path: Path) -> list[str]:
    """The cells of the last of the comments that a file starts with, as numpy writes a header."""
    with path.open(encoding="utf-8-sig") as file:
        comments = [
            line[2:].strip() for line in takewhile(lambda line: line.startswith("# "), file)
        ]
    return next((row.cells for row in _split(comments[-1:], _separator(comments[-1:], ()))), [])


def _screened(line: str) -> str:
    if JOINT in line:
        raise csv.Error('it holds binary data. Save it as "CSV UTF-8"')
    return "\n" if line.startswith("# ") else line


def _split(text: Iterable[str], separator: str) -> list[Row]:
    reader = csv.reader(map(_screened, text), delimiter=separator, skipinitialspace=True)
    rows = []
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(reader.line_num, len(cells), JOINT.join(cells)))
    return rows


def _separator(sample: list[str], header: Collection[str]) -> str:
    """The first separator that splits most lines alike, or else the one that comes closest."""
    for separator in SEPARATORS[:-1] if header else ():
        if any(set(header) <= set(row.cells) for row in _split(map(str.lower, sample), separator)):
            return separator

    def share_of_lines(separator: str) -> float:
        widths = Counter(row.width for row in _split(sample, separator))
        alike = max((count for width, count in widths.items() if width > 1), default=0)
        return alike / max(1, widths.total())

    shares = {separator: share_of_lines(separator) for separator in SEPARATORS}
    majority = (separator for separator, share in shares.items() if share > 0.5)
    # Spaces never win on a few lines alone: they may be a title's.
    return next(majority, max(SEPARATORS[:-1], key=shares.__getitem__))
