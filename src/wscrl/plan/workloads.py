"""The sizes behind a job, as far as they are known without loading torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from wscrl.plan.jobs import Plan
from wscrl.specs.dags import UNLABELLED_DAGS, count_dags
from wscrl.specs.datasets import PairCounts, features_of, latents_of
from wscrl.specs.image_experiments import ImageExperiment
from wscrl.specs.jobs import FitJob, ReduceJob
from wscrl.specs.methods import (
    ElcmSpec,
    IlcmSpec,
    MethodSpec,
    PlusSpec,
    SlotSpec,
    VaeSpec,
)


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
