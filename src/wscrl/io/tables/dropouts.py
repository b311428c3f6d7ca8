"""Values that are no measurements, such as the -999 that a logger writes when a sensor fails."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError

NINES = [10.0**digits - 1 for digits in range(2, 10)]
SENTINELS = [*NINES, *np.negative(NINES), -999.9, -999.25, 999.9, -32768, 32767, 65535]
# With fewer distinct values a column is a set of levels, in which wide gaps are natural.
LEAST_DISTINCT = 12
# In ranges of the other values, the gap that sets a value off. The less suspect, the wider.
SENTINEL_GAP = 0.25
REPEATED_GAP = 1.0
SENTINEL_GAP_OF_LEVELS = 5.0
ANY_GAP = 10.0
MOST_LONE_CELLS = 5  # Distinct values at each end that a gap may set off.
MOST_NAMED = 3  # Rows in the message.


def sentinel_cells(column: Floats) -> NDArray[np.bool_]:
    """Those that hold a customary code for a missing value, well beyond all other values."""
    is_code = np.isin(column, SENTINELS)
    if not is_code.any() or len(others := np.unique(column[~is_code])) < 2:
        return np.zeros(len(column), bool)
    ranges = SENTINEL_GAP if len(others) >= LEAST_DISTINCT else SENTINEL_GAP_OF_LEVELS
    gap = ranges * np.ptp(others)
    return is_code & ((column < others[0] - gap) | (column > others[-1] + gap))


def dropout_cells(column: Floats) -> NDArray[np.bool_]:
    """Also those that a wide gap sets off from all others. A heavy tail has no such gap."""
    found = sentinel_cells(column)
    distinct, counts = np.unique(column[~found], return_counts=True)
    if len(distinct) < LEAST_DISTINCT + MOST_LONE_CELLS:
        return found
    # Otherwise a dropout at one end would widen the range that judges one at the other.
    inner = np.ptp(distinct[1:-1])
    for sign in (1, -1):
        values = sign * distinct[::sign]
        times = counts[::sign]
        gaps = np.diff(values[: MOST_LONE_CELLS + 1])
        if times[0] > 1 and gaps[0] > REPEATED_GAP * inner:
            found |= sign * column == values[0]
        ranges = values[-2] - values[1 : MOST_LONE_CELLS + 1]
        for last in np.flatnonzero(gaps > ANY_GAP * ranges):
            found |= sign * column <= values[last]
    return found


def refuse_dropouts(
    values: Floats,
    names: Sequence[Hashable],
    rows: Integers | None = None,
    where: object = None,
    are_computed: bool = False,
) -> None:
    """`rows` are the places in the file `where`. Without one, the remedy is that for Python.

    Values that `are_computed`, such as a model's codes, may be as wild as they like.
    """
    find = sentinel_cells if are_computed else dropout_cells
    for name, column in zip(names, values.T, strict=True):
        if not len(cells := np.flatnonzero(find(column))):
            continue
        numbers = (cells if rows is None else rows[cells]) + 1
        listed = ", ".join(map(str, numbers[:MOST_NAMED]))
        listed += f" and {len(cells) - MOST_NAMED:,} more" * (len(cells) > MOST_NAMED)
        codes = [f"{code:.17g}" for code in np.unique(column[cells])[:MOST_LONE_CELLS]]
        flags = " ".join(f"--missing={code}" for code in codes)
        remedy = (
            f"If they are dropouts, give `{flags} --drop-incomplete`; if real, --allow-extremes."
            if where
            else "If they are dropouts, remove those rows; if real, give allow_extremes=True."
        )
        raise InputError(
            f"{where or 'The data'}, column {name!r}: the values in row {listed} (counting from "
            f"1), such as {column[cells[0]]:g}, lie far from all others. {remedy}"
        )
