"""`wscrl status`: how far a run is."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from tabulate import tabulate

from wscrl.errors import InputError
from wscrl.io.store.records import read_record
from wscrl.pipeline.folders import given_settings, planned_jobs
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.runner import Attempt, read_attempts
from wscrl.pipeline.staleness import is_done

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


STATES = get_args(State)


def status_of(root: Path, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    jobs = planned_jobs(root, settings) or planned_jobs(root, given_settings([], [])) or []
    states = states_of(root, jobs)
    stages: dict[str, Counter[str]] = defaultdict(Counter)
    for each in states:
        stages[each.job.stage][each.state] += 1
    attempts = [
        {
            "job": each.job.record.removesuffix(".json"),
            "state": each.state,
            "log": str(attempt.log),
            "host": attempt.host,
            "slurm_job": attempt.slurm_job,
            "error": attempt.error,
        }
        for each in states
        if (attempt := each.attempt)
    ]
    return {
        **{state: sum(counts[state] for counts in stages.values()) for state in STATES},
        "stages": {name: {s: counts[s] for s in STATES} for name, counts in stages.items()},
        "attempts": attempts,
    }


def as_text(root: str, status: Mapping[str, Any]) -> str:
    rows = [[name, *counts.values()] for name, counts in status["stages"].items()]
    lines = [tabulate([*rows, ["total", *(status[state] for state in STATES)]], [root, *STATES])]
    for attempt in sorted(status["attempts"], key=lambda attempt: attempt["state"], reverse=True):
        slurm = f", Slurm job {attempt['slurm_job']}" if attempt["slurm_job"] else ""
        lines += ["", f"{attempt['state']}: {attempt['job']} (on {attempt['host']}{slurm})"]
        lines += [f"  {line}" for line in (attempt["error"] or "").splitlines()[:3]]
        lines.append(f"  log: {attempt['log']}")
    return "\n".join(lines)
