"""The plan: which results the targets ask for, and the jobs that gather and show them."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wscrl.checkout import SOURCE_ROOT
from wscrl.config.base import fingerprint
from wscrl.config.loading import load_config
from wscrl.data.scenes.robot import robot_folder
from wscrl.errors import InputError
from wscrl.io.layout import paper_scorecard
from wscrl.pipeline import jobs
from wscrl.pipeline.code_hash import file_digest
from wscrl.pipeline.collections import gathered, obstacles
from wscrl.pipeline.computations import Computations, J
from wscrl.pipeline.jobs import Job
from wscrl.pipeline.outputs import (
    ABLATION,
    ALSO,
    CAPTIONS,
    CORE,
    DEPARTURES,
    ELCM_MODELS,
    ELCM_PLUS,
    FIGURES,
    OUTPUTS,
    OUTSIDE_ALL,
    PARTS,
    PLUS,
    TABLES,
    TARGET_OF,
    Output,
)
from wscrl.pipeline.staleness import is_done

RENDER = "pip install 'wscrl[render]' from where wscrl came, under Python 3.11"


@cache
def lacking() -> dict[str, str]:
    """For each such collection, what to install."""
    remedies: dict[str, str] = {}
    if not find_spec("bpy"):
        remedy = f"Blender is missing. Run: {RENDER}"
        remedies |= dict.fromkeys(("causal3dident", *PARTS["elcm"], DEPARTURES), remedy)
    problems = [] if find_spec("mujoco") else [f"MuJoCo is missing. Run: {RENDER}."]
    try:
        robot_folder()
    except InputError as error:
        problems.append(str(error))
    return remedies | ({"causalcircuit": " ".join(problems)} if problems else {})


PUBLISHED = SOURCE_ROOT / "wscrl/pipeline/report/published.csv"


class Plan(Computations):
    """For any wildcard values, the job that Snakemake should run.

    `targets` gives the names that were asked for, which Snakemake knows only after parsing.
    """

    def __init__(
        self,
        presets: Path,
        overrides: Mapping[str, Any],
        targets: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        super().__init__(load_config(presets, overrides))
        self.targets = targets
        self.unmodified = load_config(presets, {"preset": self.config.preset})
        self.paper = load_config(presets, {"preset": "paper"})
        self.root = jobs.results_root(self.config.preset)
        self.collections = list({**self.experiments, **TARGET_OF})
        self.scored = [*self.experiments, ELCM_MODELS, ELCM_PLUS, ABLATION, PLUS]
        self.scored += [*CORE, DEPARTURES]
        # Why each experiment that cannot run is left out.
        self.absent = obstacles(self.config) | lacking()
        self.collect = cache(self._collect)

    def _collect(self, experiment: str) -> jobs.CollectJob:
        needs, fields = gathered(self, experiment)
        return self._job(jobs.CollectJob, needs, experiment=experiment, **fields)

    def draw(self, name: str) -> jobs.FigureJob:
        return self._output(jobs.FigureJob, name, FIGURES[name])

    def tabulate(self, name: str) -> jobs.TableJob:
        return self._output(jobs.TableJob, name, TABLES[name])

    def summarise(self) -> jobs.SummariseJob:
        needs = self._covered(self.scored)
        return self._job(jobs.SummariseJob, needs, published=self._compared_with())

    def present(self) -> jobs.PageJob:
        shown = self._outputs(lambda name: bool(self._covered(OUTPUTS[name].experiments)))
        needs = [*self._covered(self.collections), *shown]
        files = sorted((SOURCE_ROOT / "wscrl/io/templates").iterdir())
        templates = fingerprint(repr([self._compared_with(), *map(file_digest, files), CAPTIONS]))
        return self._job(jobs.PageJob, needs, templates=templates)

    def snapshot(self) -> jobs.SnapshotJob:
        """What is asked for or up to date, and the outputs that need nothing else."""
        needs = [job for job in self._covered(self.collections) if job.experiment != "own"]
        ready = {"own", *(job.experiment for job in needs)}
        if self.config.preset == "paper":  # Few can run all of it, and each output names its part.
            whole = self._outputs(
                lambda name: bool((ready - {"own"}) & {*OUTPUTS[name].experiments})
            )
        else:
            whole = self._outputs(lambda name: set(OUTPUTS[name].experiments) <= ready)
        return self._job(jobs.SnapshotJob, [*needs, *whole])

    def inputs(self, job: Job) -> list[str]:
        """The files that Snakemake must provide.

        Experiments that were not asked for stay out, so that forcing or cleaning one
        experiment never reaches another.
        """
        others = {jobs.experiment_path(name) for name in set(self.collections) - self._asked()}
        return [f"{self.root}/{name}" for name in job.needs if name not in others]

    def all_jobs(self) -> list[Job]:
        """Every job that the targets need, each after those that it needs."""
        targets = self._targets() or {"all"}

        def is_wanted(name: str, experiments: Iterable[str]) -> bool:
            names = {name, *(TARGET_OF.get(each, each) for each in experiments)}
            in_all = name not in OUTPUTS or OUTPUTS[name].in_all
            return bool(targets & names) or (in_all and "all" in targets)

        last: list[Job] = [self.summarise()] if is_wanted("scorecard", self.scored) else []
        last += self._outputs(
            lambda n: is_wanted(n, OUTPUTS[n].experiments) and not self.obstacle(n)
        )
        last += [self.present()] if is_wanted("report", ()) else []
        last += [self.snapshot()] if "snapshot" in targets else []
        ordered: dict[str, Job] = {}

        def visit(job: Job) -> None:
            if job.record not in ordered:
                for name in job.needs:
                    visit(self._made[name])
                ordered[job.record] = job

        for job in last:
            visit(job)
        return list(ordered.values())

    def obstacle(self, target: str) -> str | None:
        """Why a target cannot be made, if none of its experiments can run."""
        if target == "snapshot" and self.config.preset == "quick":
            return "It takes the laptop or the paper preset. Add --config preset=laptop."
        parts = OUTPUTS[target].experiments if target in OUTPUTS else PARTS.get(target, (target,))
        return self.absent[parts[0]] if set(parts) <= self.absent.keys() else None

    def _outputs(self, wanted: Callable[[str], bool]) -> list[Job]:
        return [
            *map(self.draw, filter(wanted, FIGURES)),
            *map(self.tabulate, filter(wanted, TABLES)),
        ]

    def _targets(self) -> set[str]:
        return {name for target in self.targets() for name in (target, *ALSO.get(target, ()))}

    def _compared_with(self) -> str:
        beside = paper_scorecard(Path(self.root))
        return file_digest(PUBLISHED) + (file_digest(beside) if beside else "")

    def _asked(self) -> set[str]:
        """The experiments that the targets stand for."""
        asked: set[str] = set()
        usual = set(self.collections) - OUTSIDE_ALL
        for target in self._targets() - {"snapshot"}:
            if target in self.experiments or target in PARTS:
                asked.update(PARTS.get(target, [target]))
            else:
                asked.update(OUTPUTS[target].experiments if target in OUTPUTS else usual)
        return asked or usual

    def _covered(self, experiments: Iterable[str]) -> list[jobs.CollectJob]:
        """Those asked for or up to date, so that `snakemake toy` starts no other."""
        asked = self._asked()
        collected = (self.collect(name) for name in experiments if name not in self.absent)
        return [
            job for job in collected if job.experiment in asked or is_done(Path(self.root), job)
        ]

    def _output(self, kind: type[J], name: str, output: Output) -> J:
        return self._job(kind, self._covered(output.experiments), output.function, name=name)
