"""The contract between a kind of data and the loop that fits it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from wscrl.arrays import Floats
from wscrl.config.base import DataKind
from wscrl.config.methods import AUTO, MethodSpec
from wscrl.data.features import Features
from wscrl.data.kinds import Data
from wscrl.data.objects import Objects
from wscrl.estimator.checks import Check, warn
from wscrl.estimator.diagnostics import Confidence, Diagnostics
from wscrl.estimator.dynamics import Dynamics
from wscrl.estimator.restarts import Candidate, run_restarts
from wscrl.estimator.scm import LatentScm
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.pair_files import UserPairs
from wscrl.io.series_files import UserSeries
from wscrl.io.targets_file import Targets
from wscrl.methods.base import Sizes
from wscrl.training.sweeps import check_comparable

UserData = UserPairs | UserEnvironments | UserSeries
D = TypeVar("D", bound=UserData)
C = TypeVar("C", bound=Candidate)

MOST_OBSERVATIONS = 600_000  # More add time and memory, and no accuracy.
SCM_ROWS = 50_000  # That the mechanisms are fitted to.
# Times the usual share of variance that may stay unexplained, since curves of a few variables
# decode images' principal components only roughly.
IMAGE_LEEWAY = 5.0


@dataclass(frozen=True)
class Options:
    """What the user asked for.

    Attributes:
        latents: By default it is estimated.
        specs: The method's settings, in place of the defaults. Held-out data choose among several.
        targets: Of each environment or pair, if they are known.
        scratch: A folder from which a later fit with the same arguments goes on.
        workers: As joblib counts them.
        lags: Of a series, the most rows that an effect may take.
    """

    method: str = AUTO
    latents: int | None = None
    restarts: int | None = None
    seed: int = 0
    specs: Sequence[MethodSpec] = ()
    targets: Targets | None = None
    scratch: Path | None = None
    workers: int = -1
    lags: int | None = None


@dataclass(frozen=True)
class Proposal(Generic[C]):
    """A way to fit a candidate, and how to judge the outcome.

    Attributes:
        suffices: Whether the best candidate so far, after this one, needs no costlier rival.
        beats: Whether this candidate replaces the best one before it.
        is_dead_end: Whether it shows, beside that one, that costlier ones would not help.
    """

    title: str
    fit: Callable[[], C]
    suffices: Callable[[C], bool] = lambda best: False
    beats: Callable[[C, C], bool] = lambda candidate, best: True
    is_dead_end: Callable[[C, C], bool] = lambda candidate, best: False


@dataclass(frozen=True)
class Result:
    """What the data show of the chosen candidate, as in `Fitted`. `names` rename its variables."""

    checks: list[Check]
    confidence: Confidence
    diagnostics: Diagnostics
    scm: LatentScm
    stability: Floats
    loadings: Floats
    names: dict[str, str] = field(default_factory=dict)
    dynamics: Dynamics | None = None


class Kind(ABC, Generic[D, C]):
    """One fit of one dataset. A subclass's constructor prepares the features and splits them.

    Attributes:
        splits: For training, and held out.
        data_checks: Those that failed before a candidate was chosen.
    """

    name: ClassVar[DataKind]
    features: Features | Objects
    splits: tuple[Data, Data]

    def __init__(self, data: D, options: Options) -> None:
        self.data = data
        self.options = options
        self.data_checks: list[Check] = []
        self.report([*map(Check.of_text, data.warnings)])

    @abstractmethod
    def propose(self) -> list[Proposal[C]]:
        """Count the variables, and list the ways to fit them from the cheapest."""

    @abstractmethod
    def check(self, best: C) -> Result:
        """Find its graph, and test it on the held-out data."""

    def report(self, failed: list[Check]) -> None:
        """Tell what the data show at once, since the user may not want to wait for such a fit."""
        self.data_checks += failed
        warn(failed)

    def train(self, method: str, specs: Sequence[MethodSpec], sizes: Sizes) -> list[Candidate]:
        """One restart for each spec, in their order."""
        options = self.options
        runs = run_restarts(
            method, specs, sizes, self.splits, options.seed, options.scratch, options.workers
        )
        if len(options.specs) > 1:
            check_comparable(method, specs, sizes, runs[0].model, self.splits[1])
        return runs
