"""`wscrl verify`: whether results are sound."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wscrl.errors import InputError
from wscrl.operations.folders import planned_jobs
from wscrl.operations.verify import verify

SHOWN_OF_A_KIND = 40


def findings_of(root: Path, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    reason = "the folder does not record them"
    try:
        jobs = planned_jobs(root, settings)
    except InputError as error:
        if settings:
            raise
        # Such as a folder of meshes that is on another machine. Checksums need no plan.
        jobs, reason = None, " ".join(str(error).split()).rstrip(".")
    findings = asdict(verify(root, jobs))
    if jobs is None:
        findings["notes"].append(f"Not compared with the latest run's settings: {reason}.")
    return findings


def as_text(root: str, findings: Mapping[str, Any]) -> str:
    lines = []
    counts: Counter[str] = Counter()
    for problem in findings["problems"]:
        counts[kind := problem["kind"]] += 1
        if counts[kind] <= SHOWN_OF_A_KIND:
            leftover = "" if problem["record"] else " (a leftover of other settings: delete it)"
            lines.append(f"{kind}: {problem['path']} {problem['reason']}{leftover}")
    lines += [f"note: {note}" for note in findings["notes"]]
    verdict = ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "all sound"
    lines.append(f"{root}: {findings['records']} records of {findings['files']} files; {verdict}.")
    if max(counts.values(), default=0) > SHOWN_OF_A_KIND:
        lines.append("--json lists them all.")
    if record := next(filter(None, (problem["record"] for problem in findings["problems"])), None):
        lines.append(
            f"To remake the first, rerun your snakemake command with `--forcerun {record}`."
        )
    return "\n".join(lines)
