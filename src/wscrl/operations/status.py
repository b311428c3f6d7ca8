"""Which jobs are done, running, failed and still to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wscrl.specs.jobs import Job
from wscrl.storage.attempts import Attempt, read_attempts
from wscrl.storage.records import is_done

State = Literal["done", "running", "failed", "waiting"]


@dataclass(frozen=True)
class JobState:
    job: Job
    state: State
    attempt: Attempt | None = None


def states_of(root: Path, jobs: Iterable[Job]) -> list[JobState]:
    attempts = {attempt.record: attempt for attempt in read_attempts(root)}
    states = []
    for job in jobs:
        attempt = attempts.get(job.record)
        # A failure under other settings says nothing about these.
        relevant = attempt and (attempt.digest == job.digest() or job.covers_what_is_done)
        if attempt and attempt.error is None:
            states.append(JobState(job, "running", attempt))
        elif is_done(root, job):
            states.append(JobState(job, "done"))
        elif relevant:
            states.append(JobState(job, "failed", attempt))
        else:
            states.append(JobState(job, "waiting"))
    return states
