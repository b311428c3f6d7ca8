"""Settings of the frontier experiment, whose cases may each have their own."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from wscrl.specs.base import Distinct, describe, merge
from wscrl.specs.datasets import DatasetSpec, FrontierSpec, VariableCount
from wscrl.specs.experiments import Experiment, MethodName
from wscrl.specs.frontier import CASE, FAMILIES, MAX_DENSE_VARIABLES, FamilyName


class Frontier(Experiment):
    """Up to 100 variables, in families that are harder to game than D.5's."""

    methods: Distinct[MethodName] = ("ilcm-plus", "pair-lines", "raw")
    """The methods to run."""
    sizes: dict[FamilyName, tuple[VariableCount, ...]] = Field(default_factory=dict)
    """For each family, the numbers of variables. An empty list leaves it out."""
    draws: PositiveInt = 3
    """Random datasets per family and size."""
    most_seeds: PositiveInt = 3
    """Train with only so many of the seeds."""
    ablation: tuple[FamilyName, VariableCount] = ("strong", 10)
    """The family and size of `table_ablation`, which is run even if `sizes` lacks it."""
    per_case: dict[Annotated[str, Field(pattern=CASE)], dict[str, Any]] = Field(
        default_factory=dict
    )
    """`pairs` and `per_method` for one family and size, such as `strong-n20`.

    They beat the general keys, even where those are yours and these are the preset's.
    """

    def datasets(self) -> list[DatasetSpec]:
        cases = {(family, n) for family, sizes in self.sizes.items() for n in sizes}
        return [
            FrontierSpec(family=family, variables=n, draw=draw, seed=self.data_seed, pairs=pairs)
            for family, n in sorted(cases | {self.ablation}, key=_case_order)
            for pairs in [self.of_case(f"{family}-n{n}").pairs]
            for draw in range(self.draws)
        ]

    def applied_to(self, dataset: DatasetSpec) -> Self:
        return self.of_case(dataset.name.removeprefix("frontier-").rpartition("-")[0])

    def seeds_of(self, seeds: tuple[int, ...]) -> list[int]:
        return sorted(seeds)[: self.most_seeds]

    def of_case(self, case: str) -> Self:
        if case not in self.per_case:
            return self
        return self.model_validate(
            merge(self.model_dump(exclude={"per_case"}), self.per_case[case])
        )

    @model_validator(mode="after")
    def _check_cases(self) -> Self:
        for family, sizes in [*self.sizes.items(), (self.ablation[0], self.ablation[1:])]:
            if FAMILIES[family].dense and max(sizes, default=0) > MAX_DENSE_VARIABLES:
                raise ValueError(
                    f"{family} takes up to {MAX_DENSE_VARIABLES} variables; beyond that, its "
                    "variances outgrow float32"
                )
        for case, changes in self.per_case.items():
            if set(changes) - {"pairs", "per_method"}:
                raise ValueError(f"per_case.{case} takes only pairs and per_method")
            try:
                self.of_case(case)
            except ValidationError as error:
                raise ValueError("; ".join(describe(error, "per_case", case))) from None
        return self


def _case_order(case: tuple[FamilyName, int]) -> tuple[int, int]:
    return list(FAMILIES).index(case[0]), case[1]
