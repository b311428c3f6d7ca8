"""Settings of the generated datasets."""

from typing import Annotated, ClassVar, Literal, cast

from pydantic import Field, TypeAdapter

from wscrl.config.base import DataKind, Seed, Spec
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


class CircuitDataSpec(Dataset):
    """CausalCircuit's SCM (D.4)."""

    kind: Literal["causalcircuit"] = "causalcircuit"
    implementation: ClassVar[str] = "wscrl.data.datasets.causalcircuit:CircuitModel"
    rendered = True
    variables: ClassVar[int] = 4
    seed: Seed = 0
    pairs: PairCounts = PairCounts()

    @property
    def name(self) -> str:
        return "causalcircuit"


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
        return self.variables * (2 if FAMILIES[self.family].bend else 1)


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


def stored_spec(fields: object) -> DatasetSpec:
    """From the `dataset` of a manifest's job."""
    return TypeAdapter(DatasetSpec).validate_python(fields)
