"""A user's pairs: one .npz, two tables or two folders of images."""

import math
import zipfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wscrl.errors import InputError
from wscrl.io.numeric_table import read_numeric_table
from wscrl.io.partners import columns_for, partner_rows
from wscrl.io.pictures import as_images, image_files, read_image, white_of, white_of_files
from wscrl.io.shards import Arrays

MAX_FEATURES, MAX_GIGABYTES = 5000, 4
CHUNK = 50_000
CHANNELS = ((), (1,), (3,), (4,))


@dataclass(frozen=True)
class UserPairs:
    """Features (pairs, features) or 8-bit images (pairs, height, width, 3).

    Attributes:
        names: The features' own names, if they have any.
        labels: The pairs' row labels or file names, if they have any.
        extras: The further arrays of an .npz that were asked for.
        white: The value that stood for white; None for features and for 8-bit image files.
    """

    x: NDArray[Any]
    x_after: NDArray[Any]
    names: list[str] | None = None
    labels: list[str] | None = None
    extras: Arrays = field(default_factory=dict)
    white: int | None = None


def read_pairs(
    paths: Sequence[Path], extras: Collection[str] = (), white: int | None = None
) -> UserPairs:
    """`white` is that of the images which a model was fitted to."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if len(paths) == 1 and paths[0].suffix.lower() == ".npz":
        arrays = read_npz(paths[0], ("x", "x_after"), extras)
        pairs = checked_pairs(arrays.pop("x"), arrays.pop("x_after"), f"{paths[0]}: ", white)
        return replace(pairs, extras=arrays)
    if any(path.suffix.lower() in (".npy", ".npz") for path in paths):
        raise InputError("Give arrays as one file: numpy.savez('pairs.npz', x=…, x_after=…).")
    if len(paths) == 1 and paths[0].is_file():
        raise InputError(
            f"{paths[0]} is a single table, and this needs pairs: one table from before an "
            "intervention and one from after, or an .npz. For one table, see `wscrl sortability` "
            "and `wscrl discover`."
        )
    if len(paths) != 2 or paths[0].is_dir() != paths[1].is_dir():
        raise InputError("Give one .npz, or two tables, or two image folders: before, then after.")
    if paths[0].samefile(paths[1]):
        raise InputError(f"{paths[0]} is given twice. Give the one from before, then after.")
    return _folders(paths[0], paths[1], white) if paths[0].is_dir() else _tables(*paths)


def read_npz(
    path: Path,
    required: Sequence[str],
    optional: Collection[str] = (),
    gigabytes: int = MAX_GIGABYTES,
) -> Arrays:
    """Nothing is unpickled, and sizes are checked before anything is unpacked."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            if missing := [key for key in required if key not in members]:
                held = ", ".join(members) or "nothing"
                raise InputError(f"{path} has no array {missing[0]!r}; it holds {held}.")
            wanted = {key: members[key] for key in (*required, *optional) if key in members}
            for key, member in wanted.items():
                check_size(f"{path}: {key}", member.file_size, gigabytes)
            return {key: _array(path, key, archive, member) for key, member in wanted.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{path} is damaged, or was not written by numpy.savez.") from None


def checked_pairs(x: Any, x_after: Any, where: str = "", white: int | None = None) -> UserPairs:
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
    whites = [
        white_of(halves, f"{where}x or x_after", white) if alike else white_of([half], name, white)
        for half, name in zip(halves, names, strict=True)
    ]
    x, x_after = map(as_images, halves, whites)
    return UserPairs(x, x_after, white=max(whites))


def checked(values: Any, name: str, white: int | None = None) -> NDArray[Any]:
    """Finite features, or small 8-bit RGB images."""
    array = _finite(values, name)
    return array if array.ndim == 2 else as_images(array, white_of([array], name, white))


def _finite(values: Any, name: str) -> NDArray[Any]:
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
    for (row, column), cell in np.ndenumerate(cells) if cells.ndim == 2 else ():
        try:
            float(cell)
        except (ValueError, TypeError):
            return f", but row {row + 1}, column {column + 1} (counting from 1) is {cell!r}"
    return ""


def check_size(name: object, size: float, gigabytes: int = MAX_GIGABYTES) -> None:
    if size > gigabytes * 10**9:
        raise InputError(f"{name} is over the limit of {gigabytes} GB. Keep fewer pairs.")


def _array(path: Path, key: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    try:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        if "allow_pickle" not in str(error):
            raise InputError(f"{path}: {key} is damaged: {error}") from None
        raise InputError(
            f"{path}: {key} is a pickled array of Python objects, which could run code and is "
            "never opened. Save it with a numeric dtype."
        ) from None


def _tables(before: Path, after: Path) -> UserPairs:
    first, second = read_numeric_table(before), read_numeric_table(after)
    if first.has_header != second.has_header:
        raise InputError(f"Only {before if first.has_header else after} names its columns.")
    columns_for(second.names, first.names, before)
    values = second.values[:, columns_for(first.names, second.names, after)]
    if len(first.values) != len(values):
        raise InputError(
            f"{before} has {len(first.values):,} rows and {after} has {len(values):,}. Every row "
            "needs a partner."
        )
    pairs = checked_pairs(
        first.values, values[partner_rows(first.labels, second.labels, after)], f"{before}: "
    )
    return replace(pairs, names=first.names if first.has_header else None, labels=first.labels)


def _folders(before: Path, after: Path, white: int | None) -> UserPairs:
    firsts, seconds = image_files(before), image_files(after)
    for own, other, folder in ((firsts, seconds, after), (seconds, firsts, before)):
        if lonely := sorted(own.keys() - other.keys()):
            more = f", nor have {len(lonely) - 1} more" * (len(lonely) > 1)
            raise InputError(f"{own[lonely[0]]} has no partner of that name in {folder}{more}.")
    model = next(iter(firsts.values()))
    pixels, size = read_image(model, model, 255)
    check_size(before, len(firsts) * pixels.nbytes)
    white = white_of_files([*firsts.values(), *seconds.values()], white)
    pair = np.empty((2, len(firsts), *pixels.shape), np.uint8)
    for half, files in zip(pair, (firsts, seconds), strict=True):
        for row, name in enumerate(firsts):
            pixels, own_size = read_image(files[name], files[name], white)
            if own_size != size:
                raise InputError(
                    f"{files[name]} is {own_size}, but {model} is {size}. All need one size."
                )
            half[row] = pixels
    return UserPairs(pair[0], pair[1], labels=[path.name for path in firsts.values()], white=white)
