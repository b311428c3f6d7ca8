"""Whether a job's results are up to date. The records decide, not Snakemake's own notes."""

from pathlib import Path

from wscrl.errors import InputError
from wscrl.io.records import read_record
from wscrl.pipeline.jobs import Job


def is_done(root: Path, job: Job) -> bool:
    """Whether the job's record exists, made with these settings and this code."""
    try:
        return read_record(root / job.record).job == job.model_dump(mode="json")
    except (FileNotFoundError, InputError):
        return False
