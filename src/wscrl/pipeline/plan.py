"""The plan: which results the targets ask for, and every job that those need."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from wscrl.config.loading import load_config
from wscrl.errors import InputError, with_suggestion
from wscrl.io.store.layout import experiment_path
from wscrl.pipeline.jobs import KINDS
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.collections import COLLECTIONS, IN_ALL, SCORED, collections_of, why_not
from wscrl.pipeline.jobs.planner import Planner
from wscrl.pipeline.redrawing import folder_of, why_not_redrawn
from wscrl.pipeline.staleness import is_stale
from wscrl.report.outputs import FIGURES, OUTPUTS, TABLES

# A job that no other needs: its stage, and the name of its figure or table.
Product = tuple[str, str]
SUMMARY = ("summarise", "")
PAGE = ("build_report", "")
SNAPSHOT = ("snapshot", "")
PRODUCTS = [*(("draw", name) for name in FIGURES), *(("tabulate", name) for name in TABLES)]


def products_of(target: str) -> list[Product]:
    if target in (single := {"scorecard": SUMMARY, "report": PAGE, "snapshot": SNAPSHOT}):
        return [single[target]]
    if target in OUTPUTS:
        return [product for product in PRODUCTS if product[1] == target]
    asked = collections_of(target)
    shown = [product for product in PRODUCTS if asked & {*OUTPUTS[product[1]].collections}]
    if asked & {*SCORED}:
        shown.insert(0, SUMMARY)
    return [*shown, PAGE] if target == "all" else shown


EXPERIMENT_TARGETS = [*dict.fromkeys(collection.target for collection in COLLECTIONS.values())]
TARGETS = ["all", "scorecard", "report", "snapshot", *EXPERIMENT_TARGETS, *OUTPUTS]


def check_target(target: str) -> None:
    if target not in TARGETS:
        named = with_suggestion(target, TARGETS)
        raise InputError(f"Unknown target {named}; valid targets: {', '.join(TARGETS)}")


class Plan(Planner):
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
        config = load_config(presets, overrides, whole)
        unmodified = load_config(presets, {"preset": config.preset})
        super().__init__(config, unmodified, paper=load_config(presets, {"preset": "paper"}))
        self.targets = targets
        # Why each collection that cannot run is left out.
        self.absent = {
            name: reason for name, each in COLLECTIONS.items() if (reason := why_not(self, each))
        }
        if config.style and not Path(config.style).is_file():
            raise InputError(f"style: {Path(config.style).resolve()} is no file.")
        self._is_collected = cache(self._has_collected)

    def job(self, stage: str, *values: Any, **wildcards: Any) -> Job:
        return KINDS[stage].of(self, *values, **wildcards)

    def __getattr__(self, stage: str) -> Callable[..., Job]:
        """`plan.fit("toy", "ilcm", 0)` is short for `plan.job("fit", "toy", "ilcm", 0)`."""
        if stage not in KINDS:
            raise AttributeError(stage)
        return partial(self.job, stage)

    def needs_of(self, job: Job) -> list[Job]:
        return [self.by_record[name] for name in job.needs]

    def job_of(self, product: Product) -> Job:
        stage, name = product
        return self.job(stage, name) if name else self.job(stage)

    def products(self, target: str) -> list[Product]:
        """Without the figures and tables that have nothing to show."""
        if self.config.source == "snapshot":
            asked = [SUMMARY, *PRODUCTS] if target == "all" else products_of(target)
            return [each for each in asked if each == SUMMARY or self._is_redrawn(each[1])]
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
                for need in self.needs_of(job):
                    visit(need)
                ordered[job.record] = job

        for target in [*self.targets()] or ["all"]:
            for product in self.products(target):
                visit(self.job_of(product))
        return list(ordered.values())

    def obstacle(self, target: str) -> str | None:
        """Why a target cannot be made, if none of its collections can run."""
        config = self.config
        if config.source == "snapshot":
            return self._obstacle_to_redrawing(target)
        if target == "snapshot" and config.preset == "quick":
            return "It takes the laptop or the paper preset. Add --config preset=laptop."
        if target == "snapshot" and (config.style or config.width or config.preset_in != "picture"):
            return "Its figures have the usual look. Leave out style, width and preset_in."
        parts = collections_of(target)
        return self.absent[min(parts)] if parts and parts <= self.absent.keys() else None

    def _is_redrawn(self, name: str) -> bool:
        return name in OUTPUTS and not why_not_redrawn(name, self.config.preset)

    def _obstacle_to_redrawing(self, target: str) -> str | None:
        folder = folder_of(self.config.preset)
        if not (folder / "experiments").is_dir():
            return f"There are no results in {folder.resolve()}. A checkout of wscrl has them."
        if target in OUTPUTS:
            return why_not_redrawn(target, self.config.preset)
        return None if self.products(target) else "source=snapshot has no table or figure of it."

    def covered(self, collections: Iterable[str]) -> list[str]:
        """Those asked for or up to date, so that `snakemake toy` starts no other."""
        asked = self._asked()
        return [
            name
            for name in collections
            if name not in self.absent and (name in asked or self._is_collected(name))
        ]

    def _asked(self) -> set[str]:
        return {name for target in self.targets() for name in collections_of(target)} or IN_ALL

    def _has_collected(self, name: str) -> bool:
        root = Path(self.root)
        if not (root / experiment_path(name)).exists():
            return False
        collected = self.job("collect", name)
        return not any(is_stale(root, job) for job in (collected, *self.needs_of(collected)))
