"""Rows with a value far beyond its column's usual range, such as a sensor's dropout."""

import numpy as np

from wscrl.arrays import Floats, Integers
from wscrl.estimator.checks import MOST_LISTED, Check
from wscrl.io.tables.dropouts import SENTINELS, sentinel_cells

FAR = 10  # In widths of a column's central 98%.
QUANTILE_ROWS = 20_000  # That give those widths.


def outlying_rows(*halves: Floats) -> Integers:
    far = []
    for x in halves:
        low, high = np.quantile(x[:QUANTILE_ROWS].astype(float), [0.01, 0.99], axis=0)
        margin = np.where(high > low, FAR * (high - low), np.inf)
        far.append(((x < low - margin) | (x > high + margin)).any(axis=1))
        far += [sentinel_cells(x[:, i]) for i in np.flatnonzero(np.isin(x, SENTINELS).any(axis=0))]
    return np.flatnonzero(np.any(far, axis=0))


def check_outliers(rows: list[int], subject: str) -> list[Check]:
    """That none were left out."""
    shown = ", ".join(str(row + 1) for row in rows[:MOST_LISTED]) + "…" * (len(rows) > MOST_LISTED)
    details = {"subject": subject, "rows": shown}
    return [Check("outliers", (), len(rows), 0, details=details)] if rows else []
