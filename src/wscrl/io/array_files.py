"""A user's .npy and .npz files. Nothing is unpickled, and sizes are checked before unpacking."""

import zipfile
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from wscrl.errors import InputError
from wscrl.io.store.shards import Arrays

MAX_GIGABYTES = 4


def read_npy(path: Path) -> Any:
    check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        return _array(file, path)


def read_npz(
    path: Path,
    required: Sequence[str],
    optional: Collection[str] = (),
    gigabytes: int = MAX_GIGABYTES,
) -> Arrays:
    """A file's only array stands for a single required one, whatever its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            if len(members) == len(required) == 1:
                members = dict(zip(required, members.values(), strict=True))
            if missing := [key for key in required if key not in members]:
                held = ", ".join(members) or "nothing"
                raise InputError(f"{path} has no array {missing[0]!r}; it holds {held}.")
            wanted = {key: members[key] for key in (*required, *optional) if key in members}
            for key, member in wanted.items():
                check_size(f"{path}: {key}", member.file_size, gigabytes)
            return {key: _array(archive.open(m), f"{path}: {key}") for key, m in wanted.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{path} is damaged, or was not written by numpy.savez.") from None


def check_size(
    name: object, size: float, gigabytes: int = MAX_GIGABYTES, what: str = "pairs"
) -> None:
    if size > gigabytes * 10**9:
        raise InputError(f"{name} is over the limit of {gigabytes} GB. Keep fewer {what}.")


def _array(file: IO[bytes], name: object) -> Any:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        if "allow_pickle" not in str(error):
            raise InputError(f"{name} is damaged: {error}") from None
        raise InputError(
            f"{name} is a pickled array of Python objects, which could run code and is "
            "never opened. Save it with a numeric dtype, or labels with .astype(str)."
        ) from None
