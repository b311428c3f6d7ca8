"""Which jobs are done, running, failed and still to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wscrl.errors import InputError
from wscrl.specs.jobs import Job
from wscrl.storage.attempts import Attempt, read_attempts
from wscrl.storage.records import is_done, read_record

State = Literal["done", "running", "failed", "waiting"]


@dataclass(frozen=True)
class JobState:
    job: Job
    state: State
    attempt: Attempt | None = None


def states_of(root: Path, jobs: list[Job]) -> list[JobState]:
    attempts = {attempt.record: attempt for attempt in read_attempts(root)}
    digests = {job.record: job.digest() for job in jobs}
    states = []
    for job in jobs:
        attempt = attempts.get(job.record)
        # A failure under other settings says nothing about these.
        relevant = attempt and (attempt.digest == job.digest() or job.covers_what_is_done)
        if attempt and attempt.error is None:
            states.append(JobState(job, "running", attempt))
        elif is_done(root, job) or _covers_current_results(root, job, digests):
            states.append(JobState(job, "done"))
        elif relevant:
            states.append(JobState(job, "failed", attempt))
        else:
            states.append(JobState(job, "waiting"))
    return states


def _covers_current_results(root: Path, job: Job, digests: dict[str, str]) -> bool:
    """A table is done after one experiment's target, though `all` would add to it."""
    try:
        needs = read_record(root / job.record).job["needs"]
    except (FileNotFoundError, InputError):
        return False
    return job.covers_what_is_done and needs.items() <= digests.items()
