"""A user's pairs: one .npz, two tables or two folders of images."""

import math
import zipfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wscrl.errors import InputError
from wscrl.storage.numeric_table import read_numeric_table
from wscrl.storage.pictures import as_images, deep_factor, image_files, read_image
from wscrl.storage.shards import Arrays

MAX_FEATURES, MAX_GIGABYTES = 5000, 4
CHUNK = 50_000


@dataclass(frozen=True)
class UserPairs:
    """Features (pairs, features) or 8-bit images (pairs, height, width, 3).

    Attributes:
        names: The features' own names, if they have any.
        labels: The pairs' row labels or file names, if they have any.
        extras: The further arrays of an .npz that were asked for.
    """

    x: NDArray[Any]
    x_after: NDArray[Any]
    names: list[str] | None = None
    labels: list[str] | None = None
    extras: Arrays = field(default_factory=dict)


def read_pairs(paths: Sequence[Path], extras: Collection[str] = ()) -> UserPairs:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if len(paths) == 1 and paths[0].suffix.lower() == ".npz":
        arrays = read_npz(paths[0], ("x", "x_after"), extras)
        x, x_after = checked_pair(arrays.pop("x"), arrays.pop("x_after"), f"{paths[0]}: ")
        return UserPairs(x, x_after, extras=arrays)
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
    return _folders(*paths) if paths[0].is_dir() else _tables(*paths)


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


def checked_pair(x: Any, x_after: Any, where: str = "") -> tuple[NDArray[Any], NDArray[Any]]:
    x, x_after = checked(x, f"{where}x"), checked(x_after, f"{where}x_after")
    if x.shape != x_after.shape:
        raise InputError(
            f"{where}x has the shape {x.shape} and x_after {x_after.shape}. Every row needs a "
            "partner of the same size."
        )
    return x, x_after


def checked(values: Any, name: str) -> NDArray[Any]:
    """Finite features, or small 8-bit RGB images."""
    try:
        is_frame = hasattr(values, "iloc")
        array = values.to_numpy(float, na_value=np.nan) if is_frame else np.asarray(values)
        array = array if array.dtype.kind in "biuf" else array.astype(float, casting="same_kind")
    except (ValueError, TypeError):
        raise InputError(f"{name} must hold real numbers only, in rows of one length.") from None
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
    check_size(name, array.nbytes)
    for start in range(0, len(array) if array.dtype.kind == "f" else 0, CHUNK):
        if not (finite := np.isfinite(array[start : start + CHUNK])).all():
            row, column = divmod(int(finite.argmin()), math.prod(array.shape[1:]))
            place = f"row {start + row + 1}" + f", column {column + 1}" * (array.ndim == 2)
            raise InputError(f"{name}, {place} (counting from 1) is not a finite number.")
    return array if array.ndim == 2 else as_images(array, name)


def columns_for(wanted: Sequence[str], given: Sequence[str], where: object) -> list[int]:
    """Where each wanted column is, in any letter case unless that is ambiguous."""
    if len(set(given)) < len(given):
        twice = next(name for name in given if given.count(name) > 1)
        raise InputError(f"{where} has two columns named {twice!r}.")
    places = {name.casefold(): i for i, name in enumerate(given)}
    places |= {name: i for i, name in enumerate(given)}
    found = [places.get(name, places.get(name.casefold())) for name in wanted]
    for name, place in zip(wanted, found, strict=True):
        if place is None or found.count(place) > 1:
            raise InputError(f"{where} has no column {name!r}; it has {', '.join(given[:30])}.")
    return [place for place in found if place is not None]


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
    pair = checked_pair(
        first.values, values[partner_rows(first.labels, second.labels, after)], f"{before}: "
    )
    return UserPairs(*pair, first.names if first.has_header else None, first.labels)


def partner_rows(
    first: list[Any] | None, second: list[Any] | None, path: object
) -> list[int] | slice:
    """Labels pair the rows if both tables have the same ones; otherwise their order does."""
    labels = set(first or ())
    if not (first and second) or first == second:
        return slice(None)
    if labels == set(second) and len(labels) == len(first):
        row_of = {label: row for row, label in enumerate(second)}
        return [row_of[label] for label in first]
    if labels.isdisjoint(second):
        return slice(None)
    raise InputError(
        f"{path}: its row labels are neither the other table's, each once, nor all different "
        "from those. Make them agree, or remove them to pair the rows by their order."
    )


def _folders(before: Path, after: Path) -> UserPairs:
    firsts, seconds = image_files(before), image_files(after)
    for own, other, folder in ((firsts, seconds, after), (seconds, firsts, before)):
        if lonely := sorted(own.keys() - other.keys()):
            more = f", nor have {len(lonely) - 1} more" * (len(lonely) > 1)
            raise InputError(f"{own[lonely[0]]} has no partner of that name in {folder}{more}.")
    model = next(iter(firsts.values()))
    pixels, size = read_image(model, model)
    check_size(before, len(firsts) * pixels.nbytes)
    factor = deep_factor([*firsts.values(), *seconds.values()])
    pair = np.empty((2, len(firsts), *pixels.shape), np.uint8)
    for half, files in zip(pair, (firsts, seconds), strict=True):
        for row, name in enumerate(firsts):
            pixels, own_size = read_image(files[name], files[name], factor)
            if own_size != size:
                raise InputError(
                    f"{files[name]} is {own_size}, but {model} is {size}. All need one size."
                )
            half[row] = pixels
    return UserPairs(pair[0], pair[1], labels=[path.name for path in firsts.values()])
