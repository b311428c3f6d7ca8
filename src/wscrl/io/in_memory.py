"""A user's arrays, DataFrames and AnnData, read as their files would be."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from wscrl.errors import InputError
from wscrl.io.actions import ActionForm
from wscrl.io.environment_files import counter_among
from wscrl.io.labelled_rows import LabelledRows
from wscrl.io.labels import (
    Titles,
    check_apart,
    group_numbers,
    group_titles,
    shared_groups,
    titles_of,
)
from wscrl.io.pair_files import UserPairs, checked, checked_pairs
from wscrl.io.screens.h5ad import cells_of, is_anndata
from wscrl.io.screens.matrices import Matrix, checked_matrix
from wscrl.io.series_files import UserSeries, named_columns, series_of
from wscrl.io.tables.partners import columns_for, partner_rows


def pairs_of(x: Any, x_after: Any, group: Any = None) -> UserPairs:
    """Either half may have the column of the groups."""
    if is_anndata(x) or is_anndata(x_after):
        raise InputError("AnnData holds a screen. Give environment, in place of x_after.")
    x_after = aligned(x, x_after)
    is_only_after = not _has_column(x, group) and _has_column(x_after, group)
    groups_before = None if is_only_after else _groups(x, group)
    groups_after = _groups(x_after, group, "x_after") if _has_column(x_after, group) else None
    x, x_after = _without(x, group), _without(x_after, group)
    names, after_names = names_of(x), names_of(x_after)
    if names and after_names:
        columns_for(after_names, names, "x")  # Neither may have a column that the other lacks.
        x_after = x_after.iloc[:, columns_for(names, after_names, "x_after")]
    pairs = checked_pairs(x, x_after)
    groups = shared_groups(groups_before, groups_after, "x_after")
    return replace(pairs, names=names, groups=groups, group=group_numbers(groups, "x"))


def rows_of(x: Any, environment: Any, group: Any = None) -> LabelledRows:
    """Both `environment` and `group` are a column's name, or one label per row."""
    if isinstance(environment, str) and isinstance(group, str):
        check_apart([environment.casefold()], [group.casefold()])
    annotations = x.obs if is_anndata(x) else x
    labels, groups = labels_of(annotations, environment), _groups(annotations, group)
    if is_anndata(x) or sparse.issparse(x):
        matrix, genes = matrix_of(x, None)
        return LabelledRows("x", matrix, labels, genes, groups, are_cells=True)
    x = _without(_without(x, environment), group)
    seen, names = checked_pairs(x, x), names_of(x)
    titles = titles_of(labels, len(seen.x), "x", "environments")
    if names and (counter := counter_among(seen.x, titles)) is not None:
        raise InputError(
            f"The column {names[counter]!r} counts the rows of an environment, like a time or an "
            "id. Drop it; or, if it is a variable, give an array."
        )
    return LabelledRows("x", seen.x, titles, names, groups, seen.max_pixel_value, seen.warnings)


def log_of(
    x: Any,
    time: Any,
    action: Any = None,
    episode: Any = None,
    forms: Sequence[ActionForm] | None = None,
    sensors: list[str] | None = None,
) -> UserSeries:
    """Each of the three names columns of a DataFrame, or has one entry for each row.

    `forms` and `sensors` are those of a fitted model.
    """
    names_several = isinstance(action, list | tuple) and all(isinstance(a, str) for a in action)
    if names_several and len(action) >= next(iter(np.shape(x)), 0):
        names_several = all(_has_column(x, each) for each in action)
    given = [*action] if names_several else [action] * (action is not None)
    parts = [_cells(x, each, "action") for each in given]
    actions = pd.concat(parts, axis=1) if parts else pd.DataFrame()
    episodes = None if episode is None else _cells(x, episode, "episode", 1).iloc[:, 0]
    times = _cells(x, time, "time", 1).iloc[:, 0]
    for each in (time, episode, *given):
        x = _without(x, each)
    if names_of(x):
        x = x.drop(columns=actions.columns, errors="ignore")
    if sensors and (names := names_of(x)):
        x = x.iloc[:, columns_for(sensors, names, "x")]
    seen = replace(checked_pairs(x, x), names=names_of(x))
    return series_of(seen, times, actions, episodes, "x, row", forms)


def _cells(x: Any, given: Any, what: str, most_axes: int = 2) -> pd.DataFrame:
    """With the rows of x, counted from 1."""
    cells = given if isinstance(given, pd.Index) else labels_of(x, given)
    rows = next(iter(np.shape(x)), 0)
    if np.shape(cells)[:1] != (rows,) or np.ndim(cells) > most_axes:
        raise InputError(f"x has {rows:,} rows, but {what} has the shape {np.shape(cells)}.")
    if names_of(cells):
        cells = aligned(x, cells, what)
    else:
        cells = named_columns(cells, str(getattr(cells, "name", None) or what))
    return cells.set_axis(range(1, rows + 1))


def matrix_of(x: Any, genes: list[str] | None) -> tuple[Matrix, list[str] | None]:
    """A screen's values, and their columns' names. Of a DataFrame, only these `genes` are read."""
    if is_anndata(x):
        cells = cells_of(x)
        return cells.x, cells.genes
    if names := names_of(x):
        known = {*map(str.casefold, genes or names)}
        if not (places := [i for i, name in enumerate(names) if name.casefold() in known]):
            raise InputError(f"x has none of the model's genes; it has {', '.join(names[:30])}.")
        return checked(x.iloc[:, places], "x"), [names[i] for i in places]
    return checked_matrix(x, "x"), None


def names_of(x: Any) -> list[str] | None:
    return [str(name) for name in x.columns] if hasattr(x, "iloc") and x.ndim == 2 else None


def aligned(x: Any, x_after: Any, where: str = "x_after") -> Any:
    """DataFrames' rows are paired as those of two files are, and so are AnnData's cells."""
    x = x.obs.assign(cell=0) if is_anndata(x) else x  # Its obs may have no column.
    if not (names_of(x) and names_of(x_after)) or len(x) != len(x_after):
        return x_after
    return x_after.iloc[partner_rows(list(x.index), list(x_after.index), where)]


def labels_of(x: Any, given: Any, where: str = "x") -> Any:
    """The column that is named, or a Series in the order of x, or else the labels as they are."""
    if isinstance(given, str):
        if not (names := names_of(x)):
            raise InputError(
                f"{where} has no named columns, so give one label per row, not {given!r}."
            )
        return x.iloc[:, columns_for([given], names, where)[0]]
    return aligned(x, given.to_frame()).iloc[:, 0] if hasattr(given, "to_frame") else given


def _groups(x: Any, group: Any, where: str = "x") -> Titles | None:
    if group is None:
        return None
    rows = next(iter(np.shape(x)), 0)
    return group_titles(labels_of(x, group, where), rows, where)


def _has_column(x: Any, given: Any) -> bool:
    names = map(str.casefold, names_of(x) or ())
    return isinstance(given, str) and given.casefold() in names


def _without(x: Any, given: Any) -> Any:
    """The column of these labels is no feature."""
    if not (names := names_of(x)):
        return x
    if _has_column(x, given):
        return x.drop(columns=x.columns[columns_for([given], names, "x")])
    return x.drop(columns=[given.name], errors="ignore") if hasattr(given, "to_frame") else x
