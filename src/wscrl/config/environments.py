"""Settings of the experiments on unpaired data: `environments` and `real`."""

import os
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, ValidationError, model_validator

from wscrl.config.base import Distinct, Seed, Spec, sweep
from wscrl.config.datasets import VariableCount
from wscrl.config.experiments import MethodName
from wscrl.config.methods import METHODS, MethodSpec
from wscrl.errors import describe

Family = Literal["buchholz", "quarter", "fivefold", "dense", "soft", "several", "strong", "tunnel"]
TITLES: dict[Family, str] = {
    "buchholz": "Buchholz et al.",
    "quarter": "Linear, variance × 0.25",
    "fivefold": "Linear, variance × 5",
    "dense": "Linear, half of all edges",
    "soft": "Linear, soft",
    "several": "Linear, several targets",
    "strong": "Strongly nonlinear",
    "tunnel": "Simulated tunnel images",
}
Unpaired = Literal[
    "toy",
    "scaling-n4-d0",
    "scaling-n10-d0",
    "causal3dident-trivial",
    "causal3dident-edge",
    "causal3dident-chain",
    "causal3dident-fork",
    "causal3dident-collider",
    "causal3dident-full",
    "causalcircuit",
]
# They stand beside the methods: the trivial scores, and the default fit of the same data as pairs.
FLOORS, WITH_PAIRS = "floors", "with-pairs"
TUNNEL_VARIABLES, MOST_VALUES = 5, 10**9
Folder = Annotated[str, AfterValidator(os.path.expanduser)]


class UnpairedMethods(Spec):
    methods: Distinct[MethodName] = ("invariant-noise", "score-differences", "contrastive")
    """The methods to run."""
    per_method: dict[MethodName, dict[str, Any]] = Field(default_factory=dict)
    """Each method's settings."""

    def method_specs(self, method: str) -> list[MethodSpec]:
        return sweep(METHODS[method].spec, self.per_method.get(method, {}))

    @model_validator(mode="after")
    def _check_methods(self) -> Self:
        for method in (*self.methods, *self.per_method):
            if "environments" not in METHODS[method].kinds:
                raise ValueError(f"{method} takes only pairs")
            try:
                self.method_specs(method)
            except ValidationError as error:
                raise ValueError("; ".join(describe(error, "per_method", method))) from None
        return self


class EnvironmentsSpec(UnpairedMethods):
    """Simulated unpaired environments."""

    data_seed: Seed = 0
    """Draws the systems. Tune on seeds from 100 up."""
    sizes: dict[Family, tuple[VariableCount, ...]] = Field(default_factory=dict)
    """For each family, the numbers of variables. An empty list leaves it out."""
    systems: int = Field(5, ge=1, le=100)
    """Systems of each family and size."""
    samples: int = Field(10_000, ge=100)
    """Rows of each environment."""
    unpaired: tuple[Unpaired, ...] = ()
    """Datasets of the other experiments, to be fitted without their pairing, if those have them."""

    def cases(self) -> dict[str, tuple[Family, int]]:
        return {
            f"{f}-n{n}": (f, n) for f in get_args(Family) for n in sorted({*self.sizes.get(f, ())})
        }

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for case, (family, n) in self.cases().items():
            if family == "tunnel" and n != TUNNEL_VARIABLES:
                raise ValueError(f"sizes.tunnel takes only {TUNNEL_VARIABLES}")
            if (n + 1) * self.samples * (n * n if family == "buchholz" else 2 * n) > MOST_VALUES:
                raise ValueError(f"{case} would hold over 10⁹ numbers; lower samples or its size")
        return self


RealTask = Literal["sensors", "tunnel-graph", "sachs", "images"]


class Real(UnpairedMethods):
    """Real measurements, which are downloaded."""

    folder: Folder | None = None
    """A folder that holds the files, at any depth, in place of the download."""
    tasks: Distinct[RealTask] = ("sensors", "tunnel-graph", "sachs")
    """`images` needs the makers' package causalchamber, and has never been run."""
