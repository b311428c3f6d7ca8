"""Check a results folder against its own records, and against the settings it should have."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from wscrl.errors import InputError
from wscrl.io.store.layout import results_root
from wscrl.io.store.records import Record, file_checksum, read_record
from wscrl.migrations.records import is_retired
from wscrl.pipeline.folders import planned_jobs
from wscrl.pipeline.jobs import KINDS, record_globs
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.runs import run_name
from wscrl.pipeline.previous import PREVIOUS
from wscrl.pipeline.staleness import changed_keys, is_lost

Records = dict[str, Record]
# What tells apart the seeds of one method, and the shards of one dataset.
OWN_FIELDS = {"seed", "part", "start", "stop", "total", "released_enco", "needs", "code"}
# About a screenful. --json lists them all.
SHOWN_OF_A_KIND = 40


@dataclass(frozen=True)
class Problem:
    """`record` is what to give `--forcerun`; None for a leftover, which no run would remake."""

    kind: Literal["corrupt", "stale", "mixed"]
    path: Path
    reason: str
    record: str | None


@dataclass(frozen=True)
class Verification:
    """Notes are worth knowing but no fault."""

    records: int
    files: int
    by_other_code: int
    problems: list[Problem]
    notes: list[str]


def verify(root: Path, planned: list[Job] | None, given: bool = False) -> Verification:
    """`given` says that the plan has a user's settings, and not those of the latest run."""
    records: Records = {}
    problems = []
    paths = sorted({path for pattern in record_globs() for path in root.glob(pattern)})
    for path in (path for path in paths if not path.name.startswith(".")):
        try:
            records[path.relative_to(root).as_posix()] = read_record(path)
        except InputError as error:
            reason = str(error).removeprefix(f"{path} ").partition(" Rerun")[0].rstrip(".")
            problems.append(Problem("corrupt", path, reason, str(path)))
    for record in records.values():
        problems += _damaged_files(record)
    old = _by_other_code(records, planned or [])
    faults = [
        *_misplaced(records),
        *_unplanned(records, planned or [], old, given),
        *_odd_ones_out(records, planned or []),
    ]
    # One line for each record, with the first reason found.
    by_path = {problem.path: problem for problem in reversed([*faults, *_outdated(records)])}
    problems += reversed(by_path.values())
    problems += _lost_records(root, records)
    problems = [_with_remedy(problem, root, planned) for problem in problems]
    files = sum(len(record.files) for record in records.values())
    return Verification(len(records), files, len(old), problems, list(_notes(root, records, old)))


def _with_remedy(problem: Problem, root: Path, planned: list[Job] | None) -> Problem:
    """Snakemake knows a record only by its path from the run's working directory."""
    name = Path(str(problem.record)).relative_to(root).as_posix()
    if planned and not any(job.record == name for job in planned):
        return replace(problem, record=None)
    folder = planned[0].root if planned else results_root(root.resolve().name)
    return replace(problem, record=f"{folder}/{name}")


def _lost_records(root: Path, records: Records) -> Iterator[Problem]:
    for path in sorted({root / name for record in records.values() for name in record.inputs}):
        if is_lost(path):
            yield Problem("corrupt", path, "is missing", str(path))


def _damaged_files(record: Record) -> Iterator[Problem]:
    for name, expected in record.files.items():
        path = record.path.parent / name
        if not path.is_file():
            yield Problem("corrupt", path, "is missing", str(record.path))
        elif file_checksum(path) != expected:
            yield Problem("corrupt", path, "is damaged or was changed", str(record.path))


def _misplaced(records: Records) -> Iterator[Problem]:
    """Records that were copied in from another preset or another job's folder."""
    presets = Counter(record.job["preset"] for record in records.values())
    for name, record in records.items():
        if (preset := record.job["preset"]) != (usual := presets.most_common(1)[0][0]):
            yield _problem(
                "mixed", record, f"is from the preset {preset}, among results of {usual}"
            )
        elif name.startswith("runs/") and not _lies_in_its_run(name, record.job):
            yield _problem("mixed", record, "belongs to another dataset, method or seed")


def _lies_in_its_run(name: str, job: dict[str, Any]) -> bool:
    leaf = f"seed-{run_name(job['seed'], job.get('setting'))}" if "seed" in job else "median"
    return name.split("/")[1:4] == [job.get("dataset"), job.get("method"), leaf]


def _unplanned(
    records: Records, planned: list[Job], old: list[str], given: bool
) -> Iterator[Problem]:
    digests = {job.record: job.digest() for job in planned}
    for job in planned:
        if not (record := records.get(job.record)):
            continue
        # Another release resolves the same settings, and words their departures, in its own way.
        is_worded = job.covers_what_is_done or job.stage == "collect"
        if job.record in old and (is_worded or not given):
            continue
        if job.covers_what_is_done:
            if not record.job["needs"].items() <= digests.items():
                yield _problem("stale", record, "was made from results of other settings")
        elif record.digest != job.digest():
            changes = _changed_settings(record.job, job.model_dump(mode="json"))
            cause = f"another {changes}" if changes else "results of other settings"
            yield _problem("stale", record, f"was made with {cause}")


