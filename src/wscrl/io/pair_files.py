"""A user's pairs: one .npz, or two tables, arrays or folders of images."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from wscrl.errors import InputError
from wscrl.io import pictures
from wscrl.io.array_files import check_size, read_npy, read_npz
from wscrl.io.file_kinds import ARRAYS, H5AD, is_partitioned
from wscrl.io.labels import Titles, group_numbers, group_titles, shared_groups
from wscrl.io.pictures import as_images, image_files, max_pixel_value_of, read_image
from wscrl.io.screens.h5ad import read_cells
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.store.shards import Arrays
from wscrl.io.tables.numeric_table import NumericTable, as_numbers, without_incomplete
from wscrl.io.tables.partners import columns_for, partners_of, read_partners
from wscrl.io.tables.table_file import read_table, table_of_array

MAX_FEATURES = 5000
CHUNK = 50_000
CHANNELS = ((), (1,), (3,), (4,))
ONLY_TABLES = "--columns, --ignore and --drop-incomplete are for tables, and these are images."
NO_GROUPS = (
    "--group names a column or an array, and {} holds none. Give tables, or one .npz that also "
    "has the groups."
)


@dataclass(frozen=True)
class UserPairs:
    """Features (pairs, features) or 8-bit images (pairs, height, width, 3).

    Attributes:
        names: The features' own names, if they have any.
        titles: Of the table's columns that were read: their names, or their numbers from 1.
        labels: The pairs' row labels or file names, if they have any.
        skipped: The cells of a table's other columns, which may label its rows too.
        extras: The further arrays of an .npz that were asked for.
        max_pixel_value: What stood for white; None for features and for 8-bit image files.
        kept: Which of the files' rows these are, if incomplete ones were dropped.
        warnings: Of what reading lost.
        group: Pairs of one subject or block share a number.
        groups: What the files call each one's subject or block.
    """

    x: NDArray[Any]
    x_after: NDArray[Any]
    names: list[str] | None = None
    labels: list[str] | None = None
    extras: Arrays = field(default_factory=dict)
    max_pixel_value: int | None = None
    kept: NDArray[np.bool_] | None = None
    warnings: list[str] = field(default_factory=list)
    skipped: pd.DataFrame | None = None
    group: NDArray[np.int64] | None = None
    groups: Titles | None = None
    titles: list[str] | None = None


def read_pairs(
    paths: Sequence[Path],
    extras: Collection[str] = (),
    max_pixel_value: int | None = None,
    selection: Selection = EVERYTHING,
    names: Collection[str] = (),
) -> UserPairs:
    """`max_pixel_value` and `names` are those of the data that a model was fitted to."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    suffixes = {path.suffix.lower() for path in paths if path.is_file()}
    if len(paths) == 1 and suffixes == {".npz"}:
        arrays = read_npz(paths[0], ("x", "x_after"), extras)
        pairs = _arrays(
            [*paths, *paths], [arrays.pop("x"), arrays.pop("x_after")], max_pixel_value, selection
        )
        if (kept := pairs.kept) is not None:
            arrays = {k: a[kept] if a.shape[:1] == kept.shape else a for k, a in arrays.items()}
        return _numbered(_with_groups(replace(pairs, extras=arrays), paths[0], selection), paths[0])
    if H5AD in suffixes:
        raise InputError(
            "AnnData holds a screen, whose cells are unpaired. Give one .h5ad with all cells, and "
            "`wscrl fit` the column of their guides with --environment."
        )
    if suffixes & pictures.SUFFIXES:
        raise InputError("Give images as two folders with one file for each pair, or as an .npz.")
    if len(paths) == 1 and suffixes:
        raise InputError(
            f"{paths[0]} is a single table, and this needs pairs: one table from before an "
            "intervention and one from after, or an .npz. If its rows come from several "
            "environments, give `wscrl fit` their column with --environment; if they are a log, "
            "that of its times with --time. Otherwise see "
            "`wscrl sortability` and `wscrl discover`."
        )
    if len(paths) != 2 or paths[0].is_dir() != paths[1].is_dir():
        raise InputError("Give one .npz, or two tables, or two image folders: before, then after.")
    if paths[0].samefile(paths[1]):
        raise InputError(f"{paths[0]} is given twice. Give the one from before, then after.")
    if selection.group is not None and suffixes <= {".npy"}:
        raise InputError(NO_GROUPS.format(paths[0]))
    if suffixes == {".npy"}:
        return _arrays(paths, [*map(read_npy, paths)], max_pixel_value, selection)
    if suffixes:
        pairs = _tables(paths, *read_partners(paths, selection, names), selection)
        return _numbered(pairs, paths[0])
    if selection.picks_cells:
        raise InputError(ONLY_TABLES)
    return _folders(paths[0], paths[1], max_pixel_value)


