"""The jobs that gather an experiment's results, and those that show them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field

from wscrl.config.base import fingerprint
from wscrl.config.look import WIDTHS, Look
from wscrl.io.store.layout import (
    REDRAWN,
    VERDICTS,
    experiment_path,
    paper_scorecard,
    snapshot_folder,
)
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.lazy import LazyModule, code_hash, costs, planner

if TYPE_CHECKING:
    from wscrl.pipeline import redrawing
    from wscrl.pipeline.jobs import collections, side_by_side
    from wscrl.pipeline.jobs.planner import Planner
    from wscrl.report import outputs
else:  # Not in `lazy`, which `collections` itself imports through the other jobs.
    collections = LazyModule("wscrl.pipeline.jobs.collections")
    redrawing = LazyModule("wscrl.pipeline.redrawing")
    side_by_side = LazyModule("wscrl.pipeline.jobs.side_by_side")
    outputs = LazyModule("wscrl.report.outputs")


class CollectJob(Job):
    stage: str = "collect"
    experiment: str
    label: str
    """The preset's name, marked if this experiment's settings differ from it."""
    budgets: dict[str, str]
    departures: dict[str, str]
    unstated: dict[str, str] = Field(default_factory=dict)
    """For each method, the settings of `paper` that the supplement does not give."""
    preset_settings: str = ""
    """A hash of the preset's own settings for it. Parts with the same one belong together."""
    layout: dict[str, Any] = Field(default_factory=dict)
    """Of a comparison: its blocks, metrics and words."""
    pattern = experiment_path("{experiment}")

    @classmethod
    def planned(cls, plan: Planner, experiment: str) -> Self:
        collection = collections.COLLECTIONS[experiment]
        ours = collection.select(plan.config)
        shipped = collection.select(plan.unmodified)
        published = (collection.published or collection.select)(plan.paper)
        fields: dict[str, Any] = {"budgets": {}, "departures": {}}
        fields |= collection.describe(ours, published)

        shipped_settings = shipped, collection.also(plan.unmodified)
        is_changed = (ours, collection.also(plan.config)) != shipped_settings
        if collection.chosen_runs:
            is_changed = side_by_side.is_modified(plan, [*collection.chosen_runs(plan)])
        if experiment == "comparison":
            fields["layout"] = side_by_side.comparison_layout(plan)
        label: str = plan.config.preset
        if collection.is_scored and collections.is_part_of(
            ours, plan.config.seeds, shipped, plan.unmodified.seeds
        ):
            label += outputs.IN_PART if is_changed else ""
            fields["preset_settings"] = fingerprint(repr(shipped_settings))
        elif is_changed:
            label += " (modified)"
        needs = collection.gather(plan, ours)
        return cls.needing(plan, needs, experiment=experiment, label=label, **fields)


class ReportJob(Job):
    covers_what_is_done: ClassVar[bool] = True
    snapshot: str | None = None
    """The folder that it is made from, in place of any runs."""

    @property
    def root(self) -> str:
        return REDRAWN if self.snapshot else super().root

    @classmethod
    def showing(cls, plan: Planner, names: Iterable[str], *functions: str, **fields: Any) -> Self:
        """Of these collections, or else of the snapshot."""
        if plan.config.source != "snapshot":
            return cls.needing(plan, _collected(plan, names), *functions, **fields)
        folder = redrawing.folder_of(plan.config.preset)
        digest = redrawing.digest_of(folder)
        return cls.needing(plan, [], *functions, constants=digest, snapshot=str(folder), **fields)


class SummariseJob(ReportJob):
    stage: str = "summarise"
    published: str
    """A checksum of the published values, and of the snapshot's values under `paper`."""
    pattern = "summary.json"

    @classmethod
    def planned(cls, plan: Planner) -> Self:
        return cls.showing(plan, collections.SCORED, published=_compared_with(plan))


class FigureJob(ReportJob):
    stage: str = "draw"
    name: str
    look: Look = Look()
    pattern = "figures/{name}.json"

    @classmethod
    def planned(cls, plan: Planner, name: str) -> Self:
        figure = outputs.FIGURES[name]
        config = plan.config
        look = Look(
            style=config.style,
            style_checksum=code_hash.file_digest(Path(config.style)) if config.style else "",
            inches=WIDTHS[config.width] if isinstance(config.width, str) else config.width,
            preset_in=config.preset_in,
        )
        return cls.showing(plan, figure.collections, *figure.functions, name=name, look=look)

    def cost(self, plan: Planner) -> costs.Resources:
        return super().cost(plan) + costs.Resources(disk=costs.FIGURE_BYTES)


class TableJob(ReportJob):
    stage: str = "tabulate"
    name: str
    pattern = "tables/{name}.json"

    @classmethod
    def planned(cls, plan: Planner, name: str) -> Self:
        table = outputs.TABLES[name]
        return cls.showing(plan, table.collections, *table.functions, name=name)


class PageJob(ReportJob):
    stage: str = "build_report"
    templates: str
    """A hash of the page's templates and of the published values."""
    pattern = "report.json"

    @classmethod
    def planned(cls, plan: Planner) -> Self:
        ready = plan.covered(collections.COLLECTIONS)
        shown = [
            name for name, output in outputs.OUTPUTS.items() if {*output.collections} & {*ready}
        ]
        root = Path(plan.root)
        beside = [
            snapshot_folder(root.with_name("paper")) / VERDICTS,
            outputs.other_figure11(root)[1],
        ]
        digests = "".join(code_hash.file_digest(path) for path in beside if path.exists())
        files = fingerprint(_compared_with(plan) + digests + planner.templates_digest())
        needs = [*_collected(plan, ready), *_outputs(plan, shown)]
        return cls.needing(plan, needs, templates=files)

    def cost(self, plan: Planner) -> costs.Resources:
        return super().cost(plan) + costs.Resources(
            disk=len(outputs.FIGURES) * costs.FIGURE_BYTES / 2
        )


class SnapshotJob(ReportJob):
    stage: str = "snapshot"
    pattern = "snapshot.json"

    @classmethod
    def planned(cls, plan: Planner) -> Self:
        """What is asked for or up to date, and the outputs that need nothing else."""
        ready = plan.covered(n for n in collections.COLLECTIONS if n not in outputs.USERS_OWN)

        def is_kept(name: str) -> bool:
            needed = collections.collections_of(name) - {"own"}
            # Few can run all of `paper`, so there the table of its core may show a part.
            in_part = plan.config.preset == "paper" and needed <= {*outputs.CORE}
            return bool(needed & {*ready}) if in_part else needed <= {*ready}

        needs = [*_collected(plan, ready), *_outputs(plan, [*filter(is_kept, outputs.OUTPUTS)])]
        return cls.needing(
            plan, needs, constants=planner.published_digest() + planner.templates_digest()
        )


def _collected(plan: Planner, names: Iterable[str]) -> list[Job]:
    return [CollectJob.of(plan, name) for name in plan.covered(names)]


def _outputs(plan: Planner, names: list[str]) -> list[Job]:
    figures = [FigureJob.of(plan, name) for name in outputs.FIGURES if name in names]
    tables = [TableJob.of(plan, name) for name in outputs.TABLES if name in names]
    return [*figures, *tables]


def _compared_with(plan: Planner) -> str:
    beside = paper_scorecard(Path(plan.root))
    return planner.published_digest() + (code_hash.file_digest(beside) if beside else "")
