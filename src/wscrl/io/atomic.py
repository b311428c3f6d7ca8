"""Files that appear whole or not at all."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile


def write_atomically(path: Path, content: bytes) -> None:
    _write_whole(path, lambda file: file.write(content))


def write_npz(path: Path, arrays: Mapping[str, Any], comment: bytes = b"") -> None:
    import numpy as np

    def write(file: IO[bytes]) -> None:
        # numpy.savez leaves its archive open when the disk is full, which ends in a traceback.
        with ZipFile(file, "w") as archive:
            archive.comment = comment
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asanyarray(array), allow_pickle=False)

    _write_whole(path, write)


def _write_whole(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Write beside the path, then rename. Each file has one writer, so this needs no lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w+b") as file:
            write(file)
            file.flush()
            # Or a node that loses power could leave the new name on an empty file.
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        # A failed write, as on a full disk, names no file by itself.
        raise OSError(error.errno, error.strerror, str(path)) from None
