"""What is gathered into each record under experiments/, and the target that asks for it.

An experiment is one collection. So is each part that a figure or table needs by itself.
"""

import platform
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wscrl.config.datasets import CIRCUIT_CODES, DatasetSpec
from wscrl.config.experiments import Experiment, ImageExperiment
from wscrl.config.methods import ABLATIONS, DEPARTURE_ABLATIONS, METHODS
from wscrl.config.real import TUNNEL, holds, source_of
from wscrl.config.root import Config
from wscrl.config.sortability import STUDIES, Study
from wscrl.config.tasks import Benchmark, DerivedTask, RealTask
from wscrl.data.scenes.robot import robot_folder
from wscrl.errors import InputError
from wscrl.pipeline.departures import budget, changes, departures, unstated, with_cases
from wscrl.pipeline.jobs import side_by_side
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.datasets import AssembleJob, GenerateJob
from wscrl.pipeline.jobs.planner import GRAPHS_PER_JOB, Planner
from wscrl.pipeline.jobs.runs import FitJob, ScoreJob, SelectJob, TraversalsJob
from wscrl.pipeline.jobs.studies import CompareJob, ControlJob, SimulateJob
from wscrl.report.outputs import CORE, OUTPUTS

RENDER = "pip install 'wscrl[render]' from where wscrl came, under Python 3.11"
# The settings that choose an experiment's runs, and change none of them.
WHAT_RUNS = ("methods", "sizes", "draws", "graphs")
Descriptions = dict[str, dict[str, str]]


def _runs(plan: Planner, experiments: list[Experiment]) -> list[Job]:
    """Each dataset with each of the methods that take its kind of data."""
    needs: list[Job] = []
    for experiment in experiments:
        for spec in (spec for spec in experiment.datasets() if spec.kind not in lacking()):
            needs.append(GenerateJob.of(plan, dataset := spec.name))
            if spec.rendered:
                needs.append(AssembleJob.of(plan, dataset))
            if experiment.control and "ilcm" in experiment.methods:
                needs.append(ControlJob.of(plan, dataset))
            for method, entry in METHODS.items():
                if method not in experiment.methods or spec.data_kind not in entry.kinds:
                    continue
                if not entry.reads_truth:
                    needs.append(SelectJob.of(plan, dataset, method))
                if spec.rendered and entry.views:
                    needs.append(TraversalsJob.of(plan, dataset, method))
                for seed in plan.seeds(dataset, method):
                    fits = [] if entry.reads_truth else [FitJob.of(plan, dataset, method, seed)]
                    needs += [*fits, ScoreJob.of(plan, dataset, method, seed)]
    return needs


@dataclass(frozen=True)
class Collection:
    """It is labelled as modified if `select` or `also` gives other settings than the preset's.

    Attributes:
        select: Its own settings: by default experiments, cut down to its datasets and methods.
        gather: The jobs that it needs, given those.
        describe: How its methods were trained, given those and the paper preset's.
        published: The paper preset's settings to describe them against, if not `select`'s.
        obstacle: Why those leave nothing to gather, if they do.
        scene: The kind of dataset that it cannot do without rendering.
        chosen_runs: Its runs, if the user picks them from any experiments.
    """

    target: str
    select: Callable[[Config], Any]
    gather: Callable[[Planner, Any], list[Job]] = _runs
    describe: Callable[[Any, Any], Descriptions] = lambda ours, paper: {}
    published: Callable[[Config], Any] | None = None
    obstacle: Callable[[Config], str | None] = lambda config: None
    also: Callable[[Config], object] = lambda config: config.seeds
    scene: str | None = None
    in_all: bool = True
    chosen_runs: Callable[[Planner], Iterable[side_by_side.Run]] | None = None

    @property
    def is_scored(self) -> bool:
        return self.gather is _runs


def is_part_of(
    ours: Sequence[Experiment],
    our_seeds: Sequence[int],
    whole: Sequence[Experiment],
    seeds: Sequence[int],
) -> bool:
    """Whether every run of `ours` is one of `whole`, with the same settings."""

    def is_within(part: Experiment, other: Experiment) -> bool:
        lists = {key: getattr(other, key) for key in WHAT_RUNS if key in type(other).model_fields}
        return (
            part.model_copy(update=lists) == other
            and {*part.methods} <= {*other.methods}
            and {*part.datasets()} <= {*other.datasets()}
        )

    is_alike = len(ours) == len(whole) and all(map(is_within, ours, whole))
    return is_alike and {*our_seeds} <= {*seeds}


@cache
def lacking() -> dict[str, str]:
    """For each kind of dataset whose rendering extras are missing, what to install."""
    has_wheel = sys.platform != "linux" or platform.machine() == "x86_64"
    remedy = f"Run: {RENDER}" if has_wheel else "It has no Python module for Linux on ARM."
    remedies = {} if find_spec("bpy") else {"causal3dident": f"Blender is missing. {remedy}"}
    problems = [] if find_spec("mujoco") else [f"MuJoCo is missing. Run: {RENDER}."]
    try:
        robot_folder()
    except InputError as error:
        problems.append(str(error))
    return remedies | ({"causalcircuit": " ".join(problems)} if problems else {})


