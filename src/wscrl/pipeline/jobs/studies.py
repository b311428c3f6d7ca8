"""The jobs that study graph finders and sortability, on true or simulated variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

from wscrl.config.base import Seed
from wscrl.config.evaluation import RELEASED_ENCO, Discovery, EncoSpec, HeuristicSpec
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.datasets import GenerateJob
from wscrl.pipeline.jobs.lazy import costs, planner
from wscrl.pipeline.jobs.runs import ScoreJob, SelectJob, fits, observations

if TYPE_CHECKING:
    from wscrl.pipeline.jobs.planner import Planner


class ControlJob(Job):
    stage: str = "control"
    dataset: str
    enco: EncoSpec
    released_enco: EncoSpec | None
    pattern = "controls/{dataset}.json"
    seed: ClassVar[int] = 0

    @classmethod
    def planned(cls, plan: Planner, dataset: str) -> Self:
        _, experiment = plan.paired(dataset)
        return cls.needing(
            plan,
            [GenerateJob.of(plan, dataset)],
            dataset=dataset,
            enco=experiment.enco,
            released_enco=RELEASED_ENCO if experiment.released_enco_seeds else None,
        )

    def cost(self, plan: Planner) -> costs.Resources:
        variables = plan.paired(self.dataset)[0].variables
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
        _, experiment = plan.paired(dataset)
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
        dataset, experiment = plan.paired(self.dataset)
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
