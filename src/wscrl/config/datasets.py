"""Settings of the datasets, with the frontier's families and the assumptions of `limits`."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, cast

from pydantic import Field

from wscrl.config.base import DataKind, Seed, Spec

FamilyName = Literal["paper", "sparse", "standardised", "noisy", "nonlinear", "mild", "strong"]
# Variances grow tenfold with every four or five variables, and soon outgrow float32.
MAX_DENSE_VARIABLES = 50


@dataclass(frozen=True)
class Family:
    """How a family differs from sparse linear SCMs behind a rotation.

    Attributes:
        dense: Half of all possible edges exist, as in D.5.
        standardised: Each variable gets unit variance before its children read it.
        noise: The deviation of the observation noise.
        nonlinear: Of the mechanisms.
        decoder_nonlinearity: Below 1. Such a decoder maps into twice as many dimensions.
    """

    title: str
    dense: bool = False
    standardised: bool = False
    noise: float = 0
    nonlinear: bool = False
    decoder_nonlinearity: float = 0


FAMILIES: dict[FamilyName, Family] = {
    "paper": Family("The paper's", dense=True),
    "sparse": Family("Sparse linear"),
    "standardised": Family("Standardised", standardised=True),
    "noisy": Family("Observation noise 0.1", dense=True, noise=0.1),
    "nonlinear": Family("Nonlinear mechanisms", nonlinear=True),
    "mild": Family("Mild decoder", decoder_nonlinearity=0.3),
    "strong": Family("Strong decoder and mechanisms", nonlinear=True, decoder_nonlinearity=0.85),
}
CASE = rf"^({'|'.join(FAMILIES)})-n\d+$"


Assumption = Literal[
    "imperfect",
    "unintervened",
    "multiple",
    "unshared",
    "noisy",
    "confounded",
    "circular",
    "discrete",
    "vector",
    "noninvertible",
    "latents",
]
VARIABLES = 4


@dataclass(frozen=True)
class Violation:
    """A degree lies from `lowest` to `highest`, and at `intact` nothing is broken."""

    title: str
    unit: str
    highest: float
    whole: bool = False
    lowest: float = 0
    intact: float = 0


VIOLATIONS: dict[Assumption, Violation] = {
    "imperfect": Violation("Imperfect interventions", "Share of the parents' effect kept", 1),
    "unintervened": Violation("Never intervened on", "Variables", VARIABLES - 1, whole=True),
    "multiple": Violation("Several targets", "Chance of a second target", 1),
    "unshared": Violation("Noise not fully shared", "Deviation of the fresh part", 1),
    "noisy": Violation("Observation noise", "Deviation", 10),
    "confounded": Violation("Hidden confounder", "Its share of two noises' variance", 0.99),
    "circular": Violation("Circle-valued", "Variables", VARIABLES, whole=True),
    "discrete": Violation("Discrete", "Variables with three levels", VARIABLES, whole=True),
    "vector": Violation("Vector-valued", "Variables with two dimensions", VARIABLES, whole=True),
    "noninvertible": Violation("Mechanisms not invertible", "Turn of two noises (radians)", 10),
    "latents": Violation(
        "Wrong number of latents", "Latents", 32, whole=True, lowest=2, intact=VARIABLES
    ),
}


def check_degree(assumption: Assumption, degree: float) -> None:
    violation = VIOLATIONS[assumption]
    if not violation.lowest <= degree <= violation.highest or (violation.whole and degree % 1):
        kind = "whole numbers" if violation.whole else "numbers"
        span = f"from {violation.lowest:g} to {violation.highest:g}"
        raise ValueError(f"{assumption} takes {kind} {span}, not {degree:g}")


PairCount = Annotated[int, Field(ge=100, le=10_000_000)]
VariableCount = Annotated[int, Field(ge=2, le=100)]
Graph = Literal["trivial", "edge", "chain", "fork", "collider", "full"]


class PairCounts(Spec):
    """How many pairs each split holds."""

    train: PairCount = 100_000
    """For the gradient steps."""
    validation: PairCount = 10_000
    """For choosing among seeds and settings, and for finding the graph."""
    test: PairCount = 10_000
    """For the scores."""

    @property
    def total(self) -> int:
        return self.train + self.validation + self.test


class Dataset(Spec):
    """What the plan must know about a dataset without making it.

    Attributes:
        implementation: What makes it, as "module:name", so that planning imports no generator.
        rendered: Its observations are a scene's controls, which only renderers may read.
    """

    data_kind: ClassVar[DataKind] = "pairs"
    rendered: ClassVar[bool] = False

    @property
    def latents(self) -> int:
        """How many a model gets: one per dimension, unless a wrong number is the point."""
        return cast(DatasetSpec, self).variables

    @property
    def features(self) -> int:
        """Of one observation, or of a scene's controls."""
        return cast(DatasetSpec, self).variables


