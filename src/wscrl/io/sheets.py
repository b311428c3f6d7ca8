"""The cells of a text file or an Excel sheet, with their line numbers."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path

import pandas as pd

from wscrl.errors import InputError
from wscrl.io.file_kinds import EXCEL, check_file, parsing, starts_with
from wscrl.progress import logger

# In order of precedence. Commas come late because they may be decimal marks.
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_LINES, COMMENT = 200, "# "


@dataclass(frozen=True)
class Row:
    """`cells` end at the last that holds anything; `length` also counts the empty ones after it."""

    line: int
    cells: list[str]
    length: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.startswith(COMMENT)


class Sheet:
    """`header` gives names, in lower case, that settle the separator if a line has them."""

    def __init__(self, path: Path, text: str, header: Collection[str] = ()) -> None:
        self.path, self.lines = path, text.split("\n")
        csv.field_size_limit(max(len(text), csv.field_size_limit()))
        filled = (line for line in self.lines if line.strip() and not line.startswith(COMMENT))
        self.separator = _separator([*islice(filled, SAMPLE_LINES)], set(header))

    def rows(self) -> Iterator[Row]:
        """Those that hold anything."""
        for row in _rows([*self.lines, ""], self.separator):
            if row.line > len(self.lines):
                raise InputError(f"{self.path}: a quote in {row.text[:60]!r} is never closed.")
            yield row

    def body(self, after: int, width: int, as_text: Collection[int]) -> pd.DataFrame:
        """The lines after the given one, indexed by their numbers. A comment is an empty row."""
        lines, spaced, lengths = self.lines[after:], self.separator == " ", []
        for i, line in enumerate(lines):
            lengths.append(len(line.split()) if spaced else line.count(self.separator) + 1)
            if line.startswith(COMMENT):
                lines[i] = ""
                if lengths[i] == width > 1:
                    logger.warning(f"{self.path}, line {after + i + 1} is skipped as a comment.")
        while lines and not lines[-1].strip(" "):
            lines.pop()
        with parsing(self.path, "table"):
            frame = pd.read_csv(
                BytesIO("\n".join([*lines, ""]).encode()),
                sep=r"\s+" if spaced else self.separator,
                names=range(max([width, *lengths])),
                dtype=dict.fromkeys(as_text, str),
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                float_precision="round_trip",
                low_memory=False,
            )
        frame.index += after + 1
        for line, row in frame.iloc[:, width:].dropna(how="all")[:1].iterrows():
            raise InputError(
                f"{self.path}, line {line} has {row.last_valid_index() + 1} cells, but the table "
                f"has {width} columns. If commas are decimal marks, write points instead."
            )
        short = (i for i, line in enumerate(lines) if lengths[i] < width and line.strip(" \t,;|"))
        for i in islice(short, 1):
            logger.warning(f"{self.path}, line {after + i + 1} has under {width} cells.")
        return frame.iloc[:, :width]


def read_sheet(path: Path, header: Collection[str] = ()) -> Sheet:
    check_file(path)
    # Instruments give their text files the suffix .xls, so that Excel opens them.
    if path.suffix.lower() not in EXCEL or (
        path.suffix.lower() == ".xls" and not starts_with(path, b"\xd0\xcf")
    ):
        return Sheet(path, read_text(path), header)
    with parsing(path, "workbook"), pd.ExcelFile(path, engine="calamine") as book:
        if len(names := book.sheet_names) > 1:
            logger.warning(
                f"{path} has {len(names)} sheets. Only the first, {names[0]!r}, is read."
            )
        cells = book.parse(header=None, dtype=str, na_filter=False)
    return Sheet(path, cells.to_csv(sep="\t", header=False, index=False, quoting=csv.QUOTE_ALL))


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    if "\0" in text:
        raise InputError(f'{path} holds binary data. Save it as "CSV UTF-8".')
    return text


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    ended, start = (f"{line}\n" for line in lines), 0
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(reader.line_num, cells, len(cells if separator == " " else raw), lines[start])
        start = reader.line_num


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
