"""Keeps a job's earlier results until its new ones are whole.

Snakemake deletes a job's outputs before it runs the job. Hard links keep them meanwhile, with their
times and at no cost in space.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wscrl.errors import InputError
from wscrl.io.store.records import read_record

# Below a preset's results. For each record's path it has a folder, with the record and its files.
PREVIOUS = ".previous"


def set_aside(root: Path, record: str) -> None:
    try:
        names = read_record(root / record).files
    except (FileNotFoundError, InputError):
        return
    folder, kept = (root / record).parent, root / PREVIOUS / record
    shutil.rmtree(kept, ignore_errors=True)
    for name in (*names, Path(record).name):
        if (folder / name).exists():
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            _link(folder / name, kept / name)


def discard(root: Path, record: str) -> None:
    kept = root / PREVIOUS / record
    shutil.rmtree(kept, ignore_errors=True)
    with suppress(OSError):
        os.removedirs(kept.parent)


def put_back(root: Path, record: str) -> list[Path]:
    """Unless the job has finished. Returns the files that are in their place again."""
    kept, place = root / PREVIOUS / record, root / record
    restored = []
    # The record is linked last, so without it nothing had been deleted yet.
    if (kept / place.name).exists() and not place.exists():
        names = [file.relative_to(kept) for file in kept.rglob("*") if file.is_file()]
        for name in sorted(names, key=lambda name: name == Path(place.name)):
            (place.parent / name).parent.mkdir(exist_ok=True)
            restored.append((kept / name).replace(place.parent / name))
    discard(root, record)
    return restored


def records_set_aside(root: Path) -> Iterator[str]:
    for kept in sorted((root / PREVIOUS).rglob("*.json")):
        if kept.is_dir():
            yield kept.relative_to(root / PREVIOUS).as_posix()


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # Some network and removable drives have no hard links.
        shutil.copy2(source, target)
