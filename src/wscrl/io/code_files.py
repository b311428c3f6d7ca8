"""The file that `wscrl apply` writes: arrays, or a table with a column for each variable."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically, write_npz
from wscrl.io.tables.csv_text import as_csv

# True variables are saved under the same names as codes, so only this tells them apart.
CODES_MARK = b"wscrl codes, format version 1"
SUFFIXES = (".npz", ".csv", ".parquet")


def check_out(out: Path, inputs: Sequence[Path]) -> None:
    if out.suffix.lower() not in SUFFIXES or out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"--out must be an .npz, .csv or .parquet other than the data, not {out}.")
    if out.exists() and out.suffix.lower() != ".npz":
        raise InputError(f"{out} exists, and a table is never replaced. Name another file.")
    if out.exists() and not _holds_codes(out):
        raise InputError(f"{out} exists and `wscrl apply` did not write it. Name another file.")


def write_codes(out: Path, arrays: Mapping[str, NDArray[Any]], variables: Sequence[str]) -> None:
    match out.suffix.lower():
        case ".npz":
            write_npz(out, arrays, CODES_MARK)
        case ".csv":
            write_atomically(out, as_csv(_table_of(arrays, variables)).encode())
        case _:
            write_atomically(out, _table_of(arrays, variables).to_parquet(index=False))


def _table_of(arrays: Mapping[str, NDArray[Any]], variables: Sequence[str]) -> pd.DataFrame:
    """Dropped rows stay, empty, so that the table lines up with the data."""
    parts = [pd.DataFrame(arrays["z"], columns=[*variables])]
    if "label" in arrays:
        parts.insert(0, pd.DataFrame({"label": arrays["label"]}))
    if "z_after" in arrays:
        parts.append(pd.DataFrame(arrays["z_after"], columns=[f"{v}_after" for v in variables]))
    if "target" in arrays:
        parts.append(pd.DataFrame({"target": np.array(["", *variables])[arrays["target"]]}))
    table = pd.concat(parts, axis=1)
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"The table would have two columns {name!r}. Rename that variable.")
    if "kept" in arrays:
        table = table.set_axis(np.flatnonzero(arrays["kept"])).reindex(range(len(arrays["kept"])))
    return table


def _holds_codes(path: Path) -> bool:
    with suppress(BadZipFile, OSError), ZipFile(path) as archive:
        return archive.comment == CODES_MARK
    return False
