"""Settings of the generated datasets."""

from typing import Annotated, Literal

from pydantic import Field

from wscrl.specs.base import Seed, Spec

PairCount = Annotated[int, Field(ge=100, le=10_000_000)]
VariableCount = Annotated[int, Field(ge=2, le=100)]


class PairCounts(Spec):
    """How many pairs each split holds."""

    train: PairCount = 100_000
    validation: PairCount = 10_000
    test: PairCount = 10_000


class ToySpec(Spec):
    """The 2D toy dataset (D.2)."""

    kind: Literal["toy"] = "toy"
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


DatasetSpec = Annotated[ToySpec | ScalingSpec, Field(discriminator="kind")]

# By name, so that planning imports no generator.
GENERATORS = {
    "toy": "wscrl.datasets.toy:ToyModel",
    "scaling": "wscrl.datasets.scaling:ScalingModel",
}