def _odd_ones_out(records: Records, planned: list[Job]) -> Iterator[Problem]:
    """The seeds of one method, and the shards of one dataset, must share their settings."""
    current = {job.digest() for job in planned}
    siblings: dict[tuple[object, ...], list[Record]] = defaultdict(list)
    for record in records.values():
        job = record.job
        if KINDS.get(job["stage"], Job).has_siblings:
            key = job["stage"], job["dataset"], job.get("method"), job.get("setting")
            siblings[key].append(record)
    for group in siblings.values():
        shared = [{k: v for k, v in r.job.items() if k not in OWN_FIELDS} for r in group]
        # An up-to-date run is right, however many leftovers outnumber it.
        best = max(
            range(len(group)), key=lambda i: (group[i].digest in current, shared.count(shared[i]))
        )
        usual = shared[best]
        model = group[best]
        for record, settings in zip(group, shared, strict=True):
            if changes := _changed_settings(settings, usual):
                yield _problem("mixed", record, f"differs from {model.path} in {changes}")


def _outdated(records: Records) -> Iterator[Problem]:
    # No run makes a retired record again, so its inputs may well be newer.
    for record in (record for name, record in records.items() if not is_retired(name)):
        for name, expected in record.inputs.items():
            if not (upstream := records.get(name)):
                continue
            if upstream.digest != record.job["needs"][name]:
                yield _problem("mixed", record, f"expects other settings in {upstream.path}")
            elif upstream.checksum != expected:
                yield _problem("stale", record, f"was made from an earlier {upstream.path}")


def _changed_settings(one: dict[str, Any], other: dict[str, Any]) -> str:
    keys = sorted(changed_keys(one, other))
    return ", ".join(key for key in keys if key.partition(".")[0] not in ("needs", "code"))


def _by_other_code(records: Records, planned: list[Job]) -> list[str]:
    """Whole results of an earlier release or edit, so no fault.

    A job's code hash also changes with its needs, so one with other settings counts only if
    its difference can have come from upstream.
    """
    old: set[str] = set()
    for job in planned:
        record = records.get(job.record)
        if record is None or record.job["code"] == job.code:
            continue
        differs_upstream = old & job.needs.keys() or any(map(is_retired, record.inputs))
        if record.digest == job.digest() or differs_upstream:
            old.add(job.record)
    return sorted(old)


def _notes(root: Path, records: Records, old: list[str]) -> Iterator[str]:
    if old:
        yield f"The next run remakes what came from other code: {_some(old)}."
    if retired := [*filter(is_retired, records)]:
        yield f"These are of stages that no longer exist, and no run reads them: {_some(retired)}."
    wanted = {name for record in records.values() for name in record.inputs}
    if absent := sorted(name for name in wanted if not any((root / name).parent.glob("*"))):
        yield f"Results were made from records that are gone: {_some(absent)}."
    vouched = {r.path.parent / name for r in records.values() for name in r.files}
    present = (p for p in root.rglob("*") if p.suffix in (".safetensors", ".csv", ".png", ".pdf"))
    present = (path for path in present if not path.is_relative_to(root / PREVIOUS))
    if loose := sorted(str(p.relative_to(root)) for p in present if p not in vouched):
        yield f"No record vouches for {_some(loose)}; an unfinished job leaves such files."
    if bare := sum(not record.provenance for record in records.values()):
        yield f"{bare} records are of format version 1, which has no provenance."
    for key in ("commit", "device", "libraries"):
        values = [record.provenance[key] for record in records.values() if record.provenance]
        if key == "libraries":
            pins = {(name, version) for value in values for name, version in value.items()}
            counts = Counter(name for name, _ in pins)
            values = [f"{name} {version}" for name, version in pins if counts[name] > 1]
        if len(distinct := sorted(set(map(str, values)))) > 1:
            yield f"The records differ in {key}: {_some(distinct)}."


def _some(names: Iterable[str], shown: int = 4) -> str:
    names = list(names)
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if names[shown:] else "")


def _problem(kind: Literal["stale", "mixed"], record: Record, reason: str) -> Problem:
    return Problem(kind, record.path, reason, str(record.path))


def findings_of(root: Path, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    reason = "the folder does not record them"
    try:
        jobs = planned_jobs(root, settings)
    except InputError as error:
        if settings:
            raise
        # Such as a folder of meshes that is on another machine. Checksums need no plan.
        jobs = None
        reason = " ".join(str(error).split()).rstrip(".")
    findings = asdict(verify(root, jobs, given=bool(settings)))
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
    found = [f"{count} {kind}" for kind, count in counts.items()]
    if old := findings["by_other_code"]:
        found.append(f"{old} stale by their code alone")
    verdict = ", ".join(found) or "all sound"
    lines.append(f"{root}: {findings['records']} records of {findings['files']} files; {verdict}.")
    if max(counts.values(), default=0) > SHOWN_OF_A_KIND:
        lines.append("--json lists them all.")
    if record := next(filter(None, (problem["record"] for problem in findings["problems"])), None):
        lines.append(
            f"To remake the first, rerun your snakemake command with `--forcerun {record}`."
        )
    return "\n".join(lines)
