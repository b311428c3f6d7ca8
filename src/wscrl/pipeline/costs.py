"""The memory, time and disk that work takes, from its sizes alone. No result depends on them.

Schedulers get them with a wide margin, and `wscrl plan` scales the times to the machine.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from wscrl.config.datasets import DatasetSpec, PairCounts
from wscrl.config.evaluation import EncoSpec
from wscrl.config.experiments import Experiment, ImageExperiment
from wscrl.config.methods import (
    METHODS,
    UNLABELLED_DAGS,
    AutoSpec,
    ElcmSpec,
    IlcmSpec,
    MethodSpec,
    PlusSpec,
    SlotSpec,
    TrainedSpec,
    VaeSpec,
    count_dags,
)
from wscrl.config.sortability import DiscoveryStudy, Study
from wscrl.config.tasks import REAL_TASKS, AwkwardTask, DerivedTask, DrawnTask, SeriesTask, TaskSpec
from wscrl.io.store.layout import PICTURED_PAIRS

MB = 2**20
FLOAT = 4
INTEGER = 8
# Python with torch, Blender or matplotlib, beside the Snakemake that a cluster job runs in.
BASE_MB = 1000
# What CUDA's libraries add to that.
CUDA_MB = 2000
# Importing torch from a busy shared disk can take minutes.
BASE_MINUTES = 10
MARGIN = 4
DEFAULT_LIMIT = 24 * 60
DECODING_THREADS = 8
# What calling torch's operators takes in one step, whatever their sizes.
SECONDS_PER_STEP = 0.003
# Multiplications a second: of one core, and of a modest GPU, which long runs on pixels need.
CPU_SPEED = 1e10
GPU_SPEED = 2e12
# The same two of the C kernel that takes the steps of these methods on a CPU.
FUSED_SECONDS_PER_STEP = 4e-5
FUSED_SPEED = 1e11
FUSED_METHODS = ("ilcm", "dvae", "beta-vae")
# A backward pass keeps about this many float32 copies of a network's widest layer.
BYTES_PER_ACTIVATION = 4 * 12
FIGURE_BYTES = 400_000
ROW_BYTES = 80
TASK_RUN_BYTES = 500_000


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
    gpu: bool = False

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(
            self.megabytes + other.megabytes,
            self.seconds + other.seconds,
            self.training + other.training,
            self.disk + other.disk,
            max(self.threads, other.threads),
            self.gpu or other.gpu,
        )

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
    def size(self) -> int:
        """The bytes of all pairs."""
        return 2 * self.pairs.total * self.features * FLOAT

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

    @property
    def kernel_seconds(self) -> float | None:
        """Of all steps in the C kernel, if that takes them."""
        is_fused = (METHODS[self.method].variant_of or self.method) in FUSED_METHODS
        if self.resolution or not (is_fused and isinstance(self.spec, VaeSpec)):
            return None
        products = 3 * self.spec.batch_size * self.products
        return self.spec.steps * (FUSED_SECONDS_PER_STEP + products / FUSED_SPEED)


def fitting(dataset: DatasetSpec, experiment: Experiment, method: str) -> Workload:
    spec = experiment.method_spec(method)
    features = dataset.features
    resolution = None
    if isinstance(experiment, ImageExperiment):
        reduction = experiment.reduce
        on_codes = experiment.source(method) == "codes"
        features = reduction.latents if on_codes else reduction.components
        if experiment.reads_pixels(method):
            shrunk = isinstance(spec, SlotSpec) and spec.resolution
            resolution = shrunk or experiment.render.resolution
            features = 3 * resolution**2
    return Workload(method, spec, features, dataset.latents, resolution, dataset.pairs)


# Nothing is known of a plug-in's own program. A job that needs more gets it on its next attempt.
COMMAND = Resources(megabytes=2000, seconds=120)


def training(work: Workload | None) -> Resources:
    if work is None:
        return Resources()
    data = holding(work.pairs.total * (work.codes if work.resolution else work.features))
    if not isinstance(spec := work.spec, TrainedSpec):
        return data
    at_once = spec.batch_size // spec.accumulate * work.passes * work.activations
    # The other losses have about twice as many operators as a β-VAE's.
    calls = spec.accumulate * SECONDS_PER_STEP * (1 if type(spec) is VaeSpec else 2)
    products = 3 * spec.batch_size * work.products / (GPU_SPEED if work.resolution else CPU_SPEED)
    megabytes = at_once * BYTES_PER_ACTIVATION / MB
    seconds = spec.steps * (calls + products)
    return data + Resources(megabytes, training=seconds, disk=FLOAT * work.weights)


def holding(values: int) -> Resources:
    """Both halves of the pairs, with the float64 copies that making or whitening them takes."""
    return Resources(100 * values / MB, 1e-6 * values)


def task_size(task: TaskSpec) -> int:
    """Roughly, the bytes of its observations."""
    match task:
        case AwkwardTask():  # A family's mean, since a system's own sizes are drawn with it.
            return MB * {"small-objects": 55, "large": 25, "dense": 10}.get(task.family, 1)
        case DrawnTask(variables=n):
            rows = {"tunnel": 32 * 32 * 3, "buchholz": max(20, n * n) * FLOAT}
            return (n + 1) * task.samples * rows.get(task.family, max(20, 2 * n) * 2 * FLOAT)
        case SeriesTask(variables=n):
            return task.rows * (32 * 32 * 3 if task.family == "voronoi" else 3 * n * 2 * FLOAT)
        case DerivedTask():  # It holds about three environments' worth of images at most.
            return 3 * task.samples * (64 * 64 * 3 if task.source.startswith("causal") else 100)
    return MB * REAL_TASKS[task.task].megabytes


def holding_task(size: int) -> Resources:
    """So many bytes of observations, with their copies and the sample for principal components."""
    return Resources(1500 + 5 * size / MB, seconds=5e-8 * size)


def fitting_as_user(size: int, specs: Iterable[MethodSpec]) -> Resources:
    """`auto` mostly trains nothing. It is allowed one network, and the margin covers three."""
    steps = sum(
        PlusSpec().steps if isinstance(spec, AutoSpec) else getattr(spec, "steps", 0)
        for spec in specs
    )
    return holding_task(size) + Resources(seconds=steps * 5 * SECONDS_PER_STEP, disk=TASK_RUN_BYTES)


def reading(experiment: Experiment, images: int, work: Workload | None = None) -> Resources:
    """Holding a dataset's basis or one of its shards, and making so many images of it."""
    if not isinstance(experiment, ImageExperiment) or (work and not work.resolution):
        return Resources()
    render = experiment.render
    pixels = render.resolution**2
    # With the sample that statistics are taken from, and its copies.
    if render.renderer == "composed":
        return Resources(800 + 100 * render.positions * pixels / MB, 5e-8 * pixels * images)
    seconds = pixels * (5e-9 * experiment.pairs.total + 2e-8 * images / DECODING_THREADS)
    return Resources(800 + 3 * render.shard_pairs * pixels / MB, seconds, threads=DECODING_THREADS)


def picturing(experiment: ImageExperiment) -> Resources:
    """Making the few pictures that figures show."""
    pixels = experiment.render.resolution**2
    pictures = Resources(pixels / 200, pixels / 4000, disk=6 * PICTURED_PAIRS * pixels)
    return replace(reading(experiment, images=2000), threads=1) + pictures


def images_seen(work: Workload | None) -> int:
    if not (work and work.resolution and isinstance(work.spec, TrainedSpec)):
        return 0
    return 2 * work.spec.steps * work.spec.batch_size


def simulating(study: Study, graphs: int) -> Resources:
    data = holding(study.samples * study.most_nodes)
    scale = study.most_nodes / 20
    # PC's tests and the searches' moves grow much faster than the graph.
    seconds = data.seconds + (scale**3 if isinstance(study, DiscoveryStudy) else scale / 20)
    return Resources(data.megabytes, graphs * seconds, disk=graphs * 20 * ROW_BYTES)


def searching(variables: int, *searches: EncoSpec | None) -> Resources:
    return sum((_search(enco, variables) for enco in searches if enco), Resources())


def _search(enco: EncoSpec, variables: int) -> Resources:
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