def read_observations(
    paths: Sequence[Path], max_pixel_value: int | None, selection: Selection, names: Collection[str]
) -> UserPairs:
    """The first halves of pairs, or one table, array or folder, which then stands for both.

    A screen's matrix may be sparse.
    """
    if len(paths) != 1 or not (path := paths[0]).exists():
        return read_pairs(paths, (), max_pixel_value, selection, names)
    suffix = path.suffix.lower()
    holds_images = path.is_dir() and not is_partitioned(path)
    if selection.group is not None and (holds_images or suffix == ".npy"):
        raise InputError(NO_GROUPS.format(path))
    if holds_images:
        return _folders(path, path, max_pixel_value)
    if suffix == H5AD:
        cells = read_cells(path)
        return UserPairs(cells.x, cells.x, cells.genes, [*map(str, cells.obs.index)])
    if suffix in ARRAYS:
        array = read_npy(path) if suffix == ".npy" else read_npz(path, ["x"])["x"]
        of_cells = selection if array.ndim == 2 else EVERYTHING
        seen = _arrays([path, path], [array, array], max_pixel_value, of_cells)
        return _with_groups(seen, path, selection)
    raw = read_table(path, names, selection)
    if not names:
        selection.check(raw.names, path)
    elif raw.header:
        selection = replace(selection, columns=tuple(names))
    table = without_incomplete(as_numbers(raw, names, selection), path)
    # Its empty rows must count when other rows are paired with these.
    return _tables([path, path], table, table, replace(selection, drop_incomplete=True))


def checked_pairs(
    x: Any, x_after: Any, where: str = "", max_pixel_value: int | None = None
) -> UserPairs:
    names = f"{where}x", f"{where}x_after"
    halves = [*map(_finite, (x, x_after), names)]
    if halves[0].shape[:3] != halves[1].shape[:3]:
        raise InputError(
            f"{where}x has the shape {halves[0].shape} and x_after {halves[1].shape}. Every row "
            "needs a partner of the same size."
        )
    if halves[0].ndim == 2:
        return UserPairs(halves[0], halves[1])
    # Alike halves share their scale, or one bright pixel would darken its half alone.
    alike = halves[0].dtype.kind == halves[1].dtype.kind and halves[0].itemsize > 1
    alike &= halves[1].itemsize > 1
    if alike:
        maxima = [max_pixel_value_of(halves, f"{where}x or x_after", max_pixel_value)] * 2
    else:
        named = zip(halves, names, strict=True)
        maxima = [max_pixel_value_of([half], name, max_pixel_value) for half, name in named]
    x, x_after = map(as_images, halves, maxima)
    is_hot = any(
        half.max() > w * pictures.OVERSHOOT for half, w in zip(halves, maxima, strict=True)
    )
    warnings = [pictures.hot_pixel_warning(f"{where}x and x_after", max(maxima))] * is_hot
    return UserPairs(
        x, x_after, max_pixel_value=max(maxima), warnings=warnings + pictures.dark_warnings(x)
    )


def checked(values: Any, name: str, max_pixel_value: int | None = None) -> NDArray[Any]:
    """Finite features, or small 8-bit RGB images."""
    array = _finite(values, name)
    return (
        array
        if array.ndim == 2
        else as_images(array, max_pixel_value_of([array], name, max_pixel_value))
    )


def _finite(values: Any, name: str) -> NDArray[Any]:
    if sparse.issparse(values):
        check_size(name, math.prod(values.shape) * values.dtype.itemsize)
        values = values.toarray()
    try:
        is_frame = hasattr(values, "iloc")
        array = values.to_numpy(float, na_value=np.nan) if is_frame else np.asarray(values)
        array = array if array.dtype.kind in "biuf" else array.astype(float, casting="same_kind")
    except (ValueError, TypeError):
        raise InputError(
            f"{name} must hold real numbers only, in rows of one length{_first_text(values)}."
        ) from None
    if not 2 <= array.ndim <= 4 or not array.size:
        raise InputError(
            f"{name} has the shape {array.shape}, but must be (pairs, features) or "
            "(pairs, height, width, 3)."
        )
    if array.ndim == 2 and array.shape[1] > MAX_FEATURES:
        raise InputError(
            f"{name} has {array.shape[1]:,} features; the limit is {MAX_FEATURES:,}. Rows must be "
            "pairs, and images keep their height and width."
        )
    if array.ndim > 2 and (min(array.shape[1:3]) <= 4 or array.shape[3:] not in CHANNELS):
        raise InputError(
            f"{name} has the shape {array.shape}, but images must be (pairs, height, width, 3)."
        )
    check_size(name, array.nbytes)
    for start in range(0, len(array) if array.dtype.kind == "f" else 0, CHUNK):
        if not (finite := np.isfinite(array[start : start + CHUNK])).all():
            row, column = divmod(int(finite.argmin()), math.prod(array.shape[1:]))
            place = f"row {start + row + 1}" + f", column {column + 1}" * (array.ndim == 2)
            raise InputError(f"{name}, {place} (counting from 1) is not a finite number.")
    return array