class ToySpec(Dataset):
    """The 2D toy dataset (D.2)."""

    kind: Literal["toy"] = "toy"
    implementation: ClassVar[str] = "wscrl.data.datasets.toy:ToyModel"
    variables: ClassVar[int] = 2
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return "toy"


class ScalingSpec(Dataset):
    """One random linear SCM behind a random rotation (D.5)."""

    kind: Literal["scaling"] = "scaling"
    implementation: ClassVar[str] = "wscrl.data.datasets.scaling:ScalingModel"
    variables: VariableCount
    draw: int = Field(0, ge=0)
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"scaling-n{self.variables}-d{self.draw}"


class IdentSpec(Dataset):
    """One of Causal3DIdent's six SCMs (D.3)."""

    kind: Literal["causal3dident"] = "causal3dident"
    implementation: ClassVar[str] = "wscrl.data.datasets.causal3dident:IdentModel"
    rendered = True
    variables: ClassVar[int] = 3
    graph: Graph
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"causal3dident-{self.graph}"


CIRCUIT_CODES = "causalcircuit-codes"


class CircuitDataSpec(Dataset):
    """CausalCircuit's SCM (D.4)."""

    kind: Literal["causalcircuit"] = "causalcircuit"
    implementation: ClassVar[str] = "wscrl.data.datasets.causalcircuit:CircuitModel"
    rendered = True
    variables: ClassVar[int] = 4
    seed: Seed = 0
    pairs: PairCounts = PairCounts()
    stands_in: bool = False
    """It is that of `circuit_codes`, which has images and a reducer of its own."""

    @property
    def name(self) -> str:
        return CIRCUIT_CODES if self.stands_in else "causalcircuit"


class LimitsSpec(Dataset):
    """A four-variable SCM with one assumption broken to some degree, or with none."""

    kind: Literal["limits"] = "limits"
    implementation: ClassVar[str] = "wscrl.data.datasets.limits:LimitsModel"
    variables: ClassVar[int] = VARIABLES
    assumption: Assumption | None = None
    degree: float = 0
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"limits-{self.assumption}-{self.degree:g}" if self.assumption else "limits-intact"

    @property
    def latents(self) -> int:
        if self.assumption == "latents":
            return int(self.degree)
        return self.variables + (int(self.degree) if self.assumption == "vector" else 0)


class FrontierSpec(Dataset):
    """One random SCM of a family of the frontier benchmark."""

    kind: Literal["frontier"] = "frontier"
    implementation: ClassVar[str] = "wscrl.data.datasets.frontier:FrontierModel"
    family: FamilyName
    variables: VariableCount
    draw: int = Field(0, ge=0)
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"frontier-{self.family}-n{self.variables}-d{self.draw}"

    @property
    def features(self) -> int:
        return self.variables * (2 if FAMILIES[self.family].decoder_nonlinearity else 1)


class OwnSpec(Dataset):
    """A user's dataset."""

    label: str
    variables: VariableCount
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"own-{self.label}"

    @property
    def features(self) -> int:
        return max(50, 2 * self.variables)  # Unknown until it is read.


class PluginSpec(OwnSpec):
    """Sampled from a plug-in's causal model."""

    kind: Literal["plugin"] = "plugin"
    implementation: str


class FilesSpec(OwnSpec):
    """Read from files. Until then, `pairs` is only a guess for the scheduler."""

    kind: Literal["files"] = "files"
    implementation: ClassVar[str] = "wscrl.pipeline.stages.importing:imported"
    files: tuple[str, ...]
    contents: str = ""
    """A hash of the files."""
    size: int = 0
    """Their bytes."""
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    drop_incomplete: bool = False


DatasetSpec = Annotated[
    ToySpec
    | ScalingSpec
    | IdentSpec
    | CircuitDataSpec
    | LimitsSpec
    | FrontierSpec
    | PluginSpec
    | FilesSpec,
    Field(discriminator="kind"),
]
