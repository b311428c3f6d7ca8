"""`wscrl status`: how far a run is."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from tabulate import tabulate

from wscrl.operations.folders import given_settings, planned_jobs
from wscrl.operations.status import State, states_of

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
