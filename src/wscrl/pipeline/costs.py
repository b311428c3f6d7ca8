"""What each job asks a scheduler for. Deliberately generous, and never part of a result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from wscrl.config.datasets import FilesSpec, PairCounts, features_of, latents_of
from wscrl.config.evaluation import EncoSpec
from wscrl.config.experiments import ImageExperiment
from wscrl.config.methods import (
    METHODS,
    UNLABELLED_DAGS,
    ElcmSpec,
    IlcmSpec,
    MethodSpec,
    PlusSpec,
    SlotSpec,
    TrainedSpec,
    VaeSpec,
    count_dags,
)
from wscrl.config.scenes import SpotlightSpec
from wscrl.config.sortability import DiscoveryStudy
from wscrl.pipeline import jobs
from wscrl.pipeline.jobs import FitJob, ReduceJob
from wscrl.pipeline.plan import Plan


@dataclass(frozen=True)
class Workload:
    """One model on one dataset.

    Attributes:
        resolution: Set if the features are an image's pixels.
    """

    method: str
    spec: MethodSpec
    features: int
    variables: int
    resolution: int | None
    pairs: PairCounts

    @property
    def codes(self) -> int:
        """The numbers in one observation's representation."""
        if isinstance(self.spec, SlotSpec):
            return self.variables * self.spec.slot_size
        return self.features if self.method == "raw" else self.variables

    @property
    def passes(self) -> int:
        """Runs of the encoder or the decoder for one pair, in the costliest phase."""
        if isinstance(self.spec, ElcmSpec) and self.spec.search == "exhaustive":
            # Each DAG has an autoencoder of its own, or mechanisms that cost about one pass.
            solved = self.spec.solved_encoder
            dags = count_dags(self.variables) if solved else UNLABELLED_DAGS[self.variables]
            return 4 + (0 if self.resolution else dags) if solved else 4 * dags
        if not isinstance(self.spec, IlcmSpec):
            return 4
        likeliest = self.spec.likeliest_targets
        targets = self.variables + 1
        return 4 + 2 * (targets if likeliest == "all" else min(targets, likeliest))

    @property
    def activations(self) -> int:
        """The width of the widest layer of one pass."""
        if isinstance(self.spec, SlotSpec):
            return self.spec.width * self.spec.resolution**2 // 4
        if isinstance(self.spec, PlusSpec):
            return self.features * self.variables
        if not isinstance(self.spec, VaeSpec):
            return self.features
        if self.resolution:
            return self.spec.channels[0] * (self.resolution // self.spec.stem_stride) ** 2
        return max(self.features, *self.spec.hidden)

    @property
    def products(self) -> float:
        """Roughly, the multiplications of one pair's forward pass."""
        spec = self.spec
        if isinstance(spec, SlotSpec):
            return self.passes * 15 * spec.width * self.activations
        if isinstance(spec, PlusSpec):
            return spec.width * self.features * (self.variables + 5 * spec.blocks)
        if not isinstance(spec, VaeSpec):
            return 0
        if self.resolution:
            # Two 3 × 3 convolutions at full size, and half as much again in the smaller blocks.
            return self.passes * 27 * spec.channels[0] * self.activations
        solutions = spec.solution_hidden if isinstance(spec, IlcmSpec) else ()
        network = _weights([self.features, *spec.hidden, 2 * self.variables])
        return self.passes * network + self.variables * _weights([self.variables, *solutions])


def fitting(plan: Plan, job: FitJob) -> Workload:
    dataset, experiment = plan.datasets[job.dataset]
    spec, features, resolution = experiment.method_spec(job.method), features_of(dataset), None
    if isinstance(experiment, ImageExperiment):
        reduction = experiment.reduce
        on_codes = experiment.source(job.method) == "codes"
        features = reduction.latents if on_codes else reduction.components
        if experiment.reads_pixels(job.method):
            shrunk = isinstance(spec, SlotSpec) and spec.resolution
            resolution = shrunk or experiment.render.resolution
            features = 3 * resolution**2
    return Workload(job.method, spec, features, latents_of(dataset), resolution, dataset.pairs)


def reducing(plan: Plan, job: ReduceJob) -> Workload | None:
    """The reducing β-VAE, if there is one."""
    reduction, size = job.reduction, plan.images(job.dataset).render.resolution
    if reduction.method != "vae":
        return None
    features, resolution = (
        (reduction.components, None) if reduction.components else (3 * size**2, size)
    )
    pairs = plan.datasets[job.dataset][0].pairs
    return Workload("beta-vae", reduction.vae, features, reduction.latents, resolution, pairs)


def _weights(widths: Sequence[int]) -> int:
    return sum(inputs * outputs for inputs, outputs in pairwise(widths))


MB = 2**20
# Python with torch, Blender or matplotlib, beside the Snakemake that a cluster job runs in.
BASE_MB = 1000
CUDA_MB = 2000
# Importing torch from a busy shared disk can take minutes.
BASE_MINUTES = 10
MARGIN = 3
DEFAULT_LIMIT = 24 * 60
DECODING_THREADS = 8
SECONDS_PER_STEP = 0.01
# Multiplications a second: of one core, and of a modest GPU, which long runs on pixels need.
CPU_SPEED, GPU_SPEED = 1e10, 2e12
# A backward pass keeps about this many float32 copies of a network's widest layer.
BYTES_PER_ACTIVATION = 4 * 12


@dataclass(frozen=True)
class Demand:
    """Needs beyond a bare job's."""

    megabytes: float = 0
    seconds: float = 0
    threads: int = 1

    def __add__(self, other: "Demand") -> "Demand":
        threads = max(self.threads, other.threads)
        return Demand(self.megabytes + other.megabytes, self.seconds + other.seconds, threads)

    def mem_mb(self, attempt: int) -> int:
        return 100 * math.ceil((BASE_MB + self.megabytes) * _growth(attempt) / 100)

    def minutes(self, attempt: int, limit: int = DEFAULT_LIMIT) -> int:
        """Training that needs more than the limit goes on from its checkpoint."""
        return min(limit, math.ceil((BASE_MINUTES + MARGIN * self.seconds / 60) * _growth(attempt)))


def _growth(attempt: int) -> float:
    # Slow, so that repeated pre-emption does not push a job past its partition's limits.
    return (attempt + 1) / 2


def wants_gpu(job: jobs.Job) -> bool:
    trains = isinstance(job, jobs.FitJob) and METHODS[job.method].trained
    return trains or isinstance(job, jobs.ReduceJob)


def demand(plan: Plan, job: jobs.Job) -> Demand:
    match job:
        case jobs.GenerateJob(dataset=FilesSpec(size=size)):
            return _holding(size // 4) + Demand(1000)
        case jobs.GenerateJob(dataset=dataset):
            return _holding(dataset.pairs.total * features_of(dataset))
        case jobs.RenderJob():
            return _rendering(job)
        case jobs.AssembleJob() | jobs.DepictJob():
            images = _reading(plan, job.dataset, images=2000)
            size = plan.images(job.dataset).render.resolution
            return Demand(images.megabytes + size**2 / 200, images.seconds + size**2 / 1000)
        case jobs.ReduceJob():
            work = reducing(plan, job)
            read = 2 * plan.datasets[job.dataset][0].pairs.total + _images_trained_on(work)
            return _reading(plan, job.dataset, read) + _training(work) + Demand(CUDA_MB)
        case jobs.FitJob():
            work = fitting(plan, job)
            needs = _training(work) + Demand(CUDA_MB if wants_gpu(job) else 0)
            return needs + _reading(plan, job.dataset, _images_trained_on(work), work)
        case jobs.DiscoverJob():
            work = fitting(plan, plan.fit(job.dataset, job.method, job.seed))
            encoding = work.pairs.validation * work.products / work.passes / CPU_SPEED
            images = _reading(plan, job.dataset, work.pairs.validation, work)
            return _searching(job.enco, work.variables) + Demand(
                images.megabytes, images.seconds + encoding
            )
        case jobs.CompareJob(settings=settings):
            work = fitting(plan, plan.fit(job.dataset, "ilcm", 0))
            steps = settings.dcdi.rounds * settings.dcdi.steps + 6 * settings.search.steps
            once = _searching(job.enco, work.variables) + Demand(seconds=steps * SECONDS_PER_STEP)
            return once + once + _reading(plan, job.dataset, work.pairs.validation, work)
        case jobs.SimulateJob():
            study = plan.studies[job.study]
            # PC's tests and the searches' moves grow much faster than the graph.
            power = 3 if isinstance(study, DiscoveryStudy) else 1
            each = _holding(study.samples * study.most_nodes)
            seconds = each.seconds + (study.most_nodes / 20) ** power * (2 if power > 1 else 0.05)
            return Demand(each.megabytes, (job.stop - job.start) * seconds)
        case jobs.ScoreJob():
            work = fitting(plan, plan.fit(job.dataset, job.method, job.seed))
            trees = 2e-4 * min(job.dci.fit_samples, work.pairs.test) * work.codes * work.variables
            return _holding(work.pairs.test * work.codes) + Demand(seconds=trees)
    return Demand(megabytes=len(job.needs) / 10, seconds=len(job.needs) / 10)


def _holding(values: int) -> Demand:
    """Both halves of the pairs, with the float64 copies that making or whitening them takes."""
    return Demand(100 * values / MB, 1e-6 * values)


def _rendering(job: jobs.RenderJob) -> Demand:
    pixels, items = job.scene.resolution**2, job.stop - job.start
    if isinstance(job.scene, SpotlightSpec):
        frames, seconds = 16 + 2 * items, 0.1 + 2e-6 * pixels * job.scene.samples
    else:
        frames, seconds = 4 * items, 0.05 + 1e-6 * pixels
    stored = items * pixels * (100 if job.part == "basis" else 3)
    return Demand(500 + stored / MB, frames * seconds)


def _reading(plan: Plan, dataset: str, images: int, work: Workload | None = None) -> Demand:
    """Holding a dataset's basis or one of its shards, and making so many images of it."""
    spec, experiment = plan.datasets[dataset]
    if not isinstance(experiment, ImageExperiment) or (work and not work.resolution):
        return Demand()
    render = experiment.render
    pixels = render.resolution**2
    # With the sample that statistics are taken from, and its copies.
    if render.renderer == "composed":
        return Demand(800 + 100 * render.positions * pixels / MB, 5e-8 * pixels * images)
    checking = 5e-9 * pixels * spec.pairs.total
    decoding = 2e-8 * pixels * images / DECODING_THREADS
    return Demand(800 + 3 * render.shard_pairs * pixels / MB, checking + decoding, DECODING_THREADS)


def _images_trained_on(work: Workload | None) -> int:
    if not (work and work.resolution and isinstance(work.spec, TrainedSpec)):
        return 0
    return 2 * work.spec.steps * work.spec.batch_size


def _training(work: Workload | None) -> Demand:
    if work is None:
        return Demand()
    data = _holding(work.pairs.total * (work.codes if work.resolution else work.features))
    if not isinstance(spec := work.spec, TrainedSpec):
        return data
    at_once = spec.batch_size // spec.accumulate * work.passes * work.activations
    speed = GPU_SPEED if work.resolution else CPU_SPEED
    step = spec.accumulate * SECONDS_PER_STEP + 3 * spec.batch_size * work.products / speed
    return data + Demand(at_once * BYTES_PER_ACTIVATION / MB, spec.steps * step)


def _searching(enco: EncoSpec | None, variables: int) -> Demand:
    if not enco:
        return Demand()
    width = max(2 * variables, *enco.hidden)
    at_once = enco.graphs * enco.graph_batch_size * variables * width
    fitted = 3 * enco.model_steps * enco.model_batch_size * variables * width
    products = (enco.graph_steps * at_once + fitted) * width * len(enco.hidden)
    overhead = (enco.model_steps + enco.graph_steps) * SECONDS_PER_STEP / 5
    return Demand(20 * at_once / MB, enco.epochs * (overhead + products / CPU_SPEED))
