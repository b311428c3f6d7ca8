"""The runs behind a user's comparison, and those of each setting of a sweep."""

from collections.abc import Iterator
from typing import Any

from wscrl.config.blocks import blocks_of
from wscrl.config.comparison import Block
from wscrl.config.experiments import Experiment
from wscrl.config.methods import METHODS, model_of
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.planner import Planner
from wscrl.pipeline.jobs.runs import ScoreJob, run_name

# The dataset, the method and the run's name.
Run = tuple[str, str, str]
NO_SWEEP = "No setting under per_method has a list of values."
# The settings that choose a section's runs, and change none of them.
CHOICES = ("methods", "sizes", "draws", "graphs", "systems", "families", "tasks", "folder")


def blocks(plan: Planner) -> list[Block]:
    asked = plan.config.comparison
    return blocks_of(asked.datasets, asked.methods, plan.datasets)


def compared(plan: Planner) -> Iterator[Run]:
    """Even a method without gradient steps may draw at random, so all take every seed."""
    for block in blocks(plan):
        for dataset in block.datasets:
            for model in dict.fromkeys(map(model_of, block.methods)):
                yield from ((dataset, model, str(seed)) for seed in sorted(plan.config.seeds))


def comparison_layout(plan: Planner) -> dict[str, Any]:
    asked = plan.config.comparison.model_dump(mode="json", exclude={"datasets", "methods"})
    return asked | {"blocks": [block.model_dump(mode="json") for block in blocks(plan)]}


def swept(plan: Planner) -> Iterator[Run]:
    for dataset, (spec, section) in plan.datasets.items():
        is_paired = isinstance(section, Experiment)
        for method, settings in getattr(section, "per_method", {}).items():
            has_list = any(isinstance(value, list) for value in settings.values())
            if not (has_list and spec.data_kind in METHODS[method].kinds):
                continue
            count = len(plan.method_specs(dataset, method))
            for seed in plan.seeds(dataset, method) if is_paired else [0]:
                for setting in range(1, count + 1) if count > 1 else ():
                    yield dataset, method, run_name(seed, setting)


def jobs_of(plan: Planner, runs: list[Run]) -> list[Job]:
    """With the raw observations as the floor, which a run on a task scores itself."""
    datasets = dict.fromkeys(dataset for dataset, _, _ in runs if not plan.task(dataset))
    floors = [(dataset, "raw", str(plan.seeds(dataset, "raw")[0])) for dataset in datasets]
    scores = [ScoreJob.of(plan, *run) for run in (*runs, *floors)]
    needs = (plan.by_record[name] for score in scores for name in score.needs)
    return [*{job.record: job for job in (*needs, *scores)}.values()]


def is_modified(plan: Planner, runs: list[Run]) -> bool:
    """Whether any of them has other settings than the preset's."""
    sections = {plan.experiment_of[dataset] for dataset, _, _ in runs}
    ours, shipped = (
        [getattr(config, name).model_dump(exclude={*CHOICES}) for name in sections]
        for config in (plan.config, plan.unmodified)
    )
    return ours != shipped