def _experiment(target: str, section: str, **changes: Any) -> Collection:
    def select(config: Config) -> list[Experiment]:
        return [config.experiments()[section].model_copy(update=changes)]

    return Collection(target, select, describe=_against_paper, scene=section)


def _against_paper(ours: list[Experiment], paper: list[Experiment]) -> Descriptions:
    described = {"budgets": budget, "departures": departures, "unstated": unstated}
    return {
        key: {method: with_cases(describe, method, ours[0], paper[0]) for method in ours[0].methods}
        for key, describe in described.items()
    }


def _core(size: int) -> Collection:
    def obstacle(config: Config) -> str | None:
        sizes = ", ".join(map(str, CORE.values()))
        return None if size in config.scaling.sizes else f"scaling.sizes has none of {sizes}."

    part = _experiment("core", "scaling", methods=("ilcm", "raw"), sizes=(size,), draws=1)
    return replace(part, obstacle=obstacle, in_all=False)


def _study(name: str) -> Collection:
    def gather(plan: Planner, study: Study) -> list[Job]:
        return [
            SimulateJob.of(plan, name, start) for start in range(0, study.graphs, GRAPHS_PER_JOB)
        ]

    return Collection(
        "sortability",
        lambda config: config.sortability.studies()[name],
        gather,
        also=lambda config: config.sortability.data_seed,
    )


def _with_plus(config: Config) -> list[Experiment]:
    """The paper's experiments but for those on unreduced pixels, with one draw of each size."""
    scaling = config.scaling.model_copy(update={"draws": 1})
    return [
        each.model_copy(update={"methods": ("ilcm-plus",)})
        for each in (config.toy, config.causal3dident, config.causalcircuit, scaling)
        if not (isinstance(each, ImageExperiment) and each.reads_pixels("ilcm-plus"))
    ]


def _undone(config: Config) -> list[Experiment]:
    """The toy and one image dataset, each with ILCM, the variants that it sets, and the floor."""
    images = config.causal3dident.model_copy(update={"graphs": (config.departures.graph,)})
    return [
        each.model_copy(update={"methods": ("ilcm", *variants, "raw"), "control": False})
        for each in (config.toy, images)
        for variants in [[name for name in DEPARTURE_ABLATIONS if name in each.per_method]]
    ]


def _what_is_undone(ours: list[Experiment], paper: list[Experiment]) -> Descriptions:
    listed = {
        f"{method} on {spec.name}": changes(each.method_spec(method), each.method_spec("ilcm"))
        for each in ours
        for spec in each.datasets()
        for method in each.methods
        if method in DEPARTURE_ABLATIONS
    }
    return {"departures": listed}


def _nothing_to_undo(config: Config) -> str | None:
    if config.preset == "paper":
        return "The paper preset has none to undo. Add --config preset=laptop."
    if config.departures.graph not in config.causal3dident.graphs:
        return "departures.graph must be one of causal3dident.graphs."
    try:
        for each in _undone(config):
            for method in each.methods:
                each.check_method(method)
    except ValueError as error:
        return f"{error}."
    return None


def _audited(config: Config) -> list[DatasetSpec]:
    """Every dataset that is sure to have true variables and a graph."""
    specs = (spec for each in config.experiments().values() for spec in each.datasets())
    return [spec for spec in specs if spec.kind != "files" and spec.name != CIRCUIT_CODES]


def _tasks(plan: Planner, benchmark: Benchmark) -> list[Job]:
    """Each task with each of its methods. They have one seed, so there is none to select."""
    needs: list[Job] = []
    for task in benchmark.datasets():
        if isinstance(task, DerivedTask) and (
            task.source not in plan.datasets or plan.paired(task.source)[0].kind in lacking()
        ):
            continue
        for method in benchmark.methods_on(task):
            score = ScoreJob.of(plan, task.name, method, 0)
            needs += [*(plan.by_record[name] for name in score.needs), score]
    return needs


def _sequences_at_hand(config: Config) -> Benchmark:
    """`all` downloads no measurements, so the tunnel's must lie in a folder."""
    if (folder := config.real.folder) and holds(folder, TUNNEL):
        return config.sequences
    return config.sequences.model_copy(update={"sizes": config.sequences.sizes | {"tunnel": ()}})


def _chosen(target: str, runs: Callable[[Planner], Iterable[side_by_side.Run]]) -> Collection:
    return Collection(
        target,
        lambda config: None,
        lambda plan, _: side_by_side.jobs_of(plan, [*runs(plan)]),
        also=lambda config: None,
        in_all=False,
        chosen_runs=runs,
    )


