"""The jobs that make data, models and scores. No target changes them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from wscrl.config.base import fingerprint
from wscrl.config.datasets import FAMILIES, DatasetSpec, FilesSpec, FrontierSpec, IdentSpec
from wscrl.config.environments import FLOORS, WITH_PAIRS
from wscrl.config.evaluation import RELEASED_ENCO
from wscrl.config.experiments import Causal3DIdent, ImageExperiment
from wscrl.config.methods import DEPARTURE_ABLATIONS, METHODS, MethodSpec
from wscrl.config.root import Config
from wscrl.config.scenes import OBJECTS, SCENES, CircuitSpec, SceneSpec, SpotlightSpec
from wscrl.errors import InputError
from wscrl.io.store.records import file_checksum
from wscrl.pipeline import jobs
from wscrl.pipeline.code_hash import code_digest, file_digest
from wscrl.pipeline.jobs import Job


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
    digests, size = [], 0
    for given in map(Path, files):
        if not given.exists():
            raise InputError(f"own.data: {given.resolve()} does not exist.")
        paths = sorted(given.glob("[!.]*")) if given.is_dir() else [given]
        for path in filter(Path.is_file, paths):
            digests.append((path.name, file_checksum(path)))
            size += path.stat().st_size
    return fingerprint(repr(digests)), size


def _dumped(specs: Iterable[MethodSpec]) -> list[dict[str, Any]]:
    return [spec.model_dump(mode="json") for spec in specs]


GRAPHS_PER_JOB, SYSTEMS_PER_JOB = 50, 5
J = TypeVar("J", bound=Job)
CACHED = ("generate", "render", "assemble", "reduce", "fit", "discover", "score", "select")


class Computations:
    """Builds each job from only its own settings and the digests of the jobs it needs."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.experiments = config.experiments()
        self.studies = config.sortability.studies()
        self.datasets = {
            dataset.name: (dataset, experiment.applied_to(dataset))
            for experiment in self.experiments.values()
            for dataset in experiment.datasets()
        }
        self.experiment_of = {
            dataset.name: name
            for name, each in self.experiments.items()
            for dataset in each.datasets()
        }
        self._made: dict[str, Job] = {}
        # Every job asks for those upstream, and Snakemake asks for each several times.
        for stage in CACHED:
            setattr(self, stage, cache(getattr(self, stage)))

    def generate(self, dataset: str) -> jobs.GenerateJob:
        spec, _ = self.datasets[dataset]
        if isinstance(spec, FilesSpec):
            contents, size = contents_of(spec.files)
            spec = spec.model_copy(update={"contents": contents, "size": size})
        # The spec only names its family, whose numbers lie in a registry, which no hash covers.
        family = FAMILIES[spec.family] if isinstance(spec, FrontierSpec) else None
        constants = repr(replace(family, title="")) if family else ""
        return self._job(
            jobs.GenerateJob, [], spec.implementation, constants=constants, dataset=spec
        )

    def download(self) -> jobs.DownloadJob:
        return self._job(jobs.DownloadJob, [])

    def render(self, dataset: str, part: str, start: int | str) -> jobs.RenderJob:
        spec, experiment = self.datasets[dataset][0], self.images(dataset)
        scene, mesh = scene_of(spec, experiment)
        # A basis serves any sample, so another data seed renders nothing.
        needs: list[Job] = [] if part == "basis" else [self.generate(dataset)]
        if isinstance(experiment, Causal3DIdent) and experiment.objects == "download":
            needs.append(self.download())
        return self._job(
            jobs.RenderJob,
            needs,
            SCENES[scene.kind],
            dataset=dataset,
            scene=scene,
            mesh=mesh and str(mesh),
            **shard_at(experiment, part, int(start))._asdict(),
        )

    def assemble(self, dataset: str) -> jobs.AssembleJob:
        renders = [self.render(dataset, s.part, s.start) for s in shards(self.images(dataset))]
        return self._job(jobs.AssembleJob, [self.generate(dataset), *renders], dataset=dataset)

    def reduce(self, dataset: str) -> jobs.ReduceJob:
        needs = [self.generate(dataset), self.assemble(dataset)]
        reduction = self.images(dataset).reduce.in_use()
        return self._job(jobs.ReduceJob, needs, dataset=dataset, reduction=reduction)

    def fit(self, dataset: str, method: str, seed: int | str) -> jobs.FitJob:
        first, *further = _dumped(self.datasets[dataset][1].method_specs(method))
        return self._job(
            jobs.FitJob,
            self._observations(dataset, method),
            METHODS[method].implementation,
            constants=repr(replace(METHODS[method], title="")),
            dataset=dataset,
            method=method,
            seed=seed,
            settings=first,
            sweep=further,
        )

    def discover(self, dataset: str, method: str, seed: int | str) -> jobs.DiscoverJob:
        _, experiment = self.datasets[dataset]
        finders = METHODS[method].finders
        shows_released = method == "ilcm" and int(seed) in experiment.released_enco_seeds
        return self._job(
            jobs.DiscoverJob,
            [*self._observations(dataset, method), self.fit(dataset, method, seed)],
            dataset=dataset,
            method=method,
            seed=seed,
            finders={name: finder for name, finder in finders.items() if finder},
            enco=experiment.enco if "enco" in finders.values() else None,
            heuristic=experiment.heuristic if "heuristic" in finders.values() else None,
            released_enco=RELEASED_ENCO if shows_released else None,
        )

    def control(self, dataset: str) -> jobs.ControlJob:
        _, experiment = self.datasets[dataset]
        return self._job(
            jobs.ControlJob,
            [self.generate(dataset)],
            dataset=dataset,
            enco=experiment.enco,
            released_enco=RELEASED_ENCO if experiment.released_enco_seeds else None,
        )

    def score(self, dataset: str, method: str, seed: int | str) -> jobs.ScoreJob:
        _, experiment = self.datasets[dataset]
        needs: list[Job] = [self.generate(dataset)]
        if not METHODS[method].reads_truth:
            needs.append(self.fit(dataset, method, seed))
        if METHODS[method].has_finder:
            needs.append(self.discover(dataset, method, seed))
        return self._job(
            jobs.ScoreJob, needs, dataset=dataset, method=method, seed=seed, dci=experiment.dci
        )

    def select(self, dataset: str, method: str) -> jobs.SelectJob:
        fits = [self.fit(dataset, method, seed) for seed in self.seeds(dataset, method)]
        return self._job(jobs.SelectJob, fits, dataset=dataset, method=method)

    def depict(self, dataset: str, method: str) -> jobs.DepictJob:
        needs = [*self._observations(dataset, method), self.select(dataset, method)]
        needs += [self.fit(dataset, method, seed) for seed in self.seeds(dataset, method)]
        return self._job(jobs.DepictJob, needs, dataset=dataset, method=method)

    def simulate(self, study: str, start: int | str) -> jobs.SimulateJob:
        spec = self.studies[study]
        return self._job(
            jobs.SimulateJob,
            [],
            study=study,
            # Each model has its own random stream, so asking for more reruns none.
            settings=spec.model_dump(mode="json", exclude={"graphs"}),
            seed=self.config.sortability.data_seed,
            start=start,
            stop=min(spec.graphs, int(start) + GRAPHS_PER_JOB),
        )

    def trial(self, family: str, start: int | str) -> jobs.TrialJob:
        spec = self.config.trust
        return self._job(
            jobs.TrialJob,
            [],
            *(METHODS[name].implementation for name in ("ilcm-plus", "pair-shifts")),
            family=family,
            seed=spec.data_seed,
            start=start,
            stop=min(spec.systems, int(start) + SYSTEMS_PER_JOB),
        )

    def contest(self, case: str, entrant: str) -> jobs.ContestJob:
        spec = self.config.environments
        drawn = spec.cases().get(case)
        needs: list[Job] = [] if drawn else [self.generate(case)]
        if not drawn and self.datasets[case][0].rendered:
            needs.append(self.assemble(case))
        methods = {FLOORS: [], WITH_PAIRS: ["ilcm-plus", "pair-shifts"]}.get(entrant, [entrant])
        return self._job(
            jobs.ContestJob,
            needs,
            *(METHODS[name].implementation for name in methods),
            case=case,
            entrant=entrant,
            settings=_dumped(spec.method_specs(entrant)) if entrant in METHODS else [],
            drawn=drawn,
            systems=spec.systems if drawn else 1,
            samples=spec.samples,
            seed=spec.data_seed,
        )

    def fetch(self) -> jobs.FetchJob:
        return self._job(jobs.FetchJob, [], folder=self.config.real.folder)

    def fetch_photographs(self) -> jobs.PhotographsJob:
        return self._job(jobs.PhotographsJob, [])

    def measure(self, task: str) -> jobs.MeasureJob:
        spec = self.config.real
        methods = spec.methods if task in ("sensors", "images") else ()
        return self._job(
            jobs.MeasureJob,
            [self.fetch_photographs() if task == "images" else self.fetch()],
            *(METHODS[name].implementation for name in methods),
            task=task,
            settings={name: _dumped(spec.method_specs(name)) for name in methods},
            enco=self.config.scaling.enco,
            dcdi=self.config.discovery.dcdi,
        )

    def compare(self, dataset: str) -> jobs.CompareJob:
        experiment = self.datasets[dataset][1]
        needs = [*self._observations(dataset, "ilcm"), self.select(dataset, "ilcm")]
        for seed in self.seeds(dataset, "ilcm"):
            needs += [self.fit(dataset, "ilcm", seed), self.score(dataset, "ilcm", seed)]
        return self._job(
            jobs.CompareJob,
            needs,
            dataset=dataset,
            settings=self.config.discovery,
            enco=experiment.enco,
            heuristic=experiment.heuristic,
        )

    def short_jobs_of(self, dataset: str, method: str, seed: int) -> list[Job]:
        """Those of one run that train nothing."""
        entry, short = METHODS[method], list[Job]([self.score(dataset, method, seed)])
        if not (entry.trained or entry.reads_truth):
            short.append(self.fit(dataset, method, seed))
        return [*short, self.discover(dataset, method, seed)] if entry.has_finder else short

    def images(self, dataset: str) -> ImageExperiment:
        return cast(ImageExperiment, self.datasets[dataset][1])

    def seeds(self, dataset: str, method: str) -> list[int]:
        seeds = self.datasets[dataset][1].seeds_of(self.config.seeds)
        if method in DEPARTURE_ABLATIONS:
            return seeds[: self.config.departures.most_seeds]
        return seeds if METHODS[method].trained else seeds[:1]

    def _observations(self, dataset: str, method: str) -> list[Job]:
        """The manifest, and the images or the codes that the method reads in its place."""
        experiment, manifest = self.datasets[dataset][1], self.generate(dataset)
        if not isinstance(experiment, ImageExperiment):
            return [manifest]
        source = self.assemble if experiment.reads_pixels(method) else self.reduce
        return [manifest, source(dataset)]

    def _job(
        self,
        kind: type[J],
        needs: Iterable[Job],
        *plugged_in: str,
        constants: str = "",
        **fields: Any,
    ) -> J:
        """`plugged_in` names, as "module:name", code that the stage imports at run time."""
        needs = list(needs)
        stage = f"wscrl.pipeline.stages.{kind.model_fields['stage'].default}"
        modules = (stage, *(name.partition(":")[0] for name in plugged_in))
        own_code = code_digest(modules, registries=kind.covers_what_is_done) + constants
        job = kind(
            preset=self.config.preset,
            needs={need.record: need.digest() for need in needs},
            code=fingerprint("".join([own_code, *plugged_in, *(need.code for need in needs)])),
            **fields,
        )
        self._made[job.record] = job
        return job
