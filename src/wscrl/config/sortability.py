"""Settings of the additive-noise simulations, and of the three studies of Reisach et al."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from wscrl.config.base import Distinct, Seed, Spec

Criterion = Literal["var", "r2", "cev"]
PairRule = Literal["lengths", "connected", "adjacent"]
SortingMethod = Literal["var-sortnregress", "r2-sortnregress", "random-sortnregress"]
Baseline = Literal["pc", "boss", "ges"]
RandomGraph = Literal["erdos-renyi", "scale-free"]
MAX_VARIABLES = 2000
NodeCount = Annotated[int, Field(ge=2, le=MAX_VARIABLES)]


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1] or bounds[1] == 0:
        raise ValueError(
            f"give the lower bound first and a positive one second, not {list(bounds)}"
        )
    return bounds


class AnmSpec(Spec):
    """How a linear additive-noise model is drawn and sampled."""

    weights: Annotated[tuple[NonNegativeFloat, NonNegativeFloat], AfterValidator(_ascending)] = (
        0.5,
        2.0,
    )
    """The sizes of the edge weights are uniform between these."""
    signed: bool = True
    """Each weight is negative with probability one half."""
    noise_std: Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)] = (
        0.5,
        2.0,
    )
    """The noise's deviations are uniform between these."""
    noise: Literal["gaussian", "uniform", "laplace", "exponential", "gumbel"] = "gaussian"
    """The noise's family."""
    scale: Literal["raw", "standardised", "stepwise"] = "raw"
    """Standardise the variables never, at the end, or each before its effects are computed."""
    in_degree: PositiveInt = 2
    """Edges per node of a random graph, on average."""
    hubs: Literal["effects", "causes"] = "effects"
    """Which end of their edges the hubs of a scale-free graph are."""
    samples: int = Field(1000, ge=10, le=10_000_000)
    """Rows per dataset."""


class Study(AnmSpec):
    """Many random models, each from a random stream of its own."""

    graphs: int = Field(30, ge=2, le=100_000)
    """Models per setting."""

    @property
    def most_nodes(self) -> int:
        raise NotImplementedError

    @model_validator(mode="after")
    def _check_samples(self) -> Self:
        if self.samples <= self.most_nodes + 1:
            raise ValueError(
                f"samples {self.samples} are too few for R² on {self.most_nodes} nodes"
            )
        return self


class OneSize(Study):
    nodes: NodeCount = 20
    """Variables per model."""

    @property
    def most_nodes(self) -> int:
        return self.nodes


class ChainStudy(OneSize):
    """Variance, cause-explained variance and R² along causal chains."""


class SizeStudy(Study):
    """Sortability against the size of random graphs."""

    nodes: Distinct[NodeCount] = (5, 10, 20, 50, 100)
    """The sizes."""
    families: Distinct[RandomGraph] = ("erdos-renyi", "scale-free")
    """The kinds of graph."""

    @property
    def most_nodes(self) -> int:
        return max(self.nodes)


class DiscoveryStudy(OneSize):
    """Sorting against established graph finders."""

    family: RandomGraph = "erdos-renyi"
    """The kind of graph."""
    baselines: Distinct[Baseline] = ("pc", "boss")
    """Finders from causal-learn."""


class Sortability(Spec):
    """The sortability experiment."""

    data_seed: Seed = 0
    """Draws the models and the samples."""
    chains: ChainStudy = ChainStudy()
    sizes: SizeStudy = SizeStudy()
    sortnregress: DiscoveryStudy = DiscoveryStudy()

    def studies(self) -> dict[str, Study]:
        return {name: value for name, value in self if isinstance(value, Study)}


STUDIES = {name: type(study) for name, study in Sortability().studies().items()}