def why_not(plan: Planner, collection: Collection) -> str | None:
    """Why it cannot run, if it cannot."""
    if not collection.chosen_runs:
        return lacking().get(collection.scene or "") or collection.obstacle(plan.config)
    try:
        datasets = {dataset for dataset, _, _ in collection.chosen_runs(plan)}
    except InputError as error:
        return str(error)
    for spec in (plan.datasets[name][0] for name in sorted(datasets)):
        if isinstance(spec, RealTask) and spec.task not in plan.config.real.at_hand():
            return plan.config.real.missing()[source_of(spec.task)]
        scene = plan.datasets[spec.source][0].kind if isinstance(spec, DerivedTask) else spec.kind
        if scene in lacking():
            return lacking()[scene]
    return None if datasets else side_by_side.NO_SWEEP


NO_SEQUENCES = "sequences.sizes is empty, or has only the tunnel, which needs real.folder."
ONLY_IN_PAPER = "It is a part of the paper preset. Add --config preset=paper."
NO_OWN_DATA = "There is no dataset. Add one under own.data or plugins."
COLLECTIONS = {
    **{name: _experiment(name, name) for name in Config.model_construct().experiments()},
    "own": replace(
        _experiment("own", "own"),
        obstacle=lambda config: None if config.own.datasets() else NO_OWN_DATA,
    ),
    "circuit_codes": Collection(
        "circuit_codes",
        lambda config: [config.circuit_codes],
        describe=_against_paper,
        published=lambda paper: [paper.causalcircuit],
        obstacle=lambda config: None if config.preset == "paper" else ONLY_IN_PAPER,
        scene="causalcircuit",
        in_all=False,
    ),
    "elcm-models": _experiment("elcm", "causal3dident", methods=("elcm",)),
    "elcm-plus": _experiment("elcm", "causal3dident", methods=("elcm-plus",)),
    "elcm-finders": Collection(
        "elcm",
        lambda config: config.causal3dident,
        lambda plan, each: [
            kind.of(plan, spec.name)
            for kind in (GenerateJob, CompareJob)
            for spec in each.datasets()
        ],
        also=lambda config: (config.discovery, config.seeds),
        scene="causal3dident",
    ),
    # Without sizes, the frontier has only the case of the ablation.
    "frontier-ablation": _experiment(
        "frontier", "frontier", sizes={}, methods=("ilcm-plus", *ABLATIONS)
    ),
    "plus-paper": Collection("plus", _with_plus),
    **{name: _core(size) for name, size in CORE.items()},
    "departures": Collection(
        "departures",
        _undone,
        describe=_what_is_undone,
        obstacle=_nothing_to_undo,
        also=lambda config: (config.departures, config.seeds),
        scene="causal3dident",
        in_all=False,
    ),
    "trust": Collection(
        "trust",
        lambda config: config.trust,
        _tasks,
        also=lambda config: None,
        in_all=False,
    ),
    "environments": Collection(
        "environments",
        lambda config: config.environments,
        _tasks,
        obstacle=lambda config: (
            None if config.environments.cases() else "environments.sizes is empty."
        ),
        also=lambda config: None,
    ),
    "sequences": Collection(
        "sequences",
        lambda config: config.sequences,
        lambda plan, _: _tasks(plan, _sequences_at_hand(plan.config)),
        obstacle=lambda config: None if _sequences_at_hand(config).datasets() else NO_SEQUENCES,
        also=lambda config: None,
    ),
    "real": Collection(
        "real",
        # Its table names each task and method, and which of them run changes no score.
        lambda config: config.real.model_copy(update={"folder": None, "tasks": (), "methods": ()}),
        lambda plan, _: _tasks(
            plan, plan.config.real.model_copy(update={"tasks": plan.config.real.at_hand()})
        ),
        obstacle=lambda config: (
            None if config.real.at_hand() else "\n".join(config.real.missing().values())
        ),
        also=lambda config: (config.scaling.enco, config.discovery.dcdi),
        in_all=False,
    ),
    "comparison": _chosen("comparison", side_by_side.compared),
    "sweep": _chosen("sweep", side_by_side.swept),
    **{f"sortability-{name}": _study(name) for name in STUDIES},
    "sortability-audit": Collection(
        "sortability",
        _audited,
        lambda plan, specs: [GenerateJob.of(plan, spec.name) for spec in specs],
        also=lambda config: None,
    ),
}
# Targets that stand for other targets too.
ALSO = {"core": ("toy",)}
IN_ALL = {name for name, collection in COLLECTIONS.items() if collection.in_all}
# Tables show these if they are up to date or asked for by name, and never start them.
SHOWN_IF_DONE = {"circuit_codes"}
SCORED = [name for name, collection in COLLECTIONS.items() if collection.is_scored]


def collections_of(target: str) -> set[str]:
    """Those that a target, or a file that was asked for, cannot do without."""
    if (path := Path(target)).parent.name == "experiments":
        return {path.stem}
    if (name := path.stem if path.parent.name in ("figures", "tables") else target) in OUTPUTS:
        return {*OUTPUTS[name].collections} - SHOWN_IF_DONE
    if target in ("all", "report", "scorecard"):
        return IN_ALL
    named = (target, *ALSO.get(target, ()))
    return {name for name, collection in COLLECTIONS.items() if collection.target in named}
