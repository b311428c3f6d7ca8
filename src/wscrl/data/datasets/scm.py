"""Structural causal models, and pairs from before and after an intervention."""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.datasets import DatasetSpec
from wscrl.errors import check_shape


@dataclass(frozen=True)
class LatentPairs:
    """Causal variables (pairs, n) before and after an intervention.

    Attributes:
        target: 0 for no intervention, and i + 1 for variable i.
        noise: That of z, if it is kept.
        second_target: Likewise, where a pair can have two.
    """

    z: Floats
    z_after: Floats
    target: Integers
    noise: Floats | None = None
    second_target: Integers | None = None

    def target_mask(self, variables: int) -> NDArray[np.bool_]:
        """Whether each variable is intervened on, shape (pairs, variables)."""
        targets = [self.target] + ([] if self.second_target is None else [self.second_target])
        return (np.stack(targets)[..., None] == np.arange(1, variables + 1)).any(axis=0)


class LatentCausalModel(ABC):
    """An SCM with standard Gaussian noise, and its map to observations."""

    adjacency: Adjacency
    """True where the row causes the column."""
    observation_noise: float = 0
    """The deviation of the Gaussian noise that a dataset adds to `observe`'s values."""

    @property
    def variable_names(self) -> list[str]:
        """Numbered from 1, as in the paper."""
        return [f"z{i + 1}" for i in range(len(self.adjacency))]

    @abstractmethod
    def mechanism(self, variable: int, noise: Floats, z: Floats) -> Floats:
        """One variable (samples,) from its noise (samples,) and its parents' columns of z."""

    @abstractmethod
    def observe(self, z: Floats) -> Floats:
        """Observations (samples, features) of causal variables (samples, n).

        For images, these are the controls of the scene.
        """

    def facts(self) -> dict[str, object]:
        """For the manifest: `latents` to learn and each column's `variable_of`, if not one each."""
        return {}

    def new_values(self, count: int, rng: np.random.Generator) -> Floats:
        """What interventions set their targets to."""
        return rng.standard_normal(count)

    def sample_pairs(self, count: int, rng: np.random.Generator) -> LatentPairs:
        """Perfect interventions, uniform over "none" and each variable (Eq. 8)."""
        n = len(self.adjacency)
        noise = rng.standard_normal((count, n))
        target = rng.integers(n + 1, size=count)
        new_value = self.new_values(count, rng)
        z, z_after = np.zeros((2, count, n))
        for i in nx.topological_sort(nx.DiGraph(self.adjacency)):
            values = self.mechanism(i, noise[:, i], z)
            check_shape(f"{type(self).__name__}.mechanism", values, (count,), np.ndarray)
            z[:, i] = values
            untouched = self.mechanism(i, noise[:, i], z_after)
            z_after[:, i] = np.where(target == i + 1, new_value, untouched)
        return LatentPairs(z, z_after, target, noise)


def build_model(spec: DatasetSpec) -> LatentCausalModel:
    """The SCM and decoder, which do not depend on how many pairs are drawn."""
    return pkgutil.resolve_name(spec.implementation)(spec, _stream(spec, 0))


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
