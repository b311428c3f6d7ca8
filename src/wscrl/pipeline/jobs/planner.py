"""What jobs are planned from: the settings, the files that those name, and each other."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from wscrl.checkout import SOURCE_ROOT
from wscrl.config.base import fingerprint
from wscrl.config.datasets import DatasetSpec, IdentSpec
from wscrl.config.experiments import Causal3DIdent, Experiment, ImageExperiment
from wscrl.config.methods import DEPARTURE_ABLATIONS, METHODS, MethodSpec
from wscrl.config.real import COPIES, SOURCES, holds, source_of
from wscrl.config.root import Config
from wscrl.config.scenes import OBJECTS, CircuitSpec, SceneSpec, SpotlightSpec
from wscrl.config.tasks import AnyDataset, Benchmark, DerivedTask, RealTask, Task, TaskSpec
from wscrl.errors import InputError
from wscrl.io.store.layout import REDRAWN, results_root
from wscrl.io.store.records import file_checksum
from wscrl.pipeline.code_hash import file_digest

GRAPHS_PER_JOB = 50


class Planner:
    """The settings that jobs are planned from, and the jobs planned so far.

    Attributes:
        unmodified: The preset, without the user's changes.
        datasets: By name, each with the settings that hold for it.
    """

    def __init__(self, config: Config, unmodified: Config, paper: Config) -> None:
        self.config = config
        self.unmodified = unmodified
        self.paper = paper
        self.root = REDRAWN if config.source == "snapshot" else results_root(config.preset)
        self.experiments = config.experiments()
        self.studies = config.sortability.studies()
        self.datasets: dict[str, tuple[AnyDataset, Experiment | Benchmark]] = {}
        self.experiment_of = {}
        for name, experiment in self.experiments.items():
            for dataset in experiment.datasets():
                self.datasets[dataset.name] = dataset, experiment.applied_to(dataset)
                self.experiment_of[dataset.name] = name
        for name, benchmark in config.benchmarks().items():
            for task in benchmark.datasets():
                if not isinstance(task, DerivedTask) or task.source in self.datasets:
                    self.datasets[task.name] = task, benchmark
                    self.experiment_of[task.name] = name
        self.by_record: dict[str, Any] = {}
        # Every job asks for those upstream, and Snakemake asks for each several times.
        self.remembered = cache(lambda kind, *values, **named: kind.planned(self, *values, **named))

    def paired(self, dataset: str) -> tuple[DatasetSpec, Experiment]:
        """Of a dataset that is no task."""
        return cast(tuple[DatasetSpec, Experiment], self.datasets[dataset])

    def task(self, dataset: str) -> TaskSpec | None:
        spec, _ = self.datasets[dataset]
        return spec if isinstance(spec, Task) else None

    def method_specs(self, dataset: str, method: str) -> list[MethodSpec]:
        if task := self.task(dataset):
            return cast(Benchmark, self.datasets[dataset][1]).specs_on(task, method)
        return self.paired(dataset)[1].method_specs(method)

    def images(self, dataset: str) -> ImageExperiment:
        return cast(ImageExperiment, self.datasets[dataset][1])

    def seeds(self, dataset: str, method: str) -> list[int]:
        seeds = self.paired(dataset)[1].seeds_of(self.config.seeds)
        if method in DEPARTURE_ABLATIONS:
            return seeds[: self.config.departures.most_seeds]
        entry = METHODS[method]
        return seeds if entry.trained or entry.command else seeds[:1]

    def covered(self, collections: Iterable[str]) -> list[str]:
        """Those of the collections that a report shows."""
        raise NotImplementedError


class Shard(NamedTuple):
    part: str
    start: int
    stop: int
    total: int


def shards(experiment: ImageExperiment) -> Iterator[Shard]:
    for part, total in _totals(experiment).items():
        for start in range(0, total, experiment.render.shard_size):
            yield shard_at(experiment, part, start)


def shard_at(experiment: ImageExperiment, part: str, start: int) -> Shard:
    total = _totals(experiment)[part]
    return Shard(part, start, min(total, start + experiment.render.shard_size), total)


def _totals(experiment: ImageExperiment) -> dict[str, int]:
    render = experiment.render
    return {"basis": render.positions} if render.renderer == "composed" else dict(experiment.pairs)


def scene_of(dataset: DatasetSpec, experiment: ImageExperiment) -> tuple[SceneSpec, Path | None]:
    """The scene, and the mesh file that the user gave for it."""
    if not (isinstance(dataset, IdentSpec) and isinstance(experiment, Causal3DIdent)):
        return CircuitSpec(resolution=experiment.render.resolution), None
    shape, published = OBJECTS[dataset.graph]
    mesh = experiment.own_mesh(dataset.graph)
    scene = SpotlightSpec(
        resolution=experiment.render.resolution,
        samples=experiment.render.samples,
        object=shape if experiment.objects == "shapes" else published,
        checksum=file_digest(mesh) if mesh else "",
    )
    return scene, mesh


def contents_of(files: Sequence[str]) -> tuple[str, int]:
    """A hash of their names and bytes, so that changed data rerun their jobs, and their size."""
    digests = []
    size = 0
    for given in map(Path, files):
        if not given.exists():
            raise InputError(f"own.data: {given.resolve()} does not exist.")
        paths = sorted(given.glob("[!.]*")) if given.is_dir() else [given]
        for path in filter(Path.is_file, paths):
            digests.append((path.name, file_checksum(path)))
            size += path.stat().st_size
    return fingerprint(repr(digests)), size


def reads_a_copy(task: RealTask) -> bool:
    """Its own job then checks the files, so that no source depends on another."""
    return source_of(task.task) in COPIES


def downloads_not_in(folder: str | None) -> tuple[str, ...]:
    return () if folder is None else tuple(name for name in SOURCES if not holds(folder, name))


def published_digest() -> str:
    return file_digest(SOURCE_ROOT / "wscrl/report/published.csv")


def templates_digest() -> str:
    return "".join(map(file_digest, sorted((SOURCE_ROOT / "wscrl/io/templates").iterdir())))
