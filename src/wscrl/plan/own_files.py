"""What stands for a user's files in a job."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from wscrl.errors import InputError
from wscrl.specs.jobs import fingerprint


def contents_of(files: Sequence[str]) -> tuple[str, int]:
    """A hash of their names and bytes, so that changed data rerun their jobs, and their size."""
    digests, size = [], 0
    for given in map(Path, files):
        if not given.exists():
            raise InputError(f"own.data: {given.resolve()} does not exist.")
        paths = sorted(given.glob("[!.]*")) if given.is_dir() else [given]
        for path in filter(Path.is_file, paths):
            with path.open("rb") as file:
                digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
            size += path.stat().st_size
    return fingerprint(repr(digests)), size
