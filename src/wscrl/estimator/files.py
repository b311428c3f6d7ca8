"""`wscrl fit`, `wscrl apply` and `wscrl rename`."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import Progress as Bars

from wscrl import progress
from wscrl.config.plugins import BUILT_IN, check_method, load_plugins, logging_failures
from wscrl.errors import InputError
from wscrl.estimator.checks import default_names, listed
from wscrl.estimator.familiarity import familiar_rows
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.fitting import fit
from wscrl.estimator.kinds.base import Options, UserData
from wscrl.estimator.reading import read_rows
from wscrl.estimator.reference import with_targets
from wscrl.estimator.saving import PAGE, check_free, read_model, write_model
from wscrl.io.code_files import check_out, write_codes
from wscrl.io.environment_files import Grouping, is_unpaired, members_of, read_environments
from wscrl.io.pair_files import read_pairs
from wscrl.io.selection import Selection
from wscrl.io.series_files import Timeline, read_series, refuse_log
from wscrl.io.targets_file import pair_targets, read_pair_targets, read_targets

LOCK = "lock"
MOST_LINES = 12  # For the environments.
NO_EDGE_SEEN = (
    "no edge was seen: the variables are independent, or interventions leave causes acting"
)


def fit_files(
    paths: Sequence[Path],
    out: Path,
    options: Options,
    plugins: Sequence[Path],
    overwrite: bool,
    selection: Selection,
    grouping: Grouping,
    counts: bool | None = None,
    timeline: Timeline | None = None,
) -> dict[str, Any]:
    method = options.method
    check_free(out, overwrite)
    load_plugins(map(str, plugins))
    is_paired = replace(grouping, targets=None) == Grouping() and not is_unpaired(paths)
    labels = None
    if is_paired and grouping.targets:
        labels = read_pair_targets(grouping.targets, selection)
        is_paired = labels is not None
    if is_paired and not timeline:
        refuse_log(paths, selection)
    check_method(method, "series" if timeline else "pairs" if is_paired else "environments")
    if plugins and method in BUILT_IN:
        raise InputError(f"--method is {method}, so --plugin would do nothing. Name your method.")
    data: UserData
    targets = screen = None
    if timeline:
        data = read_series(paths, timeline, selection)
    elif is_paired:
        if counts:
            raise InputError(
                "--counts is for a screen, whose cells are unpaired. Give --environment."
            )
        data = read_pairs(paths, selection=selection)
        if labels is not None:
            kept = np.ones(len(data.x), bool) if data.kept is None else data.kept
            targets = pair_targets(labels, kept, grouping.targets)
    else:
        given = read_targets(grouping.targets, selection) if grouping.targets else None
        data = read_environments(paths, grouping, selection, counts)
        where = paths[0] if len(paths) == 1 else "the files"
        data, targets = with_targets(data, grouping.reference, given, where, grouping.targets)
        screen = data.screen
    with _scratch_of(out) as scratch:
        check_free(out, overwrite)  # Another fit may have ended meanwhile.
        with _bars(), _guarded(method):
            fitted = fit(data, replace(options, targets=targets, scratch=scratch))
        roles: dict[str, Any] = {"environment": grouping.column}
        if timeline:
            roles = {"time": timeline.time, "action": timeline.actions, "episode": timeline.episode}
        fitted = replace(fitted, screen=screen, roles=roles)
        write_model(fitted, out, overwrite)
    return {
        "latents": len(fitted.variables),
        "sureness": fitted.sureness,
        "edges": [
            {"source": s, "target": t, **rest} for s, t, rest in fitted.graph.edges(data=True)
        ],
        **(
            {}
            if fitted.is_paired
            else {"targets": fitted.targets, "unidentified": fitted.unidentified}
        ),
        **({"delays": fitted.delays} if timeline else {}),
        **({"preparation": fitted.preparation} if screen or timeline else {}),
        "variables": fitted.identification,
        "trusted": fitted.trusted,
        "warnings": fitted.warnings,
        "assumptions": fitted.assumptions,
        "diagnostics": str(out / PAGE),
    }


def as_text(result: dict[str, Any]) -> str:
    edges = [
        f"{e['source']} → {e['target']}"
        + (f", lag {e['lag']}" if "lag" in e else "")
        + (" (effect {effect:+.2f}, p = {p_value:.1g})".format(**e) if "effect" in e else "")
        for e in result["edges"]
    ]
    count = len(result["warnings"])
    return "\n".join(
        [
            f"{result['latents']} latents ({result['sureness']})",
            *_target_lines(result.get("targets", {}), result.get("delays")),
            *(edges or [NO_EDGE_SEEN]),
            *(f"{name}: {said}" for name, said in result["variables"].items()),
            "assumed, since no data can show it: a cut leaves none of the causes acting",
            *([f"still trusted: {', '.join(result['trusted']) or 'none'}"] if count else []),
            f"{count or 'no'} warning{'s' * (count != 1)}; see {result['diagnostics']}",
        ]
    )


def _target_lines(targets: dict[str, list[str]], delays: dict[str, int] | None) -> list[str]:
    """Of a log's actions, which have delays, or else of environments."""
    if delays is None:
        reference = [f"{title}: the reference" for title in [*targets][:1]]
        return reference + _changes([*targets.items()][1:])
    later = {
        title: f", {rows} row(s) later" for title, rows in delays.items() if rows and targets[title]
    }
    return _changes([(title + later.get(title, ""), names) for title, names in targets.items()])


