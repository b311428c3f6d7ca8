"""What every experiment sets, and the experiments that add little to it."""

from dataclasses import asdict
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from wscrl.errors import InputError
from wscrl.specs.base import Distinct, Seed, Spec, describe
from wscrl.specs.dags import check_exhaustive
from wscrl.specs.datasets import (
    DatasetSpec,
    FilesSpec,
    Graph,
    LimitsSpec,
    PairCounts,
    PluginSpec,
    ScalingSpec,
    ToySpec,
    VariableCount,
    latents_of,
)
from wscrl.specs.evaluation import DciSpec, EncoSpec, HeuristicSpec
from wscrl.specs.limits import BREACHES, VARIABLES, Assumption, check_degree
from wscrl.specs.methods import (
    METHODS,
    NEED_FEATURES,
    ElcmSpec,
    IlcmSpec,
    MethodSpec,
    PlusSpec,
)
from wscrl.specs.own import NAME, Source
from wscrl.specs.plugins import DatasetEntry


def _known_method(name: str) -> str:
    if name not in METHODS:
        raise ValueError(f"unknown method {name!r}; valid methods: {', '.join(METHODS)}")
    return name


MethodName = Annotated[
    str, AfterValidator(_known_method), Field(json_schema_extra={"examples": [*METHODS]})
]


class Experiment(Spec):
    """Datasets, the methods trained on them, and how those are evaluated."""

    methods: Distinct[MethodName] = ("ilcm", "dvae", "beta-vae", "raw")
    """The methods to run."""
    data_seed: Seed = 0
    """Draws the causal models, their decoders and the samples."""
    pairs: PairCounts = PairCounts()
    training: IlcmSpec = IlcmSpec()
    """Settings for all methods; each takes those that apply to it."""
    per_method: dict[MethodName, dict[str, Any]] = Field(default_factory=dict)
    """Keys of `training` that differ for one method."""
    enco: EncoSpec = EncoSpec()
    heuristic: HeuristicSpec = HeuristicSpec()
    dci: DciSpec = DciSpec()

    def datasets(self) -> list[DatasetSpec]:
        raise NotImplementedError

    def method_spec(self, method: str) -> MethodSpec:
        """Only the settings that the method reads, so that others never rerun it."""
        entry = METHODS[method]
        keys = set() if entry.spec is PlusSpec else set(entry.spec.model_fields)
        inherited = self.per_method.get(entry.variant_of or method, {}) | entry.changes
        own = self.per_method.get(method, {})
        return entry.spec.model_validate(self.training.model_dump(include=keys) | inherited | own)

    def applied_to(self, dataset: DatasetSpec) -> Self:
        """The settings that hold for one of the datasets."""
        return self

    def seeds_of(self, seeds: tuple[int, ...]) -> list[int]:
        return sorted(seeds)

    def check_method(self, method: str) -> None:
        if METHODS[method].needs_pixels:
            raise ValueError(f"methods: {method} needs images, and this experiment has none")

    @model_validator(mode="after")
    def _check_each_method(self) -> Self:
        for method in self.per_method:
            try:
                self.method_spec(method)
            except ValidationError as error:
                raise ValueError("; ".join(describe(error, "per_method", method))) from None
        for method in self.methods:
            self.check_method(method)
            if (
                isinstance(spec := self.method_spec(method), ElcmSpec)
                and spec.search == "exhaustive"
            ):
                check_exhaustive(max(map(latents_of, self.datasets()), default=2))
        return self


class Toy(Experiment):
    """The 2D toy experiment (D.2)."""

    def datasets(self) -> list[DatasetSpec]:
        return [ToySpec(seed=self.data_seed, pairs=self.pairs)]


class Scaling(Experiment):
    """The graph scaling experiment (D.5)."""

    sizes: Distinct[VariableCount] = (2, 4, 6, 8, 10, 12, 15, 20)
    """Numbers of causal variables."""
    draws: PositiveInt = 3
    """Random datasets per size."""

    def datasets(self) -> list[DatasetSpec]:
        return [
            ScalingSpec(variables=size, draw=draw, seed=self.data_seed, pairs=self.pairs)
            for size in sorted(self.sizes)
            for draw in range(self.draws)
        ]


class Limits(Experiment):
    """Where the theorem stops holding (section B)."""

    degrees: dict[Assumption, tuple[float, ...]] = Field(default_factory=dict)
    """For each assumption, how far to break it. An empty list leaves it out."""

    def datasets(self) -> list[DatasetSpec]:
        intact = LimitsSpec(seed=self.data_seed, pairs=self.pairs)
        broken = (
            intact.model_copy(update={"assumption": name, "degree": degree})
            for name, breach in BREACHES.items()
            for degree in sorted(set(self.degrees.get(name, ())) - {breach.intact})
        )
        return [intact, *broken]

    def check_method(self, method: str) -> None:
        super().check_method(method)
        if method in NEED_FEATURES and max(self.degrees.get("latents", ()), default=0) > VARIABLES:
            raise ValueError(
                f"methods: {method} takes no more latents than features, so degrees.latents must "
                f"stay at or below {VARIABLES}"
            )

    @field_validator("degrees")
    @classmethod
    def _check_degrees(cls, degrees: dict[Assumption, tuple[float, ...]]) -> Any:
        for assumption, values in degrees.items():
            for degree in values:
                check_degree(assumption, degree)
        if all(set(values) <= {BREACHES[name].intact} for name, values in degrees.items()):
            raise ValueError("break at least one assumption")
        return degrees


class Departures(Spec):
    """ILCM on the toy and on one image dataset, with one departure undone at a time."""

    graph: Graph = "chain"
    """Which of Causal3DIdent's datasets."""
    most_seeds: PositiveInt = 1
    """Train each variant with only so many of the seeds."""


class Own(Experiment):
    """A user's own datasets. `pairs` applies to those of plug-ins."""

    data: dict[Annotated[str, Field(pattern=NAME)], Source] = Field(default_factory=dict)
    """Pairs in files, by a name of your choice."""
    _sampled: dict[str, DatasetEntry] = PrivateAttr(default_factory=dict)

    def datasets(self) -> list[DatasetSpec]:
        shared: dict[str, Any] = {"seed": self.data_seed, "pairs": self.pairs}
        return [
            *(
                FilesSpec(label=label, variables=source.latents, files=source.files, **shared)
                for label, source in self.data.items()
            ),
            *(PluginSpec(label=label, **asdict(e), **shared) for label, e in self._sampled.items()),
        ]

    def with_plugins(self, datasets: dict[str, DatasetEntry]) -> Self:
        if twice := sorted(datasets.keys() & self.data.keys()):
            raise InputError(f"own.data and a plug-in both have a dataset named {twice[0]!r}.")
        other = self.model_copy()
        other._sampled = datasets
        return other
