"""The plan: for any wildcard values, the job that Snakemake should run."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from wscrl.checkout import SOURCE_ROOT
from wscrl.plan.code import code_digest, file_digest
from wscrl.plan.config import load_config
from wscrl.plan.extras import lacking
from wscrl.plan.gathering import GRAPHS_PER_JOB, gathered
from wscrl.plan.own_files import contents_of
from wscrl.plan.rendering import scene_of, shard_at, shards
from wscrl.specs import jobs
from wscrl.specs.datasets import FilesSpec, generator_of
from wscrl.specs.experiments import Causal3DIdent, ImageExperiment
from wscrl.specs.jobs import Job, fingerprint
from wscrl.specs.methods import METHODS
from wscrl.specs.outputs import (
    ABLATION,
    ELCM_MODELS,
    FIGURES,
    PARTS,
    PLUS,
    TABLES,
    TARGET_OF,
    Output,
)
from wscrl.specs.scenes import SCENES
from wscrl.storage.records import is_done

J = TypeVar("J", bound=Job)
CACHED = (
    "generate",
    "render",
    "assemble",
    "reduce",
    "fit",
    "discover",
    "score",
    "select",
    "collect",
)
PUBLISHED = SOURCE_ROOT / "wscrl/report/published.csv"


class Plan:
    """Builds each job from only its own settings and the digests of the jobs it needs.

    `targets` gives the names that were asked for, which Snakemake knows only after parsing.
    """

    def __init__(
        self,
        presets: Path,
        overrides: Mapping[str, Any],
        targets: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self.targets = targets
        self.config = load_config(presets, overrides)
        self.unmodified = load_config(presets, {"preset": self.config.preset})
        self.paper = load_config(presets, {"preset": "paper"})
        self.root = jobs.results_root(self.config.preset)
        self.experiments = self.config.experiments()
        self.studies = self.config.sortability.studies()
        self.collections = list({**self.experiments, **TARGET_OF})
        self.scored = [*self.experiments, ELCM_MODELS, ABLATION, PLUS]
        self.datasets = {
            dataset.name: (dataset, experiment.applied_to(dataset))
            for experiment in self.experiments.values()
            for dataset in experiment.datasets()
        }
        # Why each experiment that cannot run is left out.
        self.absent = dict(lacking())
        if not self.config.own.datasets():
            self.absent["own"] = "There is no dataset. Add one under own.data or plugins."
        self._made: dict[str, Job] = {}
        # Every job asks for those upstream, and Snakemake asks for each several times.
        for stage in CACHED:
            setattr(self, stage, cache(getattr(self, stage)))

    def generate(self, dataset: str) -> jobs.GenerateJob:
        spec, _ = self.datasets[dataset]
        if isinstance(spec, FilesSpec):
            contents, size = contents_of(spec.files)
            spec = spec.model_copy(update={"contents": contents, "size": size})
        return self._job(jobs.GenerateJob, [], generator_of(spec), dataset=spec)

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
        _, experiment = self.datasets[dataset]
        return self._job(
            jobs.FitJob,
            self._observations(dataset, method),
            METHODS[method].implementation,
            dataset=dataset,
            method=method,
            seed=seed,
            settings=experiment.method_spec(method).model_dump(mode="json"),
        )

    def discover(self, dataset: str, method: str, seed: int | str) -> jobs.DiscoverJob:
        _, experiment = self.datasets[dataset]
        finders = METHODS[method].finders
        return self._job(
            jobs.DiscoverJob,
            [*self._observations(dataset, method), self.fit(dataset, method, seed)],
            dataset=dataset,
            method=method,
            seed=seed,
            finders={name: finder for name, finder in finders.items() if finder},
            enco=experiment.enco if "enco" in finders.values() else None,
            heuristic=experiment.heuristic if "heuristic" in finders.values() else None,
        )

    def score(self, dataset: str, method: str, seed: int | str) -> jobs.ScoreJob:
        _, experiment = self.datasets[dataset]
        needs = [self.generate(dataset), self.fit(dataset, method, seed)]
        if any(METHODS[method].finders.values()):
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

    def collect(self, experiment: str) -> jobs.CollectJob:
        needs, fields = gathered(self, experiment)
        return self._job(jobs.CollectJob, needs, experiment=experiment, **fields)

    def draw(self, name: str) -> jobs.FigureJob:
        return self._output(jobs.FigureJob, name, FIGURES[name])

    def tabulate(self, name: str) -> jobs.TableJob:
        return self._output(jobs.TableJob, name, TABLES[name])

    def summarise(self) -> jobs.SummariseJob:
        needs = self._covered(self.scored)
        return self._job(jobs.SummariseJob, needs, published=file_digest(PUBLISHED))

    def present(self) -> jobs.PageJob:
        needs = [*self._covered(self.collections), *self._outputs(lambda n: not self.obstacle(n))]
        files = [PUBLISHED, *sorted(PUBLISHED.with_name("templates").iterdir())]
        return self._job(
            jobs.PageJob, needs, templates=fingerprint(repr([*map(file_digest, files)]))
        )

    def snapshot(self) -> jobs.SnapshotJob:
        """What is asked for or up to date, and the outputs that need nothing else."""
        needs = [job for job in self._covered(self.collections) if job.experiment != "own"]
        ready, outputs = {"own", *(job.experiment for job in needs)}, FIGURES | TABLES
        whole = self._outputs(lambda name: set(outputs[name].experiments) <= ready)
        return self._job(jobs.SnapshotJob, [*needs, *whole])

    def inputs(self, job: Job) -> list[str]:
        """The files that Snakemake must provide.

        Experiments that were not asked for stay out, so that forcing or cleaning one
        experiment never reaches another.
        """
        others = {jobs.experiment_path(name) for name in set(self.collections) - self._asked()}
        return [f"{self.root}/{name}" for name in job.needs if name not in others]

    def images(self, dataset: str) -> ImageExperiment:
        return cast(ImageExperiment, self.datasets[dataset][1])

    def all_jobs(self) -> list[Job]:
        """Every job that the targets need, each after those that it needs."""
        targets = set(self.targets()) or {"all"}

        def is_wanted(name: str, experiments: Iterable[str]) -> bool:
            return bool(
                targets & {"all", name, *(TARGET_OF.get(each, each) for each in experiments)}
            )

        last: list[Job] = [self.summarise()] if is_wanted("scorecard", self.scored) else []
        outputs = FIGURES | TABLES
        last += self._outputs(
            lambda n: is_wanted(n, outputs[n].experiments) and not self.obstacle(n)
        )
        last += [self.present()] if is_wanted("report", ()) else []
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
        outputs = FIGURES | TABLES
        if target == "snapshot" and self.config.preset != "laptop":
            return "It takes the laptop preset. Add --config preset=laptop."
        parts = outputs[target].experiments if target in outputs else PARTS.get(target, (target,))
        return self.absent[parts[0]] if set(parts) <= self.absent.keys() else None

    def _outputs(self, wanted: Callable[[str], bool]) -> list[Job]:
        return [
            *map(self.draw, filter(wanted, FIGURES)),
            *map(self.tabulate, filter(wanted, TABLES)),
        ]

    def _asked(self) -> set[str]:
        """The experiments that the targets stand for."""
        outputs = FIGURES | TABLES
        asked: set[str] = set()
        for target in set(self.targets()) - {"snapshot"}:
            if target in self.experiments or target in PARTS:
                asked.update(PARTS.get(target, [target]))
            else:
                asked.update(outputs[target].experiments if target in outputs else self.collections)
        return asked or set(self.collections)

    def _covered(self, experiments: Iterable[str]) -> list[jobs.CollectJob]:
        """Those asked for or up to date, so that `snakemake toy` starts no other."""
        asked = self._asked()
        collected = (self.collect(name) for name in experiments if name not in self.absent)
        return [
            job for job in collected if job.experiment in asked or is_done(Path(self.root), job)
        ]

    def _observations(self, dataset: str, method: str) -> list[Job]:
        """The manifest, and the images or the codes that the method reads in its place."""
        experiment, manifest = self.datasets[dataset][1], self.generate(dataset)
        if not isinstance(experiment, ImageExperiment):
            return [manifest]
        source = self.assemble if experiment.reads_pixels(method) else self.reduce
        return [manifest, source(dataset)]

    def seeds(self, dataset: str, method: str) -> list[int]:
        seeds = self.datasets[dataset][1].seeds_of(self.config.seeds)
        return seeds if METHODS[method].trained else seeds[:1]

    def _output(self, kind: type[J], name: str, output: Output) -> J:
        return self._job(kind, self._covered(output.experiments), output.function, name=name)

    def _job(self, kind: type[J], needs: Iterable[Job], *plugged_in: str, **fields: Any) -> J:
        """`plugged_in` names, as "module:name", code that the stage imports at run time."""
        needs = list(needs)
        stage = f"wscrl.stages.{kind.model_fields['stage'].default}"
        own_code = code_digest((stage, *(name.partition(":")[0] for name in plugged_in)))
        job = kind(
            preset=self.config.preset,
            needs={need.record: need.digest() for need in needs},
            code=fingerprint("".join([own_code, *plugged_in, *(need.code for need in needs)])),
            **fields,
        )
        self._made[job.record] = job
        return job
