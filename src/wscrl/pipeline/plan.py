"""The plan: which results the targets ask for, and the jobs that gather and show them."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from wscrl.checkout import SOURCE_ROOT
from wscrl.config.base import fingerprint
from wscrl.config.loading import load_config
from wscrl.errors import InputError, with_suggestion
from wscrl.io.store.layout import (
    VERDICTS,
    experiment_path,
    paper_scorecard,
    results_root,
    snapshot_folder,
)
from wscrl.pipeline import jobs
from wscrl.pipeline.code_hash import file_digest
from wscrl.pipeline.collections import COLLECTIONS, is_part_of, lacking
from wscrl.pipeline.computations import Computations, J
from wscrl.pipeline.jobs import Job
from wscrl.pipeline.staleness import is_stale
from wscrl.report.outputs import CORE, FIGURES, IN_PART, OUTPUTS, TABLES, Output, other_figure11

PUBLISHED = SOURCE_ROOT / "wscrl/report/published.csv"
TEMPLATES = SOURCE_ROOT / "wscrl/io/templates"
# Targets that stand for other targets too.
ALSO = {"core": ("toy",)}
IN_ALL = {name for name, collection in COLLECTIONS.items() if collection.in_all}
# Tables show these if they are up to date or asked for by name, and never start them.
SHOWN_IF_DONE = {"circuit_codes"}
SCORED = [name for name, collection in COLLECTIONS.items() if collection.is_scored]
# A job that no other needs: its stage, and the name of its figure or table.
Product = tuple[str, str]
SUMMARY, PAGE, SNAPSHOT = ("summarise", ""), ("present", ""), ("snapshot", "")
PRODUCTS = [*(("draw", name) for name in FIGURES), *(("tabulate", name) for name in TABLES)]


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


def products_of(target: str) -> list[Product]:
    if target in (single := {"scorecard": SUMMARY, "report": PAGE, "snapshot": SNAPSHOT}):
        return [single[target]]
    if target in OUTPUTS:
        return [product for product in PRODUCTS if product[1] == target]
    asked = collections_of(target)
    shown = [product for product in PRODUCTS if asked & {*OUTPUTS[product[1]].collections}]
    return [SUMMARY] * bool(asked & {*SCORED}) + shown + [PAGE] * (target == "all")


EXPERIMENT_TARGETS = [*dict.fromkeys(collection.target for collection in COLLECTIONS.values())]
TARGETS = ["all", "scorecard", "report", "snapshot", *EXPERIMENT_TARGETS, *OUTPUTS]


def check_target(target: str) -> None:
    if target not in TARGETS:
        named = with_suggestion(target, TARGETS)
        raise InputError(f"Unknown target {named}; valid targets: {', '.join(TARGETS)}")


def _templates() -> str:
    return "".join(map(file_digest, sorted(TEMPLATES.iterdir())))


class Plan(Computations):
    """For any wildcard values, the job that Snakemake should run.

    Args:
        targets: The names that were asked for, which Snakemake knows only after parsing.
        whole: The overrides are a stored configuration, to which no preset may add.
    """

    def __init__(
        self,
        presets: Path,
        overrides: Mapping[str, Any],
        targets: Callable[[], Iterable[str]] = tuple,
        whole: bool = False,
    ) -> None:
        super().__init__(load_config(presets, overrides, whole))
        self.targets = targets
        self.unmodified = load_config(presets, {"preset": self.config.preset})
        self.paper = load_config(presets, {"preset": "paper"})
        self.root = results_root(self.config.preset)
        # Why each collection that cannot run is left out.
        self.absent = {
            name: reason
            for name, each in COLLECTIONS.items()
            if (reason := lacking().get(each.scene or "") or each.obstacle(self.config))
        }
        self.collect, self._is_collected = cache(self._collect), cache(self._has_collected)

    def _collect(self, experiment: str) -> jobs.CollectJob:
        each = COLLECTIONS[experiment]
        ours, shipped = ((each.select(c), each.also(c)) for c in (self.config, self.unmodified))
        described = each.describe(ours[0], (each.published or each.select)(self.paper))
        fields: dict[str, Any] = {"budgets": {}, "departures": {}} | described
        label: str = self.config.preset
        if each.is_scored and is_part_of(
            ours[0], self.config.seeds, shipped[0], self.unmodified.seeds
        ):
            label += IN_PART * (ours != shipped)
            fields["preset_settings"] = fingerprint(repr(shipped))
        elif ours != shipped:
            label += " (modified)"
        needs = each.gather(self, ours[0])
        return self._job(jobs.CollectJob, needs, experiment=experiment, label=label, **fields)

    def draw(self, name: str) -> jobs.FigureJob:
        return self._output(jobs.FigureJob, name, FIGURES[name])

    def tabulate(self, name: str) -> jobs.TableJob:
        return self._output(jobs.TableJob, name, TABLES[name])

    def summarise(self) -> jobs.SummariseJob:
        return self._job(jobs.SummariseJob, self._covered(SCORED), published=self._compared_with())

    def present(self) -> jobs.PageJob:
        collected = self._covered(COLLECTIONS)
        ready = {job.experiment for job in collected}
        shown = [self.job_of(each) for each in PRODUCTS if ready & {*OUTPUTS[each[1]].collections}]
        root = Path(self.root)
        beside = [snapshot_folder(root.with_name("paper")) / VERDICTS, other_figure11(root)[1]]
        digests = "".join(file_digest(path) for path in beside if path.exists())
        files = fingerprint(self._compared_with() + digests + _templates())
        return self._job(jobs.PageJob, [*collected, *shown], templates=files)

    def snapshot(self) -> jobs.SnapshotJob:
        """What is asked for or up to date, and the outputs that need nothing else."""
        collected = [job for job in self._covered(COLLECTIONS) if job.experiment != "own"]
        ready = {job.experiment for job in collected}

        def is_kept(name: str) -> bool:
            needed = collections_of(name) - {"own"}
            # Few can run all of `paper`, so there the table of its core may show a part.
            in_part = self.config.preset == "paper" and needed <= {*CORE}
            return bool(needed & ready) if in_part else needed <= ready

        shown = [self.job_of(each) for each in PRODUCTS if is_kept(each[1])]
        files = file_digest(PUBLISHED) + _templates()
        return self._job(jobs.SnapshotJob, [*collected, *shown], constants=files)

    def job_of(self, product: Product) -> Job:
        stage, name = product
        return getattr(self, stage)(name) if name else getattr(self, stage)()

    def products(self, target: str) -> list[Product]:
        """Without the figures and tables that have nothing to show."""
        return [each for each in products_of(target) if not (each[1] and self.obstacle(each[1]))]

    def inputs(self, job: Job) -> list[str]:
        """The files that Snakemake must provide.

        Experiments that were not asked for stay out, so that forcing or cleaning one
        experiment never reaches another.
        """
        others = {experiment_path(name) for name in COLLECTIONS.keys() - self._asked()}
        return [f"{self.root}/{name}" for name in job.needs if name not in others]

    def all_jobs(self) -> list[Job]:
        """Every job that the targets need, each after those that it needs."""
        ordered: dict[str, Job] = {}

        def visit(job: Job) -> None:
            if job.record not in ordered:
                for need in self._needs(job):
                    visit(need)
                ordered[job.record] = job

        for target in [*self.targets()] or ["all"]:
            for product in self.products(target):
                visit(self.job_of(product))
        return list(ordered.values())

    def obstacle(self, target: str) -> str | None:
        """Why a target cannot be made, if none of its collections can run."""
        if target == "snapshot" and self.config.preset == "quick":
            return "It takes the laptop or the paper preset. Add --config preset=laptop."
        parts = collections_of(target)
        return self.absent[min(parts)] if parts and parts <= self.absent.keys() else None

    def _compared_with(self) -> str:
        beside = paper_scorecard(Path(self.root))
        return file_digest(PUBLISHED) + (file_digest(beside) if beside else "")

    def _asked(self) -> set[str]:
        return {name for target in self.targets() for name in collections_of(target)} or IN_ALL

    def _covered(self, names: Iterable[str]) -> list[jobs.CollectJob]:
        """Those asked for or up to date, so that `snakemake toy` starts no other."""
        asked = self._asked()
        return [
            self.collect(name)
            for name in names
            if name not in self.absent and (name in asked or self._is_collected(name))
        ]

    def _has_collected(self, name: str) -> bool:
        if not ((root := Path(self.root)) / experiment_path(name)).exists():
            return False
        collected = self.collect(name)
        return not any(is_stale(root, job) for job in (collected, *self._needs(collected)))

    def _needs(self, job: Job) -> list[Job]:
        return [self._made[name] for name in job.needs]

    def _output(self, kind: type[J], name: str, output: Output) -> J:
        return self._job(kind, self._covered(output.collections), output.function, name=name)
