"""From a dataset's spec to its causal model and its splits."""

import pkgutil

import numpy as np

from wscrl.datasets.scm import LatentCausalModel, LatentPairs
from wscrl.specs.datasets import DatasetSpec, generator_of


def build_model(spec: DatasetSpec) -> LatentCausalModel:
    """The SCM and decoder, which do not depend on how many pairs are drawn."""
    return pkgutil.resolve_name(generator_of(spec))(spec, _stream(spec, 0))


def sample_splits(spec: DatasetSpec, model: LatentCausalModel) -> dict[str, LatentPairs]:
    """Each split has its own random stream, so resizing one leaves the others alone."""
    return {
        split: model.sample_pairs(count, _stream(spec, number))
        for number, (split, count) in enumerate(spec.pairs, start=1)
    }


def noise_stream(spec: DatasetSpec, split: str) -> np.random.Generator:
    """For a split's observation noise."""
    return _stream(spec, int.from_bytes(split.encode()))


def _stream(spec: DatasetSpec, number: int) -> np.random.Generator:
    # These are to differ in the broken assumption alone.
    name = spec.kind if spec.kind == "limits" else spec.name
    return np.random.default_rng([number, spec.seed, *name.encode()])
