"""The contract between a method and the trainer."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from wscrl.arrays import Adjacency
from wscrl.config.base import DataKind
from wscrl.config.methods import METHODS, Finder, MethodSpec, TrainedSpec
from wscrl.data.kinds import Data, Observations
from wscrl.errors import InterfaceError, check_shape
from wscrl.nn.mlp import seeded


@dataclass(frozen=True)
class Phase:
    """The steps from `start` up to `stop`; `restarts` renews Adam and its cosine schedule.

    Phases are numbered from 1.
    """

    number: int
    start: int
    stop: int
    restarts: bool


@dataclass(frozen=True)
class Sizes:
    """What a method is built for.

    Attributes:
        features: The length of one observation.
        variables: The number of causal variables to learn.
        resolution: Set if the features are an image's pixels.
        spare: Latents beyond one per variable, which only a reducing VAE has.
    """

    features: int
    variables: int
    resolution: int | None = None
    spare: int = 0


@dataclass(frozen=True)
class EnvironmentSizes(Sizes):
    """For unpaired data.

    Attributes:
        environments: Their number, with the reference, which is number 0.
        targets: For each environment its variables, if the user knows them.
    """

    environments: int = 0
    targets: tuple[tuple[int, ...], ...] | None = None

    @property
    def given(self) -> Adjacency | None:
        """The targets as a mask (environments, variables that have one)."""
        if self.targets is None:
            return None
        count = 1 + max(i for each in self.targets for i in each)
        return np.array([np.isin(np.arange(count), each) for each in self.targets])


@dataclass(frozen=True)
class SeriesSizes(Sizes):
    """For a time series.

    Attributes:
        lags: The earlier rows in each row's context.
        actions: The columns of actions there. A label's is 0 or 1, and a set-point's standardised.
        stale: The features that often repeat an earlier reading, and are best not read.
    """

    lags: int = 1
    actions: int = 0
    stale: tuple[int, ...] = ()

    def split(self, context: Tensor) -> tuple[Tensor, Tensor]:
        """The earlier rows (batch, lags, features), and the actions (batch, actions)."""
        past, action = context.split([self.lags * self.features, self.actions], dim=1)
        return past.unflatten(1, (self.lags, self.features)), action


class Method(nn.Module, ABC):
    """Maps observations to one code per causal variable. It is built as `cls(spec, sizes)`.

    All that it learns must be in parameters or buffers, which are what is saved. A plug-in
    also has a `name`, of letters, digits, - and _.

    Attributes:
        settings: The class of a plug-in's spec.
        finder: A plug-in's graph finder.
        kinds: The kinds of data that a plug-in can fit.
    """

    settings: ClassVar[type[MethodSpec]] = MethodSpec
    finder: ClassVar[Finder | None] = None
    kinds: ClassVar[tuple[DataKind, ...]] = ("pairs",)

    def prepare(self, x: Observations) -> None:
        """Take fixed statistics from the training observations."""

    def begin(self, pairs: Data, generator: torch.Generator) -> None:
        """Learn from the training pairs what needs no gradient steps, before any are taken."""

    def conclude(self, pairs: Data, generator: torch.Generator) -> None:
        """The same, after the last step."""

    @abstractmethod
    def represent(self, x: Tensor) -> Tensor:
        """Causal variables, shape (batch, variables, width)."""

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor | None:
        """0 for no intervention and i + 1 for variable i; None if the method cannot tell."""
        return None

    def observe(self, z: Tensor) -> Tensor | None:
        """The likeliest observations of variables (batch, n); None if there is no decoder."""
        return None

    def learned_graph(self) -> Tensor | None:
        """The method's own graph: (variables, variables), true where the row causes the column.

        That of a series has one such matrix for each lag from 0 up.
        """
        return None


class TrainedMethod(Method):
    """A method that takes gradient steps.

    Attributes:
        phases: The stretches of its training, in order.
        validation_chunk: The most pairs that `validation_loss` gets at once.
        validates_by_likelihood: That loss is a negative log likelihood or a bound on one, so it
            compares whatever the settings.
    """

    settings: ClassVar[type[MethodSpec]] = TrainedSpec
    phases: tuple[Phase, ...]
    validation_chunk = 500
    validates_by_likelihood = False

    def enter_phase(self, phase: Phase, pairs: Data, generator: torch.Generator) -> None:
        """Freeze or restrict parts of the model, given the validation pairs."""

    def regime(self, step: int) -> Hashable:
        """Equal for steps whose losses are the same computation; None if that is unknown."""
        return None

    def owners(self) -> Tensor | None:
        """If several models train side by side, the model of each of the parameters' entries."""
        return None

    @abstractmethod
    def loss(
        self, x: Tensor, x_after: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        """Batch means by name; "total" is minimised. Must not read a tensor on the host."""

    @abstractmethod
    def validation_loss(self, x: Tensor, x_after: Tensor, generator: torch.Generator) -> Tensor:
        """The batch's mean loss, free of schedules and regularisers, to compare seeds by."""


def build_method(name: str, spec: MethodSpec, sizes: Sizes, seed: int) -> Method:
    """A fresh method in evaluation mode, leaving torch's global random state as it was."""
    with seeded(seed):
        return pkgutil.resolve_name(METHODS[name].implementation)(spec, sizes).eval()


@torch.no_grad()
def checked_codes(method: Method, x: Tensor, sizes: Sizes) -> Tensor:
    """`represent`, after checking the shapes of all that it returns, for a plug-in's author."""
    name = type(method).__name__
    z = method.represent(x)
    width = z.shape[2] if getattr(z, "ndim", 0) == 3 else 1
    check_shape(f"{name}.represent", z, (len(x), sizes.variables, width), Tensor)
    if isinstance(sizes, EnvironmentSizes | SeriesSizes):
        pass  # Their targets are found afterwards, from the variables.
    elif (target := method.infer_targets(x, x)) is not None:
        check_shape(f"{name}.infer_targets", target, (len(x),), Tensor)
    elif method.finder in ("paired", "enco"):
        raise InterfaceError(f"The finder {method.finder} needs targets, and {name} infers none.")
    if width == 1 and (decoded := method.observe(z[..., 0])) is not None:
        check_shape(f"{name}.observe", decoded, tuple(x.shape), Tensor)
    return z


def weights_of(method: torch.nn.Module) -> bytes:
    # Copies, because the optimiser makes all parameters views of one tensor.
    return save({name: tensor.cpu().clone() for name, tensor in method.state_dict().items()})