def _changes(targets: list[tuple[str, list[str]]]) -> list[str]:
    """A line for each environment, or among many for all those with the same targets."""
    changes = {title: ", ".join(names) or "nothing" for title, names in targets}
    if len(changes) <= MOST_LINES:
        return [f"{title}: changes {change}" for title, change in changes.items()]
    alike = {
        change: [title for title in changes if changes[title] == change]
        for change in sorted({*changes.values()})
    }
    return [f"{listed(titles)}: changes {change}" for change, titles in alike.items()]


def apply_files(
    model: Path, paths: Sequence[Path], out: Path, plugins: Sequence[Path], selection: Selection
) -> None:
    check_out(out, paths)
    load_plugins(map(str, plugins))
    fitted = read_model(model)
    if fitted.is_paired:
        data = read_pairs(paths, (), fitted.max_pixel_value or 255, selection, fitted.columns or ())
    elif len(paths) == 1 and not members_of(paths[0]):
        data = read_rows(fitted, paths, selection)
    else:
        raise InputError(
            "This model is of unpaired data. Give it one table, array or image folder."
        )
    for warning in data.warnings:
        progress.logger.warning(f"Warning: {warning}")
    x = familiar_rows(fitted, data.x, data, paths[0], selection)
    with _guarded(fitted.method):
        arrays: dict[str, Any] = {"z": fitted.encode(x, paths[0], data.kept)}
        if fitted.is_paired:
            x_after = familiar_rows(fitted, data.x_after, data, paths[-1], selection)
            arrays["z_after"] = fitted.encode(x_after, paths[-1], data.kept)
            arrays["target"] = fitted.infer_targets(x, x_after)
            if arrays["target"] is None:
                progress.logger.warning(f"{fitted.method} infers no targets, so {out} has none.")
    arrays |= {"label": data.labels, "kept": data.kept}
    if fitted.variables != default_names(len(fitted.variables)):
        arrays["variables"] = fitted.variables
    present = {key: np.asarray(array) for key, array in arrays.items() if array is not None}
    write_codes(out, present, fitted.variables)


def rename_files(model: Path, assignments: Sequence[str], plugins: Sequence[Path]) -> list[str]:
    names = dict(word.partition("=")[::2] for word in assignments if "=" in word)
    if not names or len(names) < len(assignments):
        raise InputError("Give each new name once, as in: z0=load z1=valve")
    load_plugins(map(str, plugins))
    return update_model(model, lambda fitted: fitted.renamed(names)).variables


def update_model(model: Path, change: Callable[[Fitted], Fitted]) -> Fitted:
    with _scratch_of(model, keeps=True):
        fitted = change(read_model(model))
        write_model(fitted, model, overwrite=True)
    return fitted


@contextmanager
def _scratch_of(out: Path, keeps: bool = False) -> Iterator[Path]:
    """The folder of an unfinished fit, which one command holds at a time.

    Unless it `keeps` them, the checkpoints go once the command has succeeded.
    """
    scratch = out.resolve().with_name(f".{out.resolve().name}.unfinished")
    scratch.mkdir(parents=True, exist_ok=True)  # A folder that cannot be written fails here.
    try:
        lock = FileLock(scratch / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another `wscrl fit` is writing {out}. Wait for it, or name another --out."
        ) from None
    is_finished = False
    try:
        with lock:
            yield scratch
            is_finished = not keeps
    finally:
        if is_finished or {path.name for path in scratch.iterdir()} <= {LOCK}:
            shutil.rmtree(scratch, ignore_errors=True)


def _guarded(method: str) -> AbstractContextManager[None]:
    return nullcontext() if method in BUILT_IN else logging_failures(method)


@contextmanager
def _bars() -> Iterator[None]:
    """In a terminal, a bar in place of the lines of progress."""
    if not sys.stderr.isatty():
        yield
        return
    with Bars(console=Console(stderr=True), transient=True, redirect_stderr=False) as bars:
        task = bars.add_task("", visible=False)

        def show(unit: str, done: int, total: int) -> None:
            bars.update(task, description=unit, completed=done, total=total, visible=done < total)

        def clear(record: Any) -> bool:
            bars.console.print(record.getMessage(), markup=False, highlight=False)
            return False

        progress.watchers.append(show)
        progress.logger.addFilter(clear)
        try:
            yield
        finally:
            progress.watchers.remove(show)
            progress.logger.removeFilter(clear)
