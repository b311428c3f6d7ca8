"""The jobs of one method on one dataset: fitting, finding graphs, scoring, choosing a seed."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from wscrl.config.base import Seed
from wscrl.config.evaluation import (
    MOST_EXACT_VARIABLES,
    RELEASED_ENCO,
    DcdiSpec,
    DciSpec,
    EncoSpec,
    HeuristicSpec,
)
from wscrl.config.experiments import ImageExperiment
from wscrl.config.methods import AUTO, METHODS, Finder
from wscrl.config.tasks import Hint
from wscrl.io.store.layout import run_folder, views_path
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.datasets import AssembleJob, GenerateJob, ReduceJob
from wscrl.pipeline.jobs.lazy import costs

if TYPE_CHECKING:
    from wscrl.pipeline.jobs.planner import Planner

RUN = run_folder("{dataset}", "{method}", "{seed}")
# In the wildcard `seed`, between a seed and the number of one of a sweep's settings.
SETTING = "-setting-"


def run_name(seed: int, setting: int | None) -> str:
    return f"{seed}{SETTING}{setting}" if setting else str(seed)


def run_fields(dataset: str, method: str, name: int | str) -> dict[str, Any]:
    seed, _, setting = str(name).partition(SETTING)
    return {"dataset": dataset, "method": method, "seed": int(seed), "setting": setting or None}


class RunJob(Job):
    """A stage of one dataset, method and seed."""

    dataset: str
    method: str
    seed: Seed
    setting: int | None = None
    """Of a sweep, counted from 1, if that one runs alone."""
    has_siblings = True

    @property
    def run(self) -> str:
        return run_name(self.seed, self.setting)

    @property
    def record(self) -> str:
        return self.record_of(self.stage)

    def record_of(self, stage: str) -> str:
        return f"{run_folder(self.dataset, self.method, self.run)}/{stage}.json"

    def sizes(self, plan: Planner) -> costs.Workload:
        work = costs.fitting(*plan.paired(self.dataset), self.method)
        if not self.setting:
            return work
        return replace(work, spec=plan.method_specs(self.dataset, self.method)[self.setting - 1])

    def short_jobs(self, plan: Planner) -> list[Job]:
        """Those of its run that need no GPU."""
        score = ScoreJob.of(plan, self.dataset, self.method, self.run)
        earlier = (plan.by_record[name] for name in score.needs)
        short = [job for job in earlier if isinstance(job, RunJob) and not job.cost(plan).gpu]
        return [score, *short]


class FitJob(RunJob):
    stage: str = "fit"
    settings: dict[str, Any]
    sweep: list[dict[str, Any]] = Field(default_factory=list)
    """Further settings. The model with the lowest validation loss is kept."""
    as_user: bool = False
    """Fit as `wscrl fit` does, which prepares, splits and checks the data itself."""
    hints: tuple[Hint, ...] = ()
    """What such a fit is told."""
    by_command: bool = False
    pattern = f"{RUN}/fit.json"

    @property
    def module(self) -> str:
        return super().module + ("_by_command" if self.by_command else "_as_user" * self.as_user)

    @property
    def expects_warnings(self) -> bool:
        return self.as_user

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str, seed: int | str) -> Self:
        entry = METHODS[method]
        task = plan.task(dataset)
        as_user = bool(task or entry.candidates)
        hints: tuple[Hint, ...] = ()
        candidates = []
        if as_user:
            hints = task.hints_for(method) if task else ("count",)
            kind = plan.datasets[dataset][0].data_kind
            # They run with their default settings, also to count the variables for another method.
            candidates = [METHODS[name] for name in METHODS[AUTO].candidates]
            candidates = [each for each in candidates if kind in each.kinds]
        defaults = "".join(repr(each.spec()) for each in candidates)
        specs = plan.method_specs(dataset, method)
        run = run_fields(dataset, method, seed)
        first, *further = (spec.model_dump(mode="json") for spec in specs)
        if number := int(run["setting"] or 0):
            first = [first, *further][number - 1]
            further = further if number == 1 and not as_user else []
        program = entry.command.digest if entry.command else ""
        return cls.needing(
            plan,
            observations(plan, dataset, method),
            *(each.implementation for each in (entry, *candidates)),
            constants=repr(replace(entry, title="")) + defaults + program,
            **run,
            by_command=bool(entry.command),
            settings=first,
            sweep=further,
            as_user=as_user,
            hints=hints,
        )

    def workload(self, plan: Planner) -> costs.Workload | None:
        return self.sizes(plan) if METHODS[self.method].trained and not self.as_user else None

    def cost(self, plan: Planner) -> costs.Resources:
        entry = METHODS[self.method]
        if self.by_command:
            task = plan.task(self.dataset)
            size = costs.task_size(task) if task else self.sizes(plan).size
            return costs.holding_task(size) + costs.COMMAND
        if self.as_user:
            task = plan.task(self.dataset)
            size = costs.task_size(task) if task else self.sizes(plan).size
            cost = costs.fitting_as_user(size, plan.method_specs(self.dataset, self.method))
            # Rules are chosen by method, so one that also trains on pairs has a job of its own.
            return replace(cost, gpu=entry.trained and "pairs" in entry.kinds)
        work = self.sizes(plan)
        encoded = work.pairs.test + work.pairs.validation * entry.has_finder
        further = [] if self.setting else self.sweep
        swept = (replace(work, spec=entry.spec.model_validate(each)) for each in further)
        own = costs.Resources(
            megabytes=costs.CUDA_MB * entry.trained,
            training=sum(costs.training(each).training for each in swept),
            disk=encoded * (2 * work.codes * costs.FLOAT + costs.INTEGER),
            gpu=entry.trained,
        )
        reading = costs.reading(plan.paired(self.dataset)[1], costs.images_seen(work), work)
        return costs.training(work) + reading + own


class DiscoverJob(RunJob):
    stage: str = "discover"
    finders: dict[str, Finder]
    enco: EncoSpec | None
    heuristic: HeuristicSpec | None
    released_enco: EncoSpec | None = None
    dcdi: DcdiSpec | None = None
    """Set for a task of observed variables, on which every graph finder runs."""
    pattern = f"{RUN}/discover.json"

    @property
    def module(self) -> str:
        return super().module + ("_observed" if self.dcdi else "")

    @property
    def expects_warnings(self) -> bool:
        return bool(self.dcdi)

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str, seed: int | str) -> Self:
        run = run_fields(dataset, method, seed)
        if plan.task(dataset):
            return cls.needing(
                plan,
                [GenerateJob.of(plan, dataset)],
                **run,
                finders={},
                enco=plan.config.scaling.enco,
                heuristic=None,
                dcdi=plan.config.discovery.dcdi,
            )
        _, experiment = plan.paired(dataset)
        finders = METHODS[method].finders
        shows_released = method == "ilcm" and run["seed"] in experiment.released_enco_seeds
        return cls.needing(
            plan,
            [*observations(plan, dataset, method), FitJob.of(plan, dataset, method, seed)],
            **run,
            finders={name: finder for name, finder in finders.items() if finder},
            enco=experiment.enco if "enco" in finders.values() else None,
            heuristic=experiment.heuristic if "heuristic" in finders.values() else None,
            released_enco=RELEASED_ENCO if shows_released else None,
        )

    def cost(self, plan: Planner) -> costs.Resources:
        if self.dcdi:
            steps = self.dcdi.rounds * self.dcdi.steps
            others = costs.Resources(500, seconds=100 + steps * costs.SECONDS_PER_STEP)
            return others + costs.searching(20, self.enco)  # As many as the tunnel has.
        work = self.sizes(plan)
        pairs = work.pairs.validation
        encoding = costs.Resources(seconds=pairs * work.products / work.passes / costs.CPU_SPEED)
        reading = costs.reading(plan.paired(self.dataset)[1], pairs, work)
        searching = costs.searching(work.variables, self.enco, self.released_enco)
        return searching + replace(reading, threads=1) + encoding


class ScoreJob(RunJob):
    stage: str = "score"
    dci: DciSpec | None
    """None for a task, whose variables are matched by correlation."""
    pattern = f"{RUN}/score.json"

    @property
    def module(self) -> str:
        return super().module + ("" if self.dci else "_task")

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str, seed: int | str) -> Self:
        entry = METHODS[method]
        task = plan.task(dataset)
        needs: list[Job] = [GenerateJob.of(plan, dataset)]
        if task and task.is_observed:
            needs.append(DiscoverJob.of(plan, dataset, method, seed))
        elif not entry.reads_truth:
            needs.append(fit := FitJob.of(plan, dataset, method, seed))
            if entry.has_finder and not fit.as_user:
                needs.append(DiscoverJob.of(plan, dataset, method, seed))
        reference = [entry.implementation] if task and entry.reads_truth else []
        dci = None if task else plan.paired(dataset)[1].dci
        return cls.needing(plan, needs, *reference, **run_fields(dataset, method, seed), dci=dci)

    def cost(self, plan: Planner) -> costs.Resources:
        if not self.dci:
            task = plan.task(self.dataset)
            if task and METHODS[self.method].reads_truth:
                return costs.holding_task(costs.task_size(task))
            return super().cost(plan)
        work = self.sizes(plan)
        trees = 5e-5 * min(self.dci.fit_samples, work.pairs.test) * work.codes * work.variables
        if self.dci.binned or work.variables > MOST_EXACT_VARIABLES:
            trees /= 10
        return costs.holding(work.pairs.test * work.codes) + costs.Resources(seconds=trees)


class SelectJob(Job):
    stage: str = "select"
    dataset: str
    method: str
    pattern = "runs/{dataset}/{method}/median/select.json"

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str) -> Self:
        return cls.needing(plan, fits(plan, dataset, method), dataset=dataset, method=method)


class TraversalsJob(Job):
    stage: str = "decode_traversals"
    dataset: str
    method: str
    pattern = views_path("{dataset}", "{method}")

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str) -> Self:
        needs = [
            *observations(plan, dataset, method),
            SelectJob.of(plan, dataset, method),
            *fits(plan, dataset, method),
        ]
        return cls.needing(plan, needs, dataset=dataset, method=method)

    def cost(self, plan: Planner) -> costs.Resources:
        return costs.picturing(plan.images(self.dataset))


def observations(plan: Planner, dataset: str, method: str) -> list[Job]:
    """The manifest, and the images or the codes that the method reads in its place."""
    _, experiment = plan.datasets[dataset]
    manifest = GenerateJob.of(plan, dataset)
    if not isinstance(experiment, ImageExperiment):
        return [manifest]
    source = AssembleJob if experiment.reads_pixels(method) else ReduceJob
    return [manifest, source.of(plan, dataset)]


def fits(plan: Planner, dataset: str, method: str) -> list[FitJob]:
    return [FitJob.of(plan, dataset, method, seed) for seed in plan.seeds(dataset, method)]
