"""Whether a job's results are up to date. The records decide, not Snakemake's own notes."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from wscrl.errors import Damaged, InputError
from wscrl.io.store.records import Record, checksum, file_checksum, read_record
from wscrl.pipeline.jobs.base import Job


def is_done(root: Path, job: Job) -> bool:
    return (root / job.record).exists() and not is_stale(root, job)


def is_stale(root: Path, job: Job) -> bool:
    """Whether the job has a record, and must run again all the same."""
    return reason_to_rerun(root, job) is not None


def reason_to_rerun(root: Path, job: Job) -> str | None:
    """As a path, such as changed/settings.steps or damaged/data/toy/manifest.json."""
    try:
        record = read_record(root / job.record)
    except FileNotFoundError:
        return None
    except Damaged:
        return f"damaged/{job.record}"
    except InputError:
        return None  # A newer release's record is not ours to replace.
    if setting := next(changed_keys(record.job, job.model_dump(mode="json")), None):
        return f"changed/{setting}"
    for name in record.files:
        if not _is_whole(record, name, job.is_bulky):
            return f"damaged/{Path(job.record).parent / name}"
    for name, expected in record.inputs.items():
        if _has_changed(root / name, expected):
            return f"replaced/{name}"
    return None


def changed_keys(one: dict[str, Any], other: dict[str, Any]) -> Iterator[str]:
    """Dotted. The inputs and the code come last, since they often follow from a setting."""
    for key in sorted(one | other, key=lambda key: (key == "code", key == "needs")):
        old, new = one.get(key, ...), other.get(key, ...)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from (f"{key}.{inner}" for inner in changed_keys(old, new))
        elif old != new:
            yield key


def _is_whole(record: Record, name: str, is_bulky: bool) -> bool:
    if not (path := record.path.parent / name).is_file():
        return False
    changed_at = path.stat().st_ctime_ns
    if is_bulky and changed_at < record.path.stat().st_ctime_ns:
        return True
    return _checksum_as_of(path.resolve(), changed_at, path.stat().st_size) == record.files[name]


@cache
def _checksum_as_of(path: Path, changed_at: int, size: int) -> str:
    """Snakemake asks about a job several times."""
    return file_checksum(path)


def _has_changed(upstream: Path, expected: str) -> bool:
    return checksum(upstream.read_bytes()) != expected if upstream.exists() else is_lost(upstream)


def is_lost(record: Path) -> bool:
    """A whole folder may be deleted to save space, but not its record alone."""
    return not record.exists() and any(record.parent.glob("*"))
