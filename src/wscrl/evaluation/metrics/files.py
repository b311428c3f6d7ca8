"""`wscrl score`, for a user's two tables."""

from pathlib import Path

import numpy as np

from wscrl.arrays import Floats, standard_rows, standardise
from wscrl.config.evaluation import MOST_EXACT_VARIABLES, DciSpec
from wscrl.errors import InputError
from wscrl.evaluation.metrics.dci import dci
from wscrl.io.selection import Selection
from wscrl.io.tables.dropouts import refuse_dropouts
from wscrl.io.tables.partners import read_partners

MIN_ROWS = 20
MAX_COLUMNS = 1000  # A wider table is more likely transposed.
# Of codes × factors, with which the trees' time grows. This many take a few minutes.
MAX_PRODUCT = 40_000


def score_files(codes_path: Path, factors_path: Path, selection: Selection) -> dict[str, float]:
    codes, factors = read_partners([codes_path, factors_path], selection, objections=constants)
    for path, table in ((codes_path, codes), (factors_path, factors)):
        rows, columns = table.values.shape
        if rows < MIN_ROWS:
            raise InputError(
                f"{path} has {rows} rows of numbers; scoring needs at least {MIN_ROWS}."
            )
        if columns > MAX_COLUMNS:
            raise InputError(
                f"{path} has {columns} columns; the limit is {MAX_COLUMNS}. "
                "Rows must be samples and columns variables."
            )
        if not selection.allow_extremes:
            refuse_dropouts(table.values, table.names, table.places, path, table is codes)
    return scores_of(codes.values, factors.values)


def scores_of(codes: Floats, factors: Floats) -> dict[str, float]:
    from wscrl.evaluation.metrics.matching import mcc  # A mistake in a file need not wait for it.

    if (product := codes.shape[1] * factors.shape[1]) > MAX_PRODUCT:
        raise InputError(
            f"There are {codes.shape[1]} codes and {factors.shape[1]} factors, and their product "
            f"may be at most {MAX_PRODUCT:,}. Choose fewer with --columns."
        )
    # The trees split the rows by place and break ties by column, which should not show.
    rows = standard_rows(np.c_[codes, factors])
    columns = np.argsort((standardise(codes) ** 4).mean(axis=0), kind="stable")
    is_large = product > MOST_EXACT_VARIABLES**2
    ordered = codes[rows][:, columns], factors[rows]
    scores = dci(*ordered, DciSpec().fit_samples, binned=is_large, digits=8)
    return scores.by_name() | {"mcc": mcc(codes, factors)}


def constants(values: Floats, names: list[str]) -> dict[str, str]:
    still = (values == values[:1]).all(axis=0) & (len(values) > 1)
    return {names[i]: f"column {names[i]!r} is constant" for i in np.flatnonzero(still)}
