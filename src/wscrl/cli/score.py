"""`wscrl score`: DCI and MCC for a user's tables."""

from pathlib import Path

import numpy as np

from wscrl.errors import InputError
from wscrl.specs.evaluation import DciSpec
from wscrl.storage.numeric_table import NumericTable, read_numeric_table

MIN_ROWS = 20
MAX_COLUMNS = 1000


def score_files(codes_path: Path, factors_path: Path) -> dict[str, float]:
    codes, factors = _read(codes_path), _read(factors_path)
    if len(codes.values) != len(factors.values):
        raise InputError(
            f"{codes_path} has {len(codes.values)} rows of numbers, but {factors_path} has "
            f"{len(factors.values)}. They must describe the same samples in the same order. "
            "A header of numbers above whole numbers is read as a row."
        )
    if codes.labels and factors.labels:
        _check_order(codes.labels, factors.labels, codes_path, factors_path)
    for name, spread in zip(factors.names, np.ptp(factors.values, axis=0), strict=True):
        if spread == 0:
            raise InputError(f"{factors_path}, column {name!r} is constant. Remove that factor.")

    # Imported late: a mistake in a file should not wait for scikit-learn.
    from wscrl.metrics.dci import dci
    from wscrl.metrics.matching import mcc

    # The trees break ties by column position, which should not show in the scores.
    in_fixed_order = np.stack(sorted(codes.values.T, key=np.ndarray.tobytes), axis=1)
    scores = dci(in_fixed_order, factors.values, DciSpec().fit_samples)
    return scores.by_name() | {"mcc": mcc(codes.values, factors.values)}


def _check_order(ours: list[str], theirs: list[str], codes_path: Path, factors_path: Path) -> None:
    # Labels of another kind, such as 0-based beside 1-based, say nothing about order.
    counting = [[str(i + start) for i in range(len(ours))] for start in (0, 1)]
    if (ours in counting and theirs in counting) or not set(ours) & set(theirs):
        return
    for row, (one, other) in enumerate(zip(ours, theirs, strict=True), start=1):
        if one != other:
            raise InputError(
                f"Row {row} is {one!r} in {codes_path} but {other!r} in {factors_path}. "
                "Sort both files by their index, and keep the same samples in both."
            )


def _read(path: Path) -> NumericTable:
    table = read_numeric_table(path)
    rows, columns = table.values.shape
    if rows < MIN_ROWS:
        raise InputError(f"{path} has {rows} rows of numbers; scoring needs at least {MIN_ROWS}.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{path} has {columns} columns; the limit is {MAX_COLUMNS}. "
            "Rows must be samples and columns variables."
        )
    return table
