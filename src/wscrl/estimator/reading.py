"""A user's file, read for a model that is already fitted."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from wscrl.arrays import Integers
from wscrl.estimator.fitted import Fitted
from wscrl.io.file_kinds import ARRAYS, H5AD, LOG_MEGABYTES, is_partitioned
from wscrl.io.pair_files import UserPairs, read_observations
from wscrl.io.selection import Selection
from wscrl.io.series_files import frames_in_order
from wscrl.io.tables.table_file import read_table


def read_rows(fitted: Fitted, paths: Sequence[Path], selection: Selection) -> UserPairs:
    """Of pairs, the first halves count."""
    selection = _sized(fitted, selection)
    seen = read_observations(paths, fitted.max_pixel_value or 255, selection, fitted.columns or ())
    if fitted.kind == "series" and fitted.features.is_image and seen.labels:
        return frames_in_order(seen)
    return seen


def places_of(seen: UserPairs) -> tuple[Integers, int]:
    """Of the rows that were read among those of the file, and the number of those."""
    kept = np.ones(seen.x.shape[0], bool) if seen.kept is None else seen.kept
    return np.flatnonzero(kept), len(kept)


def whole_table(
    fitted: Fitted, path: Path, seen: UserPairs, selection: Selection
) -> pd.DataFrame | None:
    """Every row, and the columns that are no sensors as they are spelt. None if it is no table."""
    if path.suffix.lower() in (*ARRAYS, H5AD) or (path.is_dir() and not is_partitioned(path)):
        return None
    raw = read_table(path, seen.names or (), _sized(fitted, selection), keeps_text=True)
    names = raw.header or raw.names
    return raw.cells.set_axis(names, axis=1).reset_index(drop=True)


def row_numbers(table: pd.DataFrame) -> Integers:
    """From 0, as users count a table's rows. Empty lines are none."""
    return table.notna().any(axis=1).cumsum().to_numpy() - 1


def _sized(fitted: Fitted, selection: Selection) -> Selection:
    return replace(selection, megabytes=LOG_MEGABYTES) if fitted.kind == "series" else selection
