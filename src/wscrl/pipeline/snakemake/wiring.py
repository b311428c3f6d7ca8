"""Connects Snakemake's workflow to the plan. Mistakes end with a message, never a traceback."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from wscrl.checkout import PRESETS
from wscrl.config.loading import ignored_settings
from wscrl.config.plugins import tell_jobs
from wscrl.pipeline.edits import note_planning
from wscrl.pipeline.jobs import KINDS
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.collections import COLLECTIONS, IN_ALL
from wscrl.pipeline.plan import TARGETS, Plan
from wscrl.pipeline.snakemake import slurm, workarounds
from wscrl.pipeline.snakemake.environments import environment
from wscrl.pipeline.snakemake.run import Run, plainly
from wscrl.pipeline.snakemake.stage import Stage, Wildcards

# Above that of any rule, so that the toy's result comes early.
TOY_PRIORITY = 3
# The target that stands for each of these stages' files, if it is not the job's own name.
TARGET_OF_STAGE = {"summarise": "scorecard", "build_report": "report", "snapshot": "snapshot"}

_wired: dict[int, "Wiring"] = {}


def wire(workflow: Any, config: Mapping[str, Any], rules: Any) -> "Wiring":
    """Snakemake reads a module again for each `use rule`, and all must share one plan."""
    if id(rules) not in _wired:
        _wired[id(rules)] = Wiring(workflow, config, rules)
    return _wired[id(rules)]


def one_of(names: Iterable[str]) -> str:
    """A wildcard's constraint."""
    return "|".join(map(re.escape, names))


class Wiring:
    """What the rules are made of.

    Args:
        workflow, config, rules: The globals of those names in a Snakefile.
    """

    def __init__(self, workflow: Any, config: Mapping[str, Any], rules: Any) -> None:
        self._workflow = workflow
        self._rules = rules
        self._reached: list[str] = []
        note_planning()
        with plainly():
            self.plan = Plan(PRESETS, config, self._targets)
            for dataset in self.plan.config.own.datasets():
                self.plan.generate(dataset.name)  # A missing file is named here.
        tell_jobs(self.plan.config.plugins)
        workarounds.put_commands_on_path()
        slurm.keep_configuration(is_job=not workflow.is_main_process)
        if workflow.is_main_process:
            for warning in ignored_settings(self.plan.config, config):
                print(f"Warning: {warning}", file=sys.stderr)
        self.run = Run(workflow, self.plan)
        self._job = cache(self._plan_job)
        self._records_of = cache(self._plan_target)

    def stage(self, name: str) -> Stage:
        """The parts of the rule that runs `wscrl.pipeline.stages.<name>`."""
        return Stage(self.run, lambda wildcards: self._job(name, **wildcards))

    def target(self, name: str) -> Callable[[Wildcards], list[str]]:
        """The input of a target's rule."""
        return lambda _: self._records_of(name)

    def environment(self, for_training: bool = False) -> str:
        return environment(for_training, deployed=self.run.uses_conda)

    def toy_first(self, otherwise: int = 0) -> Callable[[Wildcards], int]:
        """A rule's priority."""

        def priority(wildcards: Wildcards) -> int:
            named = dict(wildcards.items())
            is_toy = "toy" in (named.get("dataset"), named.get("experiment"))
            is_shown_early = named.get("method") in (None, *self.plan.config.toy.methods)
            return TOY_PRIORITY if is_toy and is_shown_early else otherwise

        return priority

    def _targets(self) -> list[str]:
        return [*self._typed_targets, *self._reached]

    @cached_property
    def _typed_targets(self) -> list[str]:
        """Ours, though `use rule` may have renamed them. Snakemake knows them after parsing."""
        typed = self._workflow.dag_settings.targets
        imported = [name for name in TARGETS if hasattr(self._rules, name)]
        named = [name for name in imported if getattr(self._rules, name).rule.name in typed]
        root = Path(self.plan.root).absolute()
        return named + [word for word in typed if Path(word).absolute().is_relative_to(root)]

    def _plan_job(self, stage: str, **wildcards: str) -> Job:
        target = wildcards.get("name") or TARGET_OF_STAGE.get(stage)
        if target and KINDS[stage].pattern.format_map(wildcards) not in self.plan.by_record:
            # No target of ours needs it, so a user's rule does, or it was asked for as a file.
            self._records_of(target)
        return self.run.plans(self.plan.job(stage, **wildcards))

    def _plan_target(self, target: str) -> list[str]:
        """`all` leaves out what cannot run, and any other target says why not."""
        self._reached.append(target)
        if reason := self.plan.obstacle(target):
            sys.exit(f"{target} cannot run. {reason}")
        if target == "all":
            for name in sorted({COLLECTIONS[each].target for each in IN_ALL} - {"own"}):
                if reason := self.plan.obstacle(name):
                    print(f"Leaving out {name}. {reason}", file=sys.stderr)
        jobs = map(self.plan.job_of, self.plan.products(target))
        return [f"{self.plan.root}/{job.record}" for job in jobs]
