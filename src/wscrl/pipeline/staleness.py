"""Whether a job's results are up to date. The records decide, not Snakemake's own notes."""

from functools import cache
from pathlib import Path

from wscrl.errors import Damaged, InputError
from wscrl.io.store.records import Record, checksum, file_checksum, read_record
from wscrl.pipeline.jobs.base import Job

# Their files can be hundreds of gigabytes, and every job that reads one checks it.
BULKY_STAGES = ("generate", "render", "download", "fetch_photographs")


def is_done(root: Path, job: Job) -> bool:
    return (root / job.record).exists() and not is_stale(root, job)


def is_stale(root: Path, job: Job) -> bool:
    """Whether the job has a record, and must run again all the same."""
    try:
        record = read_record(root / job.record)
    except FileNotFoundError:
        return False
    except InputError as error:
        return isinstance(error, Damaged)  # A newer release's record is not ours to replace.
    return (
        record.job != job.model_dump(mode="json")
        or not all(_is_whole(record, name) for name in record.files)
        or any(_has_changed(root / name, expected) for name, expected in record.inputs.items())
    )


def _is_whole(record: Record, name: str) -> bool:
    if not (path := record.path.parent / name).is_file():
        return False
    changed_at = path.stat().st_ctime_ns
    if record.job["stage"] in BULKY_STAGES and changed_at < record.path.stat().st_ctime_ns:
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
