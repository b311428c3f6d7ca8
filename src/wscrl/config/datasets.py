"""Settings of the generated datasets."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from wscrl.config.base import Seed, Spec
from wscrl.config.frontier import FAMILIES, FamilyName
from wscrl.config.limits import VARIABLES, Assumption

PairCount = Annotated[int, Field(ge=100, le=10_000_000)]
VariableCount = Annotated[int, Field(ge=2, le=100)]
Graph = Literal["trivial", "edge", "chain", "fork", "collider", "full"]


class PairCounts(Spec):
    """How many pairs each split holds."""

    train: PairCount = 100_000
    validation: PairCount = 10_000
    test: PairCount = 10_000

    @property
    def total(self) -> int:
        return self.train + self.validation + self.test


class ToySpec(Spec):
    """The 2D toy dataset (D.2)."""

    kind: Literal["toy"] = "toy"
    variables: ClassVar[int] = 2
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return "toy"


class ScalingSpec(Spec):
    """One random linear SCM behind a random rotation (D.5)."""

    kind: Literal["scaling"] = "scaling"
    variables: VariableCount
    draw: int = Field(0, ge=0)
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"scaling-n{self.variables}-d{self.draw}"


class IdentSpec(Spec):
    """One of Causal3DIdent's six SCMs (D.3)."""

    kind: Literal["causal3dident"] = "causal3dident"
    variables: ClassVar[int] = 3
    graph: Graph
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"causal3dident-{self.graph}"


class CircuitDataSpec(Spec):
    """CausalCircuit's SCM (D.4)."""

    kind: Literal["causalcircuit"] = "causalcircuit"
    variables: ClassVar[int] = 4
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return "causalcircuit"


class LimitsSpec(Spec):
    """A four-variable SCM with one assumption broken to some degree, or with none."""

    kind: Literal["limits"] = "limits"
    variables: ClassVar[int] = VARIABLES
    assumption: Assumption | None = None
    degree: float = 0
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"limits-{self.assumption}-{self.degree:g}" if self.assumption else "limits-intact"


class FrontierSpec(Spec):
    """One random SCM of a family of the frontier benchmark."""

    kind: Literal["frontier"] = "frontier"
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
        return self.variables * (2 if FAMILIES[self.family].bend else 1)


class OwnSpec(Spec):
    """A user's dataset."""

    label: str
    variables: VariableCount
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return f"own-{self.label}"


class PluginSpec(OwnSpec):
    """Sampled from a plug-in's causal model."""

    kind: Literal["plugin"] = "plugin"
    implementation: str


class FilesSpec(OwnSpec):
    """Read from files. Until then, `pairs` is only a guess for the scheduler."""

    kind: Literal["files"] = "files"
    files: tuple[str, ...]
    contents: str = ""
    """A hash of the files."""
    size: int = 0
    """Their bytes."""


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

# By name, so that planning imports no generator.
GENERATORS = {
    "toy": "wscrl.data.datasets.toy:ToyModel",
    "scaling": "wscrl.data.datasets.scaling:ScalingModel",
    "causal3dident": "wscrl.data.datasets.causal3dident:IdentModel",
    "causalcircuit": "wscrl.data.datasets.causalcircuit:CircuitModel",
    "limits": "wscrl.data.datasets.limits:LimitsModel",
    "frontier": "wscrl.data.datasets.frontier:FrontierModel",
    "files": "wscrl.pipeline.stages.importing:imported",
}
# Their observations are a scene's controls, which only renderers may read.
RENDERED = ("causal3dident", "causalcircuit")


def generator_of(dataset: DatasetSpec) -> str:
    return dataset.implementation if isinstance(dataset, PluginSpec) else GENERATORS[dataset.kind]


def features_of(dataset: DatasetSpec) -> int:
    """Of one observation, or for a rendered dataset of its scene's controls."""
    if isinstance(dataset, OwnSpec):
        return max(50, 2 * dataset.variables)  # Unknown until it is read.
    return dataset.features if isinstance(dataset, FrontierSpec) else dataset.variables


def latents_of(dataset: DatasetSpec) -> int:
    """How many latents a model gets: one per dimension, unless a wrong number is the point."""
    if isinstance(dataset, LimitsSpec) and dataset.assumption in ("latents", "vector"):
        return int(dataset.degree) + (dataset.variables if dataset.assumption == "vector" else 0)
    return dataset.variables
