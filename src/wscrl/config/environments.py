"""Settings of the experiments on unpaired data: `environments` and `real`."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, ValidationError, model_validator

from wscrl.config.base import DataKind, Distinct, Seed, sweep
from wscrl.config.datasets import VariableCount
from wscrl.config.experiments import MethodName
from wscrl.config.methods import AUTO, METHODS, AutoSpec, MethodSpec
from wscrl.config.real import COPIES, PlannedTask, source_of, why_missing
from wscrl.config.tasks import (
    PLANTINGS,
    REAL_TASKS,
    Benchmark,
    DerivedTask,
    DrawnTask,
    EnvironmentsFamily,
    TaskSpec,
)
from wscrl.errors import describe

TITLES: dict[EnvironmentsFamily, str] = {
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
FLOORS = "floors"
REAL_FLOORS = "real-floors"
# The tunnel has three colours and two angles.
TUNNEL_VARIABLES = 5
# A system is made in memory, where this many numbers take 8 GB.
MOST_VALUES = 10**9
Folder = Annotated[str, AfterValidator(os.path.expanduser)]


def check_methods(methods: Iterable[str], settings: Mapping[str, Any], kind: DataKind) -> None:
    """That they take this kind of data, and those settings."""
    for method in (*methods, *settings):
        if kind not in (entry := METHODS[method]).kinds:
            raise ValueError(f"{method} takes only {' and '.join(entry.kinds)}")
        try:
            sweep(entry.spec, settings.get(method, {}))
        except ValidationError as error:
            raise ValueError("; ".join(describe(error, "per_method", method))) from None


class UnpairedMethods(Benchmark):
    methods: Distinct[MethodName] = ("invariant-noise", "score-differences", "contrastive")
    """The methods to run."""
    per_method: dict[MethodName, dict[str, Any]] = Field(default_factory=dict)
    """Each method's settings."""

    def methods_on(self, task: TaskSpec) -> tuple[str, ...]:
        if task.is_observed:
            return ("raw",)  # The graph finders read the columns as they are.
        if task.data_kind == "pairs":
            return (AUTO,)
        return tuple(dict.fromkeys([*self.methods, FLOORS]))

    def specs_on(self, task: TaskSpec, method: str) -> list[MethodSpec]:
        is_with_pairs = task.data_kind == "pairs" and method == AUTO
        return [AutoSpec(restarts=1)] if is_with_pairs else self.method_specs(method)

    def method_specs(self, method: str) -> list[MethodSpec]:
        return sweep(METHODS[method].spec, self.per_method.get(method, {}))

    @model_validator(mode="after")
    def _check_methods(self) -> Self:
        check_methods(self.methods, self.per_method, "environments")
        return self


class EnvironmentsSpec(UnpairedMethods):
    """Simulated unpaired environments."""

    data_seed: Seed = 0
    """Draws the systems. Tune on seeds from 100 up."""
    sizes: dict[EnvironmentsFamily, tuple[VariableCount, ...]] = Field(default_factory=dict)
    """For each family, the numbers of variables. An empty list leaves it out."""
    systems: int = Field(5, ge=1, le=100)
    """Systems of each family and size."""
    samples: int = Field(10_000, ge=100)
    """Rows of each environment."""
    unpaired: tuple[Unpaired, ...] = ()
    """Datasets of the other experiments, to be fitted without their pairing, if those have them."""

    def datasets(self) -> list[TaskSpec]:
        drawn = [
            DrawnTask(
                family=family, variables=n, samples=self.samples, draw=draw, seed=self.data_seed
            )
            for family, n in self.cases()
            for draw in range(self.systems)
        ]
        derived = [
            DerivedTask(source=source, samples=self.samples, is_paired=is_paired)
            for source in self.unpaired
            for is_paired in (False, True)
        ]
        return [*drawn, *derived]

    def cases(self) -> list[tuple[EnvironmentsFamily, int]]:
        families = get_args(EnvironmentsFamily)
        return [(family, n) for family in families for n in sorted({*self.sizes.get(family, ())})]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for family, n in self.cases():
            if family == "tunnel" and n != TUNNEL_VARIABLES:
                raise ValueError(f"sizes.tunnel takes only {TUNNEL_VARIABLES}")
            features = n * n if family == "buchholz" else 2 * n
            if (n + 1) * self.samples * features > MOST_VALUES:
                raise ValueError(
                    f"{family}-n{n} would hold over 10⁹ numbers; lower samples or its size"
                )
        return self


def _known_task(name: str) -> str:
    if name not in REAL_TASKS:
        raise ValueError(f"unknown task {name!r}; valid tasks: {', '.join(REAL_TASKS)}")
    return name


TaskName = Annotated[
    str, AfterValidator(_known_task), Field(json_schema_extra={"examples": [*REAL_TASKS]})
]


class Real(UnpairedMethods):
    """Real measurements, which are downloaded or read from a local copy."""

    folder: Folder | None = None
    """A folder that holds the files, at any depth, in place of the download."""
    tasks: Distinct[TaskName] = ("sensors", "tunnel-graph", "sachs")
    """`images` needs the makers' package causalchamber, and has never been run. Those on
    `vowels` and `digits` are sealed."""
    data_seed: Seed = 0
    """Draws the planted settings and their rows. Tune on seeds from 100 up."""

    def datasets(self) -> list[TaskSpec]:
        return [
            PlannedTask(
                task=name,
                planting=PLANTINGS.get(name),
                seed=self.data_seed if name in PLANTINGS else 0,
                folder=self.folder if source_of(name) in COPIES else None,
            )
            for name in self.tasks
        ]

    def methods_on(self, task: TaskSpec) -> tuple[str, ...]:
        if task.is_observed:
            return super().methods_on(task)
        methods = [m for m in self.methods if task.data_kind in METHODS[m].kinds and m != FLOORS]
        return tuple(dict.fromkeys([*methods, REAL_FLOORS]))

    def specs_on(self, task: TaskSpec, method: str) -> list[MethodSpec]:
        return self.method_specs(method)

    def missing(self) -> dict[str, str]:
        """The tasks' sources that are not at hand, each with what to do about it."""
        sources = dict.fromkeys(map(source_of, self.tasks))
        return {each: reason for each in sources if (reason := why_missing(each, self.folder))}

    def at_hand(self) -> tuple[str, ...]:
        """The tasks that can run."""
        missing = self.missing()
        return tuple(task for task in self.tasks if source_of(task) not in missing)
