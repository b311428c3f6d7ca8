"""The parts of a rule that follow from its job: inputs, settings, resources and group."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from wscrl.io.atomic import write_atomically
from wscrl.pipeline.costs import DEFAULT_LIMIT
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.runs import RunJob
from wscrl.pipeline.snakemake.environments import SCRATCH
from wscrl.pipeline.snakemake.run import Run
from wscrl.pipeline.staleness import reason_to_rerun

Wildcards = Mapping[str, str]
# At most fit, discover and score.
JOBS_OF_A_RUN = 3


class Stage:
    """Each public method is, or returns, a function of the wildcards that a rule can take."""

    def __init__(self, run: Run, job_of: Callable[[Wildcards], Job]) -> None:
        self._run = run
        self._plan = run.plan
        self._job_of = job_of
        self._inputs_by_record: dict[str, list[str]] = {}
        self._group_of: Callable[[Wildcards], str] | None = None

    def needs(self, *stages: str) -> Callable[[Wildcards], list[str]]:
        """The records of those stages that the job reads, which may be none."""

        def records(wildcards: Wildcards) -> list[str]:
            return [
                path
                for path in self._inputs(self._job_of(wildcards))
                if self._stage_at(path) in stages
            ]

        return records

    def changes(self, wildcards: Wildcards) -> list[str]:
        """If the job's record shows that it must run again, a new file that is named for why."""
        job = self._job_of(wildcards)
        reason = self._run.is_main and reason_to_rerun(Path(self._plan.root), job)
        return [_new_file(reason)] if reason else []

    def job(self, wildcards: Wildcards, input: Sequence[str], output: Any) -> str:
        """Its settings and the digests of its inputs and code, as JSON."""
        job = self._job_of(wildcards)
        if output.record != f"{self._plan.root}/{job.record}":
            sys.exit(
                f"wscrl writes below {self._plan.root}/, not to {output.record}. To move its "
                "results, use `workdir:` or --directory in place of a prefix."
            )
        if lacking := {*self._inputs(job)} - {*input}:
            sys.exit(f"The rule that makes {output.record} lacks the input {min(lacking)}.")
        return job.model_dump_json()

    def threads(self, wildcards: Wildcards) -> int:
        return self._job_of(wildcards).cost(self._plan).threads

    def mem_mb(self, wildcards: Wildcards, attempt: int) -> int:
        return self._job_of(wildcards).cost(self._plan).mem_mb(attempt)

    def runtime(self, wildcards: Wildcards, attempt: int) -> int:
        limit = self._share_of_group(wildcards) or self._time_limit()
        return self._job_of(wildcards).cost(self._plan).minutes(attempt, limit)

    def turn(self, wildcards: Wildcards) -> int:
        """Each cluster job has one of these, so a group takes its jobs in turn."""
        return int(self._run.is_remote)

    def group(self, name: str | None = None) -> Callable[[Wildcards], str | None]:
        """By default the dataset's experiment. A job that is too long for a group goes alone."""

        def group_of(wildcards: Wildcards) -> str:
            return name or self._plan.experiment_of[wildcards["dataset"]]

        self._group_of = group_of
        return lambda wildcards: group_of(wildcards) if self._share_of_group(wildcards) else None

    def _share_of_group(self, wildcards: Wildcards) -> int | None:
        """The minutes that it may ask for in a group, whose requests Snakemake adds up."""
        if self._group_of is None:
            return None
        job = self._job_of(wildcards)
        members = self._run.group_size(self._group_of(wildcards))
        together = [job]
        if isinstance(job, RunJob):  # A run's jobs travel together or not at all.
            members *= JOBS_OF_A_RUN
            together = job.short_jobs(self._plan)
        share = self._time_limit() // members
        needs = [each.cost(self._plan) for each in together]
        is_short = all(need.minutes(1) <= share and need.threads == 1 for need in needs)
        return share if is_short else None

    def _inputs(self, job: Job) -> list[str]:
        """As when they were first asked for, since the targets can grow while Snakemake plans."""
        if job.record not in self._inputs_by_record:
            self._inputs_by_record[job.record] = self._plan.inputs(job)
        return self._inputs_by_record[job.record]

    def _stage_at(self, path: str) -> str:
        return self._plan.by_record[path.removeprefix(f"{self._plan.root}/")].stage

    def _time_limit(self) -> int:
        return int(self._run.default_resource("max_runtime") or DEFAULT_LIMIT)


@cache
def gpus_per_job() -> int:
    """1 if this machine has an NVIDIA GPU. The Slurm profile sets its own number."""
    listing = subprocess.run("nvidia-smi --list-gpus", shell=True, capture_output=True)
    return int(listing.returncode == 0)


@cache
def _new_file(reason: str) -> str:
    """Beside the results, since a cluster job waits until it sees all its inputs."""
    path = SCRATCH / re.sub(r"[^\w./-]", "_", reason)
    # Snakemake overlooks a newer file whose content it has seen before.
    write_atomically(path, str(time.time_ns()).encode())
    return str(path)
