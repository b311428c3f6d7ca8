"""The memory, time and disk of each job, from its sizes alone. They are never part of a result.

Schedulers get them with a wide margin, and `wscrl plan` scales the times to the machine.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise

from wscrl.config.datasets import FilesSpec, PairCounts
from wscrl.config.evaluation import MOST_EXACT_VARIABLES, EncoSpec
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
from wscrl.io.store.layout import PICTURED_PAIRS
from wscrl.pipeline import jobs
from wscrl.pipeline.plan import Plan
from wscrl.report.outputs import FIGURES

MB = 2**20
FLOAT, INTEGER = 4, 8
# Python with torch, Blender or matplotlib, beside the Snakemake that a cluster job runs in.
BASE_MB, CUDA_MB = 1000, 2000
# Importing torch from a busy shared disk can take minutes.
BASE_MINUTES = 10
MARGIN = 4
DEFAULT_LIMIT = 24 * 60
DECODING_THREADS = 8
# What calling torch's operators takes in one step, whatever their sizes.
SECONDS_PER_STEP = 0.003
# Multiplications a second: of one core, and of a modest GPU, which long runs on pixels need.
CPU_SPEED, GPU_SPEED = 1e10, 2e12
# The same two of the C kernel that takes the steps of these methods on a CPU.
FUSED_SECONDS_PER_STEP, FUSED_SPEED = 4e-5, 1e11
FUSED_METHODS = ("ilcm", "dvae", "beta-vae")
# A backward pass keeps about this many float32 copies of a network's widest layer.
BYTES_PER_ACTIVATION = 4 * 12
FIGURE_BYTES, ROW_BYTES = 400_000, 80


@dataclass(frozen=True)
class Resources:
    """Needs beyond a bare job's.

    Attributes:
        seconds: On one core, without `training`.
        training: Seconds of gradient steps: on a GPU if they read pixels, else on one core.
        disk: Bytes of results.
    """

    megabytes: float = 0
    seconds: float = 0
    training: float = 0
    disk: float = 0
    threads: int = 1

    def __add__(self, other: "Resources") -> "Resources":
        sums = (a + b for a, b in zip(astuple(self)[:-1], astuple(other)[:-1], strict=True))
        return replace(Resources(*sums), threads=max(self.threads, other.threads))

    def mem_mb(self, attempt: int) -> int:
        return 100 * math.ceil((BASE_MB + self.megabytes) * _growth(attempt) / 100)

    def minutes(self, attempt: int, limit: int = DEFAULT_LIMIT) -> int:
        """Training that needs more than the limit goes on from its checkpoint."""
        minutes = BASE_MINUTES + MARGIN * (self.seconds + self.training) / 60
        return min(limit, math.ceil(minutes * _growth(attempt)))


def _growth(attempt: int) -> float:
    # Slow, so that repeated pre-emption does not push a job past its partition's limits.
    return (attempt + 1) / 2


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
    def weights(self) -> float:
        """Roughly, the numbers that a stored model holds."""
        if self.resolution:
            return 1e6
        return self.products / 2 + 2 * self.features**2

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


def fitting(plan: Plan, job: jobs.RunJob) -> Workload:
    dataset, experiment = plan.datasets[job.dataset]
    spec, features, resolution = experiment.method_spec(job.method), dataset.features, None
    if isinstance(experiment, ImageExperiment):
        reduction = experiment.reduce
        on_codes = experiment.source(job.method) == "codes"
        features = reduction.latents if on_codes else reduction.components
        if experiment.reads_pixels(job.method):
            shrunk = isinstance(spec, SlotSpec) and spec.resolution
            resolution = shrunk or experiment.render.resolution
            features = 3 * resolution**2
    return Workload(job.method, spec, features, dataset.latents, resolution, dataset.pairs)


def reducing(plan: Plan, job: jobs.ReduceJob) -> Workload | None:
    """The reducing β-VAE, if there is one."""
    reduction, size = job.reduction, plan.images(job.dataset).render.resolution
    if reduction.method != "vae":
        return None
    features, resolution = (
        (reduction.components, None) if reduction.components else (3 * size**2, size)
    )
    pairs = plan.datasets[job.dataset][0].pairs
    return Workload("beta-vae", reduction.vae, features, reduction.latents, resolution, pairs)


def workload_of(plan: Plan, job: jobs.Job) -> Workload | None:
    """The model that a job trains, if it trains one."""
    if isinstance(job, jobs.ReduceJob):
        return reducing(plan, job)
    return fitting(plan, job) if isinstance(job, jobs.FitJob) and wants_gpu(job) else None


def wants_gpu(job: jobs.Job) -> bool:
    trains = isinstance(job, jobs.FitJob) and METHODS[job.method].trained
    return trains or isinstance(job, jobs.ReduceJob)


def resources_for(plan: Plan, job: jobs.Job) -> Resources:
    match job:
        case jobs.GenerateJob(dataset=FilesSpec(size=size)):
            return _holding(size // FLOAT) + Resources(1000, disk=size)
        case jobs.GenerateJob(dataset=spec):
            # Both halves, observed and true; the noise, the target and its mask.
            row = (2 * spec.features + 3 * spec.variables) * FLOAT + INTEGER + spec.variables
            return _holding(spec.pairs.total * spec.features) + Resources(
                disk=spec.pairs.total * row
            )
        case jobs.RenderJob():
            return _rendering(job)
        case jobs.AssembleJob() | jobs.DepictJob():
            pixels = plan.images(job.dataset).render.resolution ** 2
            pictures = Resources(pixels / 200, pixels / 4000, disk=6 * PICTURED_PAIRS * pixels)
            return replace(_reading(plan, job.dataset, images=2000), threads=1) + pictures
        case jobs.ReduceJob(reduction=reduction):
            work, images = reducing(plan, job), 2 * plan.datasets[job.dataset][0].pairs.total
            values = images * (reduction.components + (reduction.latents if work else 0))
            pixels = plan.images(job.dataset).render.resolution ** 2
            stored = Resources(
                CUDA_MB, disk=FLOAT * (values + 3 * pixels * 400 * bool(reduction.components))
            )
            return (
                _reading(plan, job.dataset, images + _images_seen(work)) + training(work) + stored
            )
        case jobs.FitJob():
            work, has_finder = fitting(plan, job), METHODS[job.method].has_finder
            encoded = work.pairs.test + work.pairs.validation * has_finder
            codes = Resources(
                CUDA_MB * wants_gpu(job), disk=encoded * (2 * work.codes * FLOAT + INTEGER)
            )
            swept = (replace(work, spec=type(work.spec).model_validate(each)) for each in job.sweep)
            codes += Resources(training=sum(training(each).training for each in swept))
            return training(work) + codes + _reading(plan, job.dataset, _images_seen(work), work)
        case jobs.DiscoverJob():
            work = fitting(plan, job)
            encoding = work.pairs.validation * work.products / work.passes / CPU_SPEED
            reading = replace(_reading(plan, job.dataset, work.pairs.validation, work), threads=1)
            return _searches(job, work.variables) + reading + Resources(seconds=encoding)
        case jobs.ControlJob():
            return _searches(job, plan.datasets[job.dataset][0].variables)
        case jobs.CompareJob(settings=settings):
            work = fitting(plan, plan.fit(job.dataset, "ilcm", 0))
            steps = settings.dcdi.rounds * settings.dcdi.steps + 6 * settings.search.steps
            once = _searching(job.enco, work.variables) + Resources(
                seconds=steps * SECONDS_PER_STEP
            )
            return once + once + _reading(plan, job.dataset, work.pairs.validation, work)
        case jobs.TrialJob():  # Most systems train nothing. The margin covers three networks each.
            return Resources(2000, (job.stop - job.start) * 3000 * 5 * SECONDS_PER_STEP)
        case jobs.ContestJob():
            family, n = job.drawn or ("", 10)
            features = {"tunnel": 1000, "buchholz": n * n, "": 1000}.get(family, 2 * n)
            steps = sum(each.get("steps", 0) for each in job.settings) + 3000 * (
                job.entrant == "with-pairs"
            )
            seconds = job.systems * (n * n / 100 + steps * 5 * SECONDS_PER_STEP)
            return Resources(500 + 40 * (n + 1) * job.samples * features / MB, seconds)
        case jobs.MeasureJob():
            searching = (
                _searching(job.enco, 20).seconds
                + job.dcdi.rounds * job.dcdi.steps * SECONDS_PER_STEP
            )
            return (
                Resources(4000, 1000) if job.task == "images" else Resources(500, 100 + searching)
            )
        case jobs.SimulateJob():
            study, graphs = plan.studies[job.study], job.stop - job.start
            # PC's tests and the searches' moves grow much faster than the graph.
            scale, each = study.most_nodes / 20, _holding(study.samples * study.most_nodes)
            seconds = each.seconds + (scale**3 if isinstance(study, DiscoveryStudy) else scale / 20)
            return Resources(each.megabytes, graphs * seconds, disk=graphs * 20 * ROW_BYTES)
        case jobs.ScoreJob():
            work = fitting(plan, job)
            trees = 5e-5 * min(job.dci.fit_samples, work.pairs.test) * work.codes * work.variables
            trees /= 10 if job.dci.binned or work.variables > MOST_EXACT_VARIABLES else 1
            return _holding(work.pairs.test * work.codes) + Resources(seconds=trees)
    figures = {"draw": 1, "present": len(FIGURES) / 2}.get(job.stage, 0)
    return Resources(len(job.needs) / 10, len(job.needs) / 100, disk=figures * FIGURE_BYTES)


def training(work: Workload | None) -> Resources:
    if work is None:
        return Resources()
    data = _holding(work.pairs.total * (work.codes if work.resolution else work.features))
    if not isinstance(spec := work.spec, TrainedSpec):
        return data
    at_once = spec.batch_size // spec.accumulate * work.passes * work.activations
    # The other losses have about twice as many operators as a β-VAE's.
    calls = spec.accumulate * SECONDS_PER_STEP * (1 if type(spec) is VaeSpec else 2)
    products = 3 * spec.batch_size * work.products / (GPU_SPEED if work.resolution else CPU_SPEED)
    megabytes, seconds = at_once * BYTES_PER_ACTIVATION / MB, spec.steps * (calls + products)
    return data + Resources(megabytes, training=seconds, disk=FLOAT * work.weights)


def likely_seconds(plan: Plan, job: jobs.Job) -> float:
    """On one core. Schedulers get the time without the kernel, which a node may fail to build."""
    needs, work = resources_for(plan, job), workload_of(plan, job)
    if not work or work.resolution or not isinstance(work.spec, VaeSpec):
        return needs.seconds + needs.training
    if (METHODS[work.method].variant_of or work.method) not in FUSED_METHODS:
        return needs.seconds + needs.training
    step = FUSED_SECONDS_PER_STEP + 3 * work.spec.batch_size * work.products / FUSED_SPEED
    return needs.seconds + work.spec.steps * step


def _holding(values: int) -> Resources:
    """Both halves of the pairs, with the float64 copies that making or whitening them takes."""
    return Resources(100 * values / MB, 1e-6 * values)


def _rendering(job: jobs.RenderJob) -> Resources:
    pixels, items = job.scene.resolution**2, job.stop - job.start
    if isinstance(job.scene, SpotlightSpec):
        frames, seconds, colours = 16 + 2 * items, 0.05 + 1e-6 * pixels * job.scene.samples, 1
    else:
        frames, seconds, colours = 4 * items, 0.05 + 1e-6 * pixels, 3
    # Four layers of float16, or two compressed frames.
    held, stored = (100, 8 * colours) if job.part == "basis" else (3, 2 if pixels < 2e4 else 0.3)
    return Resources(
        500 + items * pixels * held / MB, frames * seconds, disk=items * pixels * stored
    )


def _reading(plan: Plan, dataset: str, images: int, work: Workload | None = None) -> Resources:
    """Holding a dataset's basis or one of its shards, and making so many images of it."""
    spec, experiment = plan.datasets[dataset]
    if not isinstance(experiment, ImageExperiment) or (work and not work.resolution):
        return Resources()
    render = experiment.render
    pixels = render.resolution**2
    # With the sample that statistics are taken from, and its copies.
    if render.renderer == "composed":
        return Resources(800 + 100 * render.positions * pixels / MB, 5e-8 * pixels * images)
    seconds = pixels * (5e-9 * spec.pairs.total + 2e-8 * images / DECODING_THREADS)
    return Resources(800 + 3 * render.shard_pairs * pixels / MB, seconds, threads=DECODING_THREADS)


