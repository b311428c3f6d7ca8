"""Whether a job's results are up to date. The records decide, not Snakemake's own notes."""

from pathlib import Path

from wscrl.errors import Damaged, InputError
from wscrl.io.records import checksum, read_record
from wscrl.pipeline.jobs import Job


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
        or not all((record.path.parent / name).exists() for name in record.files)
        or any(_has_changed(root / name, expected) for name, expected in record.inputs.items())
    )


def _has_changed(upstream: Path, expected: str) -> bool:
    return checksum(upstream.read_bytes()) != expected if upstream.exists() else is_lost(upstream)


def is_lost(record: Path) -> bool:
    """A whole folder may be deleted to save space, but not its record alone."""
    return not record.exists() and any(record.parent.glob("*"))
