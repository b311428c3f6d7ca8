"""The jobs that make a dataset: its numbers, its images, and the reduction of those."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Self

from wscrl.config.datasets import FAMILIES, FilesSpec, FrontierSpec
from wscrl.config.experiments import Causal3DIdent
from wscrl.config.scenes import SCENES, Reduction, SceneSpec, SpotlightSpec
from wscrl.config.tasks import REAL_TASKS, AnyDataset, DerivedTask, RealTask, SeriesTask, Task
from wscrl.io.store.layout import images_path, manifest_path
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.jobs.lazy import costs, planner

if TYPE_CHECKING:
    from wscrl.pipeline.jobs.planner import Planner


class GenerateJob(Job):
    stage: str = "generate"
    dataset: AnyDataset
    pattern = manifest_path("{dataset}")
    is_bulky = True

    @property
    def record(self) -> str:
        return manifest_path(self.dataset.name)

    @property
    def random_seed(self) -> int | None:
        return getattr(self.dataset, "seed", None)

    @classmethod
    def planned(cls, plan: Planner, dataset: str) -> Self:
        spec, _ = plan.datasets[dataset]
        needs: list[Job] = []
        constants = ""
        if isinstance(spec, FilesSpec):
            contents, size = planner.contents_of(spec.files)
            spec = spec.model_copy(update={"contents": contents, "size": size})
        elif isinstance(spec, FrontierSpec):
            # The family's numbers lie in a registry, which no hash covers.
            constants = repr(replace(FAMILIES[spec.family], title=""))
        elif isinstance(spec, RealTask):
            spec = RealTask(**dict(spec))  # As its job parses it, without the plan's subclass.
            download = PhotographsJob if REAL_TASKS[spec.task].has_photographs else FetchJob
            if not planner.reads_a_copy(spec):
                needs.append(download.of(plan))
        elif isinstance(spec, SeriesTask) and spec.family == "tunnel":
            needs.append(FetchJob.of(plan))
        elif isinstance(spec, DerivedTask):
            needs.append(cls.of(plan, spec.source))
            if plan.datasets[spec.source][0].rendered:
                needs.append(AssembleJob.of(plan, spec.source))
        return cls.needing(plan, needs, spec.implementation, constants=constants, dataset=spec)

    def cost(self, plan: Planner) -> costs.Resources:
        spec = self.dataset
        if isinstance(spec, Task):
            size = costs.task_size(spec)
            return costs.holding_task(size) + costs.Resources(disk=size)
        if isinstance(spec, FilesSpec):
            return costs.holding(spec.size // costs.FLOAT) + costs.Resources(1000, disk=spec.size)
        # Both halves, observed and true; the noise, the target and its mask.
        row = (
            (2 * spec.features + 3 * spec.variables) * costs.FLOAT + costs.INTEGER + spec.variables
        )
        rows = spec.pairs.total
        return costs.holding(rows * spec.features) + costs.Resources(disk=rows * row)


class DownloadJob(Job):
    stage: str = "download"
    pattern = "objects/download.json"
    is_bulky = True

    @classmethod
    def planned(cls, plan: Planner) -> Self:
        return cls.needing(plan, [])


class FetchJob(Job):
    stage: str = "fetch"
    folder: str | None
    skipped: tuple[str, ...] = ()
    """The files that the folder lacks, whose tasks are left out."""
    pattern = "real/files/fetch.json"

    @classmethod
    def planned(cls, plan: Planner) -> Self:
        folder = plan.config.real.folder
        return cls.needing(plan, [], folder=folder, skipped=planner.downloads_not_in(folder))


class PhotographsJob(Job):
    stage: str = "fetch_photographs"
    pattern = "real/photographs/fetch.json"
    is_bulky = True

    @classmethod
    def planned(cls, plan: Planner) -> Self:
        return cls.needing(plan, [])


class RenderJob(Job):
    """Renders the items from `start` up to `stop`, of `total`, in one part of a dataset."""

    stage: str = "render"
    dataset: str
    scene: SceneSpec
    mesh: str | None
    part: str
    """The basis, whose items are positions, or a split, whose items are pairs."""
    start: int
    stop: int
    total: int
    pattern = "rendered/{dataset}/{part}-{start}.json"
    is_bulky = True
    has_siblings = True

    @classmethod
    def planned(cls, plan: Planner, dataset: str, part: str, start: int | str) -> Self:
        experiment = plan.images(dataset)
        scene, mesh = planner.scene_of(plan.paired(dataset)[0], experiment)
        # A basis serves any sample, so another data seed renders nothing.
        needs: list[Job] = [] if part == "basis" else [GenerateJob.of(plan, dataset)]
        if isinstance(experiment, Causal3DIdent) and experiment.objects == "download":
            needs.append(DownloadJob.of(plan))
        return cls.needing(
            plan,
            needs,
            SCENES[scene.kind],
            dataset=dataset,
            scene=scene,
            mesh=mesh and str(mesh),
            **planner.shard_at(experiment, part, int(start))._asdict(),
        )

    def cost(self, plan: Planner) -> costs.Resources:
        pixels = self.scene.resolution**2
        items = self.stop - self.start
        if isinstance(self.scene, SpotlightSpec):
            seconds = (16 + 2 * items) * (0.05 + 1e-6 * pixels * self.scene.samples)
            colours = 1
        else:
            seconds = 4 * items * (0.05 + 1e-6 * pixels)
            colours = 3
        # Bytes for each pixel: of four layers of float16, or of two compressed frames.
        if self.part == "basis":
            held, stored = 100, 8.0 * colours
        else:
            held = 3
            stored = 2 if pixels < 2e4 else 0.3
        return costs.Resources(
            500 + items * pixels * held / costs.MB, seconds, disk=items * pixels * stored
        )


class AssembleJob(Job):
    stage: str = "assemble"
    dataset: str
    pattern = images_path("{dataset}")

    @classmethod
    def planned(cls, plan: Planner, dataset: str) -> Self:
        renders = [
            RenderJob.of(plan, dataset, shard.part, shard.start)
            for shard in planner.shards(plan.images(dataset))
        ]
        return cls.needing(plan, [GenerateJob.of(plan, dataset), *renders], dataset=dataset)

    def cost(self, plan: Planner) -> costs.Resources:
        return costs.picturing(plan.images(self.dataset))


class ReduceJob(Job):
    stage: str = "reduce"
    dataset: str
    reduction: Reduction
    pattern = "reduced/{dataset}/reduce.json"
    seed: ClassVar[int] = 0

    @classmethod
    def planned(cls, plan: Planner, dataset: str) -> Self:
        needs = [GenerateJob.of(plan, dataset), AssembleJob.of(plan, dataset)]
        reduction = plan.images(dataset).reduce.in_use()
        return cls.needing(plan, needs, dataset=dataset, reduction=reduction)

    def workload(self, plan: Planner) -> costs.Workload | None:
        """The reducing β-VAE, if there is one."""
        reduction = self.reduction
        if reduction.method != "vae":
            return None
        experiment = plan.images(self.dataset)
        size = experiment.render.resolution
        features = reduction.components or 3 * size**2
        resolution = None if reduction.components else size
        return costs.Workload(
            "beta-vae", reduction.vae, features, reduction.latents, resolution, experiment.pairs
        )

    def cost(self, plan: Planner) -> costs.Resources:
        experiment = plan.images(self.dataset)
        work = self.workload(plan)
        images = 2 * experiment.pairs.total
        values = images * (self.reduction.components + (self.reduction.latents if work else 0))
        if self.reduction.components:
            values += 400 * 3 * experiment.render.resolution**2
        own = costs.Resources(costs.CUDA_MB, disk=costs.FLOAT * values, gpu=True)
        reading = costs.reading(experiment, images + costs.images_seen(work))
        return reading + costs.training(work) + own