def _first_text(values: Any) -> str:
    """Where a table's first cell that is no number lies, as the end of a sentence."""
    cells = np.asarray(values, dtype=object)
    if cells.ndim != 2:
        return ""
    for (row, column), cell in np.ndenumerate(cells):
        try:
            float(cell)
        except (ValueError, TypeError):
            return f", but row {row + 1}, column {column + 1} (counting from 1) is {cell!r}"
    return ""


def _arrays(
    paths: Sequence[Path], halves: list[Any], max_pixel_value: int | None, selection: Selection
) -> UserPairs:
    if not selection.picks_cells:
        return checked_pairs(halves[0], halves[1], f"{paths[0]}: ", max_pixel_value)
    if halves[0].ndim > 2:
        raise InputError(ONLY_TABLES)
    selection = replace(selection, group=None)  # It names an array here, and no column.
    raws = [*map(table_of_array, paths, halves)]
    selection.check(raws[0].names, paths[0])
    return _tables(paths, *partners_of(raws, selection), selection)


def _with_groups(pairs: UserPairs, path: Path, selection: Selection) -> UserPairs:
    """From the array of an .npz that the selection names."""
    if (key := selection.group) is None:
        return pairs
    kept = np.ones(len(pairs.x), bool) if pairs.kept is None else pairs.kept
    labels = read_npz(path, [key])[key]
    return replace(pairs, groups=group_titles(labels, len(kept), path)[kept])


def _numbered(pairs: UserPairs, where: object) -> UserPairs:
    return replace(pairs, group=group_numbers(pairs.groups, where))


def _tables(
    paths: Sequence[Path], first: NumericTable, second: NumericTable, selection: Selection
) -> UserPairs:
    before, after = paths
    if first.has_header != second.has_header:
        raise InputError(f"Only {before if first.has_header else after} names its columns.")
    columns_for(second.names, first.names, before)
    values = second.values[:, columns_for(first.names, second.names, after)]
    is_short = selection.drop_incomplete and len(values) < first.length
    return replace(
        checked_pairs(first.values, values, f"{before}: "),
        names=first.names if first.has_header else None,
        titles=first.names,
        labels=first.labels,
        skipped=first.skipped,
        groups=shared_groups(first.groups, second.groups, after),
        kept=np.isin(np.arange(first.length), first.places) if is_short else None,
    )


def _folders(before: Path, after: Path, max_pixel_value: int | None) -> UserPairs:
    firsts, seconds = image_files(before), image_files(after)
    for own, other, folder in ((firsts, seconds, after), (seconds, firsts, before)):
        if lonely := sorted(own.keys() - other.keys()):
            more = f", nor have {len(lonely) - 1} more" * (len(lonely) > 1)
            raise InputError(f"{own[lonely[0]]} has no partner of that name in {folder}{more}.")
    model = next(iter(firsts.values()))
    pixels, size = read_image(model, model, 255)
    check_size(before, len(firsts) * pixels.nbytes)
    max_pixel_value, warnings = pictures.survey(
        [*firsts.values(), *seconds.values()], max_pixel_value
    )
    pair = np.empty((2, len(firsts), *pixels.shape), np.uint8)
    for half, files in zip(pair, (firsts, seconds), strict=True):
        for row, name in enumerate(firsts):
            pixels, own_size = read_image(files[name], files[name], max_pixel_value)
            if own_size != size:
                raise InputError(
                    f"{files[name]} is {own_size}, but {model} is {size}. All need one size."
                )
            half[row] = pixels
    warnings += pictures.dark_warnings(pair[0])
    labels = [path.name for path in firsts.values()]
    return UserPairs(
        pair[0], pair[1], labels=labels, max_pixel_value=max_pixel_value, warnings=warnings
    )
