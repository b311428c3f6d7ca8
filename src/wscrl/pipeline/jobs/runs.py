"""The jobs of one method on one dataset: fitting, finding graphs, scoring, choosing a seed."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from wscrl.config.base import Seed
from wscrl.config.evaluation import (
    MOST_EXACT_VARIABLES,
    RELEASED_ENCO,
    DciSpec,
    EncoSpec,
    HeuristicSpec,
)
from wscrl.config.experiments import ImageExperiment
from wscrl.config.methods import METHODS, Finder
from wscrl.io.store.layout import run_folder, views_path
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.datasets import AssembleJob, GenerateJob, ReduceJob
from wscrl.pipeline.jobs.lazy import costs

if TYPE_CHECKING:
    from wscrl.pipeline.jobs.planner import Planner

RUN = run_folder("{dataset}", "{method}", "{seed}")


class RunJob(Job):
    """A stage of one dataset, method and seed."""

    dataset: str
    method: str
    seed: Seed
    has_siblings = True

    def record_of(self, stage: str) -> str:
        return f"{run_folder(self.dataset, self.method, self.seed)}/{stage}.json"

    def sizes(self, plan: Planner) -> costs.Workload:
        return costs.fitting(*plan.datasets[self.dataset], self.method)

    def short_jobs(self, plan: Planner) -> list[Job]:
        """Those of its run that train nothing."""
        entry = METHODS[self.method]
        kinds: list[type[RunJob]] = [ScoreJob]
        if not (entry.trained or entry.reads_truth):
            kinds.append(FitJob)
        if entry.has_finder:
            kinds.append(DiscoverJob)
        return [kind.of(plan, self.dataset, self.method, self.seed) for kind in kinds]


class FitJob(RunJob):
    stage: str = "fit"
    settings: dict[str, Any]
    sweep: list[dict[str, Any]] = Field(default_factory=list)
    """Further settings. The model with the lowest validation loss is kept."""
    pattern = f"{RUN}/fit.json"

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str, seed: int | str) -> Self:
        specs = plan.datasets[dataset][1].method_specs(method)
        first, *further = (spec.model_dump(mode="json") for spec in specs)
        return cls.needing(
            plan,
            observations(plan, dataset, method),
            METHODS[method].implementation,
            constants=repr(replace(METHODS[method], title="")),
            dataset=dataset,
            method=method,
            seed=seed,
            settings=first,
            sweep=further,
        )

    def workload(self, plan: Planner) -> costs.Workload | None:
        return self.sizes(plan) if METHODS[self.method].trained else None

    def cost(self, plan: Planner) -> costs.Resources:
        entry = METHODS[self.method]
        work = self.sizes(plan)
        encoded = work.pairs.test + work.pairs.validation * entry.has_finder
        swept = (replace(work, spec=entry.spec.model_validate(each)) for each in self.sweep)
        own = costs.Resources(
            megabytes=costs.CUDA_MB * entry.trained,
            training=sum(costs.training(each).training for each in swept),
            disk=encoded * (2 * work.codes * costs.FLOAT + costs.INTEGER),
            gpu=entry.trained,
        )
        reading = costs.reading(plan.datasets[self.dataset][1], costs.images_seen(work), work)
        return costs.training(work) + reading + own


class DiscoverJob(RunJob):
    stage: str = "discover"
    finders: dict[str, Finder]
    enco: EncoSpec | None
    heuristic: HeuristicSpec | None
    released_enco: EncoSpec | None = None
    pattern = f"{RUN}/discover.json"

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str, seed: int | str) -> Self:
        _, experiment = plan.datasets[dataset]
        finders = METHODS[method].finders
        shows_released = method == "ilcm" and int(seed) in experiment.released_enco_seeds
        return cls.needing(
            plan,
            [*observations(plan, dataset, method), FitJob.of(plan, dataset, method, seed)],
            dataset=dataset,
            method=method,
            seed=seed,
            finders={name: finder for name, finder in finders.items() if finder},
            enco=experiment.enco if "enco" in finders.values() else None,
            heuristic=experiment.heuristic if "heuristic" in finders.values() else None,
            released_enco=RELEASED_ENCO if shows_released else None,
        )

    def cost(self, plan: Planner) -> costs.Resources:
        work = self.sizes(plan)
        pairs = work.pairs.validation
        encoding = costs.Resources(seconds=pairs * work.products / work.passes / costs.CPU_SPEED)
        reading = costs.reading(plan.datasets[self.dataset][1], pairs, work)
        searching = costs.searching(work.variables, self.enco, self.released_enco)
        return searching + replace(reading, threads=1) + encoding


class ScoreJob(RunJob):
    stage: str = "score"
    dci: DciSpec
    pattern = f"{RUN}/score.json"

    @classmethod
    def planned(cls, plan: Planner, dataset: str, method: str, seed: int | str) -> Self:
        _, experiment = plan.datasets[dataset]
        needs: list[Job] = [GenerateJob.of(plan, dataset)]
        if not METHODS[method].reads_truth:
            needs.append(FitJob.of(plan, dataset, method, seed))
        if METHODS[method].has_finder:
            needs.append(DiscoverJob.of(plan, dataset, method, seed))
        return cls.needing(
            plan, needs, dataset=dataset, method=method, seed=seed, dci=experiment.dci
        )

    def cost(self, plan: Planner) -> costs.Resources:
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
