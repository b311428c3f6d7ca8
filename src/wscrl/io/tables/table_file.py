"""A user's table in any format, as named columns of unchecked cells."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from wscrl.errors import InputError
from wscrl.io.array_files import read_npy, read_npz
from wscrl.io.file_kinds import ARRAYS, PARQUET, check_file, is_partitioned, parsing
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.tables.headers import header_of
from wscrl.io.tables.sheets import read_sheet

ID_NAME = re.compile(r"(.+[ _.-])?(uu)?id", re.IGNORECASE)
MAX_COLUMNS = 5000


@dataclass(frozen=True)
class RawTable:
    """`cells` keeps empty rows, and its index counts the file's lines or rows from 1.

    Attributes:
        header: None if the file names no columns; "" for one without a name.
        is_derived: It was made from the file, whose reading has been reported.
        short_lines: The lines that have fewer cells than the table, with their number of cells.
        commented_rows: The lines that were skipped as comments, and have the cells of a row.
    """

    path: Path
    cells: pd.DataFrame
    header: list[str] | None
    has_lines: bool = False
    is_derived: bool = False
    short_lines: dict[int, int] = field(default_factory=dict)
    commented_rows: list[int] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        header = self.header or [""] * self.cells.shape[1]
        return [name or str(i + 1) for i, name in enumerate(header)]


def read_table(
    path: Path,
    known: Collection[str] = (),
    selection: Selection = EVERYTHING,
    text_columns: str | None = None,
    keeps_text: bool = False,
) -> RawTable:
    """`known` are names that its columns should have, which settle what is a header.

    The columns that `text_columns` names, as `--columns` would, keep their cells as they are spelt.
    So do those of the groups, and with `keeps_text` all that are not `known`.
    """
    as_text = Selection(tuple(filter(None, (text_columns, selection.group))))
    check_file(path, selection.megabytes)
    suffix = path.suffix.lower()
    if suffix in ARRAYS:
        return table_of_array(path, read_npy(path)) if suffix == ".npy" else _from_npz(path)
    if suffix in PARQUET or is_partitioned(path):
        return _from_parquet(path, Selection(("*",)) if keeps_text else as_text)
    sheet = read_sheet(path, (), selection)
    names, width, after = header_of(sheet, known, next(iter(selection.header), None))
    # Reading so many takes long. Labels and keys do not count, hence the margin.
    if width > 2 * MAX_COLUMNS and not (selection.columns or selection.ignore or known):
        check_width(path, width)
    spelt = as_text.asked(names or ())
    if keeps_text:
        spelt |= {*(names or ())} - Selection(tuple(known)).asked(names or ())
    labels = [
        i for i, name in enumerate(names or ()) if not i or name in spelt or ID_NAME.fullmatch(name)
    ]
    cells, short = sheet.body(after, width, labels)
    commented = [*sheet.commented_rows(after, width)]
    return RawTable(path, cells, names, has_lines=True, short_lines=short, commented_rows=commented)


def check_width(path: Path, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns; the limit is {MAX_COLUMNS:,}. Rows must be "
            "samples. Choose columns with --columns."
        )


def _from_parquet(path: Path, as_text: Selection) -> RawTable:
    with parsing(path, "Parquet file"):
        frame = pd.read_parquet(path)
    # The index holds row labels, unless it is asked for as the column of environments or groups.
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    if asked := as_text.asked(levels):
        frame = frame.reset_index([name for name in levels if name in asked])
    header = [*map(str, frame.columns)]
    if is_partitioned(path) or frame.index.equals(pd.RangeIndex(len(frame))):
        return _counted(path, frame, header)
    return _counted(path, frame, header, frame.index.to_flat_index().map(str))


def table_of_array(path: Path, array: Any) -> RawTable:
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufV":
        raise InputError(
            f"{path} holds {array.dtype} of the shape {array.shape}, but a table is real numbers "
            "of the shape (rows, columns)."
        )
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    with parsing(path, "table"):
        return _counted(path, pd.DataFrame(native), [*(array.dtype.names or ())] or None)


def _from_npz(path: Path) -> RawTable:
    """The variables `z`, as `wscrl apply` and `wscrl export` write them."""
    arrays = read_npz(path, ["z"], ["z_after", "target", "variables", "label", "kept"])
    table = table_of_array(path, arrays["z"])
    with ZipFile(path) as archive:
        if len(held := archive.namelist()) == 1:
            return table
    if arrays["z"].ndim == 1:
        raise InputError(f"{path} holds {len(held)} arrays. Save a table as one, (rows, columns).")
    with parsing(path, "table"):
        names = arrays.get("variables", [f"z{i}" for i in table.cells])
        table = _counted(path, table.cells, [*map(str, names)], arrays.get("label"))
        # The rows that `apply` dropped come back as empty ones, so that partners stay aligned.
        kept = arrays.get("kept", np.ones(len(table.cells), bool))
        cells = table.cells.set_axis(np.flatnonzero(kept) + 1).reindex(range(1, len(kept) + 1))
    return RawTable(path, cells, table.header)


def _counted(
    path: Path, frame: pd.DataFrame, header: list[str] | None, labels: Any = None
) -> RawTable:
    frame = frame.copy(deep=False)
    frame.index = range(1, len(frame) + 1)
    if header and labels is not None:
        header = ["", *header]
        frame.insert(0, None, [*map(str, labels)], allow_duplicates=True)
    frame.columns = range(frame.shape[1])
    return RawTable(path, frame, header)
