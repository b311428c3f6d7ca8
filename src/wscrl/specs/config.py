"""The whole configuration of a run."""

import json
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, PositiveInt, ValidationError, model_validator

from wscrl.specs.base import Seed, Spec, describe
from wscrl.specs.datasets import DatasetSpec, PairCounts, ScalingSpec, ToySpec, VariableCount
from wscrl.specs.evaluation import DciSpec, EncoSpec, HeuristicSpec
from wscrl.specs.methods import METHODS, IlcmSpec, MethodSpec

T = TypeVar("T")
Preset = Literal["quick", "laptop", "paper"]


def _known_method(name: str) -> str:
    if name not in METHODS:
        raise ValueError(f"unknown method {name!r}; valid methods: {', '.join(METHODS)}")
    return name


def _distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    if not values:
        raise ValueError("list at least one")
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"{value!r} is listed twice")
    return values


MethodName = Annotated[
    str, AfterValidator(_known_method), Field(json_schema_extra={"enum": [*METHODS]})
]
Distinct = Annotated[tuple[T, ...], AfterValidator(_distinct)]


class Experiment(Spec):
    """Datasets, the methods trained on them, and how those are evaluated."""

    methods: Distinct[MethodName] = tuple(METHODS)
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
        spec = METHODS[method].spec
        shared = self.training.model_dump(include=set(spec.model_fields))
        return spec.model_validate(shared | self.per_method.get(method, {}))

    @model_validator(mode="after")
    def _check_each_method(self) -> Self:
        for method in self.per_method:
            try:
                self.method_spec(method)
            except ValidationError as error:
                raise ValueError("; ".join(describe(error, "per_method", method))) from None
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


class Config(Spec):
    """Settings of the wscrl workflow."""

    preset: Preset = "quick"
    """The settings to start from, and the folder under results/."""
    seeds: Distinct[Seed] = (0, 1, 2)
    """Every trained method runs once per seed."""
    toy: Toy = Toy()
    scaling: Scaling = Scaling()

    def experiments(self) -> dict[str, Experiment]:
        return {name: value for name, value in self if isinstance(value, Experiment)}


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=2, ensure_ascii=False))
