"""The cells of a text file or an Excel sheet, with their line numbers."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path

import pandas as pd

from wscrl.errors import InputError
from wscrl.io.file_kinds import EXCEL, check_file, parsing, starts_with
from wscrl.io.selection import EVERYTHING, Selection

# In order of precedence. Commas come late because they may be decimal marks.
SEPARATORS = ("\t", ";", "|", ",", " ")
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
SAMPLE_LINES = 200  # The separator and the header are found among these.
COMMENT = "# "
# A table of genes fits both limits.
LONGEST_LINE = 2_000_000  # In characters.
WIDEST_ROW = 100_000  # In cells.


@dataclass(frozen=True)
class Row:
    """`cells` end at the last that holds anything; `length` also counts the empty ones after it."""

    line: int
    cells: list[str]
    length: int
    text: str
    breaks: int = 0

    @property
    def is_comment(self) -> bool:
        return self.text.startswith(COMMENT)


class Sheet:
    """`header` gives names, in lower case, that settle the separator if a line has them."""

    def __init__(
        self, path: Path, text: str, header: Collection[str] = (), separator: str | None = None
    ) -> None:
        self.path = path
        self.lines = text.split("\n")
        if len(longest := max(self.lines, key=len)) > LONGEST_LINE:
            raise InputError(
                f"{path}, line {self.lines.index(longest) + 1} has {len(longest):,} characters; "
                f"the limit is {LONGEST_LINE:,}. Has the file lost its line breaks?"
            )
        csv.field_size_limit(max(len(text), csv.field_size_limit()))
        filled = (line for line in self.lines if line.strip() and not line.startswith(COMMENT))
        self.separator = separator or _separator(_sample_of(filled), set(header))

    def rows(self) -> Iterator[Row]:
        """Those that hold anything."""
        for row in _rows([*self.lines, ""], self.separator):
            if row.line > len(self.lines):
                raise InputError(f"{self.path}: a quote in {row.text[:60]!r} is never closed.")
            yield row

    def body(
        self, after: int, width: int, as_text: Collection[int]
    ) -> tuple[pd.DataFrame, dict[int, int]]:
        """The lines after the given one, indexed by their numbers, and the short ones' lengths.

        A comment is an empty row.
        """
        if width > WIDEST_ROW:
            raise InputError(
                f"{self.path} has {width:,} columns; the limit is {WIDEST_ROW:,}. Rows must be "
                "samples."
            )
        lines = ["" if line.startswith(COMMENT) else line for line in self.lines[after:]]
        while lines and not lines[-1].strip(" "):
            lines.pop()
        short = self._short_lines(lines, after, width)
        # Distinct names, since pandas takes quadratic time to tell equal ones apart.
        header = self.separator.join(f"x{i}" for i in range(width))
        with parsing(self.path, "table"):
            frame = pd.read_csv(
                BytesIO("\n".join([header, *lines, ""]).encode()),
                sep=r"\s+" if self.separator == " " else self.separator,
                header=0,
                names=range(width),
                usecols=range(width),
                index_col=False,
                dtype=dict.fromkeys(as_text, str),
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                float_precision="round_trip",
                low_memory=False,
            )
        frame.index += after + 1
        return frame, short

    def _short_lines(self, lines: list[str], after: int, width: int) -> dict[int, int]:
        """A line with too many cells is refused here, before every row is padded to its length."""
        is_even = (not line or line.count(self.separator) + 1 == width for line in lines)
        if self.separator != " " and all(is_even):
            return {}
        short, spilt = {}, 0
        if self.separator == " ":
            lines = [line.replace("\t", " ") for line in lines]
        for row in _rows(lines, self.separator):
            if len(row.cells) > width:
                raise InputError(
                    f"{self.path}, line {after + row.line} has {len(row.cells)} cells, but the "
                    f"table has {width} columns. If commas are decimal marks, write points "
                    "instead; or name the separator with --sep."
                )
            spilt += row.breaks  # A cell over several lines is in one row of the frame.
            if row.length < width:
                short[after + row.line - spilt] = row.length
        return short

    def commented_rows(self, after: int, width: int) -> Iterator[int]:
        """The lines that start like a comment, and have as many cells as a row."""
        for number, line in enumerate(self.lines[after:], start=after + 1):
            if line.startswith(COMMENT) and line.count(self.separator) + 1 == width > 1:
                yield number


def read_sheet(
    path: Path,
    header: Collection[str] = (),
    selection: Selection = EVERYTHING,
    most_lines: int | None = None,
) -> Sheet:
    check_file(path, selection.megabytes)
    # Instruments give their text files the suffix .xls, so that Excel opens them.
    suffix = path.suffix.lower()
    if suffix in EXCEL and (suffix != ".xls" or starts_with(path, b"\xd0\xcf")):
        cells = _chosen_sheet(path, selection.sheet)
        text = cells.to_csv(sep="\t", header=False, index=False, quoting=csv.QUOTE_ALL)
        return Sheet(path, text, separator="\t")
    text = read_text(path)
    separator = SEPARATOR_WORDS.get(selection.sep or "", selection.sep)
    if separator is not None and len(separator) != 1:
        raise InputError(f"--sep takes one character, `tab` or `space`, not {separator!r}.")
    if most_lines and text.count("\n") > most_lines:
        raise InputError(f"{path} has over {most_lines:,} lines, which is the limit.")
    return Sheet(path, text, header, separator)


def _chosen_sheet(path: Path, asked: Sequence[str]) -> pd.DataFrame:
    """The one that is asked for, or else the only one that could hold a table."""
    with parsing(path, "workbook"), pd.ExcelFile(path, engine="calamine") as book:
        names = {str(name).casefold(): name for name in book.sheet_names}
        chosen = [names[name.casefold()] for name in asked if name.casefold() in names][:1]
        sheets = pd.read_excel(book, chosen or None, header=None, dtype=str, na_filter=False)
    filled = {name: cells for name, cells in sheets.items() if cells.size}
    tables = {name: cells for name, cells in filled.items() if min(cells.shape) > 1}
    candidates = tables or filled or sheets
    if len(candidates) > 1 or (asked and not chosen and len(sheets) > 1):
        listed = ", ".join(map(repr, sheets))
        raise InputError(f"{path} has the sheets {listed}. Name one of them with --sheet.")
    return next(iter(candidates.values()))


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    if "\0" in text:
        raise InputError(f'{path} holds binary data. Save it as "CSV UTF-8".')
    return text


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    ended = (f"{line}\n" for line in lines)
    start = 0
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            length = len(cells if separator == " " else raw)
            breaks = reader.line_num - start - 1
            yield Row(reader.line_num, cells, length, lines[start], breaks)
        start = reader.line_num


def _sample_of(lines: Iterable[str]) -> list[str]:
    """Of very long lines, a few tell as much as many."""
    sample, size = [], 0
    for line in islice(lines, SAMPLE_LINES):
        sample.append(line)
        if (size := size + len(line)) > LONGEST_LINE and len(sample) > 4:
            break
    return sample


def _separator(sample: list[str], header: set[str]) -> str:
    """The first that splits every line alike, or most lines, or else the one that comes closest."""
    shares: dict[str, float] = {}
    for separator in SEPARATORS:
        rows = [*_rows(sample, separator)]
        heads = [row for row in rows if header and header <= {*map(str.lower, row.cells)}]
        # Between spaces, names without quotes may be a title's words.
        if heads and (separator != " " or '"' in heads[0].text or max(shares.values()) <= 0.5):
            return separator
        lengths = Counter(row.length for row in rows if row.length > 1)
        shares[separator] = max(lengths.values(), default=0) / max(1, len(rows))
    # Spaces never win against another separator, nor on a few lines: they may be a title's.
    whole = (separator for separator in SEPARATORS[:-1] if shares[separator] == 1)
    most = (separator for separator in SEPARATORS if shares[separator] > 0.5)
    return next(whole, next(most, max(SEPARATORS[:-1], key=shares.__getitem__)))