def _images_seen(work: Workload | None) -> int:
    if not (work and work.resolution and isinstance(work.spec, TrainedSpec)):
        return 0
    return 2 * work.spec.steps * work.spec.batch_size


def _searches(job: jobs.DiscoverJob | jobs.ControlJob, variables: int) -> Resources:
    return _searching(job.enco, variables) + _searching(job.released_enco, variables)


def _searching(enco: EncoSpec | None, variables: int) -> Resources:
    if not enco:
        return Resources()
    width = max(2 * variables, *enco.hidden)
    # Each distinct set of parents is computed once.
    at_once = min(enco.graphs, 2 ** (variables - 1)) * enco.graph_batch_size * variables * width
    fitted = 3 * enco.model_steps * enco.model_batch_size * variables * width
    products = (enco.graph_steps * at_once + fitted) * width * (len(enco.hidden) - 0.5)
    calls = (enco.model_steps + enco.graph_steps * variables) * SECONDS_PER_STEP / 2
    # Most searches settle long before their limit, which the margin covers.
    epochs = max(enco.epochs, enco.most_epochs // 3 if enco.settling_epochs else 0)
    return Resources(20 * at_once / MB, epochs * (calls + products / CPU_SPEED))


def _weights(widths: Sequence[int]) -> int:
    return sum(inputs * outputs for inputs, outputs in pairwise(widths))
