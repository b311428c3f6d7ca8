"""The jobs that study graph finders and sortability, on true or simulated variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

from wscrl.config.base import Seed
from wscrl.config.environments import FLOORS, WITH_PAIRS, RealTask
from wscrl.config.environments import Family as UnpairedFamily
from wscrl.config.evaluation import RELEASED_ENCO, DcdiSpec, Discovery, EncoSpec, HeuristicSpec
from wscrl.config.methods import METHODS
from wscrl.config.trust import Family
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.datasets import AssembleJob, FetchJob, GenerateJob, PhotographsJob
from wscrl.pipeline.jobs.lazy import costs, planner
from wscrl.pipeline.jobs.runs import ScoreJob, SelectJob, fits, observations

if TYPE_CHECKING:
    from wscrl.pipeline.jobs.planner import Planner

SYSTEMS_PER_JOB = 5


class ControlJob(Job):
    stage: str = "control"
    dataset: str
    enco: EncoSpec
    released_enco: EncoSpec | None
    pattern = "controls/{dataset}.json"
    seed: ClassVar[int] = 0

    @classmethod
    def planned(cls, plan: Planner, dataset: str) -> Self:
        _, experiment = plan.datasets[dataset]
        return cls.needing(
            plan,
            [GenerateJob.of(plan, dataset)],
            dataset=dataset,
            enco=experiment.enco,
            released_enco=RELEASED_ENCO if experiment.released_enco_seeds else None,
        )

    def cost(self, plan: Planner) -> costs.Resources:
        variables = plan.datasets[self.dataset][0].variables
        return costs.searching(variables, self.enco, self.released_enco)


class CompareJob(Job):
    stage: str = "compare"
    dataset: str
    settings: Discovery
    enco: EncoSpec
    heuristic: HeuristicSpec
    pattern = "discovery/{dataset}.json"
    seed: ClassVar[int] = 0

    @classmethod
    def planned(cls, plan: Planner, dataset: str) -> Self:
        _, experiment = plan.datasets[dataset]
        needs = [*observations(plan, dataset, "ilcm"), SelectJob.of(plan, dataset, "ilcm")]
        for fit in fits(plan, dataset, "ilcm"):
            needs += [fit, ScoreJob.of(plan, dataset, "ilcm", fit.seed)]
        return cls.needing(
            plan,
            needs,
            dataset=dataset,
            settings=plan.config.discovery,
            enco=experiment.enco,
            heuristic=experiment.heuristic,
        )

    def cost(self, plan: Planner) -> costs.Resources:
        """Each finder runs twice: on the true variables and on the learned ones."""
        dataset, experiment = plan.datasets[self.dataset]
        work = costs.fitting(dataset, experiment, "ilcm")
        dcdi = self.settings.dcdi
        steps = dcdi.rounds * dcdi.steps + 6 * self.settings.search.steps
        others = costs.Resources(seconds=steps * costs.SECONDS_PER_STEP)
        once = costs.searching(work.variables, self.enco) + others
        return once + once + costs.reading(experiment, work.pairs.validation, work)


class SimulateJob(Job):
    """The random models from `start` up to `stop` of one sortability study."""

    stage: str = "simulate"
    study: str
    settings: dict[str, Any]
    seed: Seed
    start: int
    stop: int
    pattern = "sortability/{study}-{start}.json"

    @classmethod
    def planned(cls, plan: Planner, study: str, start: int | str) -> Self:
        spec = plan.studies[study]
        return cls.needing(
            plan,
            [],
            study=study,
            # Each model has its own random stream, so asking for more reruns none.
            settings=spec.model_dump(mode="json", exclude={"graphs"}),
            seed=plan.config.sortability.data_seed,
            start=start,
            stop=min(spec.graphs, int(start) + planner.GRAPHS_PER_JOB),
        )

    def cost(self, plan: Planner) -> costs.Resources:
        return costs.simulating(plan.studies[self.study], self.stop - self.start)


class TrialJob(Job):
    """The systems from `start` up to `stop` of one family of `trust`."""

    stage: str = "trial"
    family: Family
    seed: Seed
    start: int
    stop: int
    pattern = "trust/{family}-{start}.json"

    @classmethod
    def planned(cls, plan: Planner, family: str, start: int | str) -> Self:
        spec = plan.config.trust
        return cls.needing(
            plan,
            [],
            *(METHODS[name].implementation for name in ("ilcm-plus", "pair-shifts")),
            family=family,
            seed=spec.data_seed,
            start=start,
            stop=min(spec.systems, int(start) + SYSTEMS_PER_JOB),
        )

    def cost(self, plan: Planner) -> costs.Resources:
        return costs.Resources(2000, (self.stop - self.start) * 3000 * 5 * costs.SECONDS_PER_STEP)


class ContestJob(Job):
    """One method on all systems of one case of `environments`."""

    stage: str = "contest"
    case: str
    entrant: str
    settings: list[dict[str, Any]]
    drawn: tuple[UnpairedFamily, int] | None
    systems: int
    samples: int
    seed: Seed
    pattern = "environments/{case}/{entrant}.json"

    @classmethod
    def planned(cls, plan: Planner, case: str, entrant: str) -> Self:
        spec = plan.config.environments
        drawn = spec.cases().get(case)
        needs: list[Job] = [] if drawn else [GenerateJob.of(plan, case)]
        if not drawn and plan.datasets[case][0].rendered:
            needs.append(AssembleJob.of(plan, case))
        methods = {FLOORS: [], WITH_PAIRS: ["ilcm-plus", "pair-shifts"]}.get(entrant, [entrant])
        specs = spec.method_specs(entrant) if entrant in METHODS else []
        return cls.needing(
            plan,
            needs,
            *(METHODS[name].implementation for name in methods),
            case=case,
            entrant=entrant,
            settings=[each.model_dump(mode="json") for each in specs],
            drawn=drawn,
            systems=spec.systems if drawn else 1,
            samples=spec.samples,
            seed=spec.data_seed,
        )

    def cost(self, plan: Planner) -> costs.Resources:
        family, n = self.drawn or ("", 10)
        features = {"tunnel": 1000, "buchholz": n * n, "": 1000}.get(family, 2 * n)
        steps = sum(each.get("steps", 0) for each in self.settings)
        steps += 3000 * (self.entrant == WITH_PAIRS)
        seconds = self.systems * (n * n / 100 + steps * 5 * costs.SECONDS_PER_STEP)
        return costs.Resources(500 + 40 * (n + 1) * self.samples * features / costs.MB, seconds)


class MeasureJob(Job):
    """All methods, or all graph finders, on one real task."""

    stage: str = "measure"
    task: RealTask
    settings: dict[str, list[dict[str, Any]]]
    enco: EncoSpec
    dcdi: DcdiSpec
    pattern = "real/{task}.json"
    seed: ClassVar[int] = 0

    @classmethod
    def planned(cls, plan: Planner, task: str) -> Self:
        spec = plan.config.real
        methods = spec.methods if task in ("sensors", "images") else ()
        return cls.needing(
            plan,
            [(PhotographsJob if task == "images" else FetchJob).of(plan)],
            *(METHODS[name].implementation for name in methods),
            task=task,
            settings={
                name: [each.model_dump(mode="json") for each in spec.method_specs(name)]
                for name in methods
            },
            enco=plan.config.scaling.enco,
            dcdi=plan.config.discovery.dcdi,
        )

    def cost(self, plan: Planner) -> costs.Resources:
        if self.task == "images":
            return costs.Resources(4000, 1000)
        seconds = self.dcdi.rounds * self.dcdi.steps * costs.SECONDS_PER_STEP
        return costs.Resources(500, 100 + seconds + costs.searching(20, self.enco).seconds)
