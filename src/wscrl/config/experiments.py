"""What every experiment sets, and the experiments that add little to it."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from wscrl.config import own
from wscrl.config.base import Distinct, Seed, Spec, merge, sweep
from wscrl.config.datasets import (
    CASE,
    FAMILIES,
    MAX_DENSE_VARIABLES,
    VARIABLES,
    VIOLATIONS,
    Assumption,
    CircuitDataSpec,
    DatasetSpec,
    FamilyName,
    FilesSpec,
    FrontierSpec,
    Graph,
    IdentSpec,
    LimitsSpec,
    PairCounts,
    PluginSpec,
    ScalingSpec,
    ToySpec,
    VariableCount,
    check_degree,
)
from wscrl.config.evaluation import DciSpec, EncoSpec, HeuristicSpec
from wscrl.config.methods import (
    METHODS,
    ElcmSpec,
    IlcmSpec,
    MethodSpec,
    SlotSpec,
    Source,
    VaeSpec,
    check_exhaustive,
    source_of,
)
from wscrl.config.own import NAME
from wscrl.config.plugins import DatasetEntry
from wscrl.config.scenes import OBJECTS, BlenderRendering, Reduction, Rendering
from wscrl.errors import InputError, describe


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
    most_seeds: PositiveInt | None = None
    """Train with only so many of the seeds. Setting `seeds` lifts the limits of `quick`."""
    pairs: PairCounts = PairCounts()
    training: IlcmSpec = IlcmSpec()
    """Settings for all methods; each takes those that apply to it."""
    per_method: dict[MethodName, dict[str, Any]] = Field(default_factory=dict)
    """Keys of `training` that differ for one method."""
    enco: EncoSpec = EncoSpec()
    control: bool = False
    """Also run ENCO on the true variables, to show which errors are its own."""
    released_enco_seeds: tuple[Seed, ...] = ()
    """Also run ENCO as the authors released it, on these seeds of ILCM and in the control."""
    heuristic: HeuristicSpec = HeuristicSpec()
    dci: DciSpec = DciSpec()

    def datasets(self) -> list[DatasetSpec]:
        raise NotImplementedError

    def method_spec(self, method: str) -> MethodSpec:
        """The first of a sweep."""
        return self.method_specs(method)[0]

    def method_specs(self, method: str) -> list[MethodSpec]:
        """Only the settings that the method reads, so that others never rerun it."""
        entry = METHODS[method]
        keys = entry.spec.taken_from_training()
        inherited = self.per_method.get(entry.variant_of or method, {}) | entry.changes
        own = self.per_method.get(method, {})
        return sweep(entry.spec, self.training.model_dump(include=keys) | inherited | own)

    def applied_to(self, dataset: DatasetSpec) -> Self:
        """The settings that hold for one of the datasets."""
        return self

    def seeds_of(self, seeds: tuple[int, ...]) -> list[int]:
        return sorted(seeds)[: self.most_seeds]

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
                check_exhaustive(max((each.latents for each in self.datasets()), default=2))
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
            for name, violation in VIOLATIONS.items()
            for degree in sorted(set(self.degrees.get(name, ())) - {violation.intact})
        )
        return [intact, *broken]

    def check_method(self, method: str) -> None:
        super().check_method(method)
        if (
            METHODS[method].needs_features
            and max(self.degrees.get("latents", ()), default=0) > VARIABLES
        ):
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
        if all(set(values) <= {VIOLATIONS[name].intact} for name, values in degrees.items()):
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

    data: dict[Annotated[str, Field(pattern=NAME)], own.Source] = Field(default_factory=dict)
    """Pairs in files, by a name of your choice."""
    _sampled: dict[str, DatasetEntry] = PrivateAttr(default_factory=dict)

    def datasets(self) -> list[DatasetSpec]:
        shared: dict[str, Any] = {"seed": self.data_seed, "pairs": self.pairs}
        return [
            *(
                FilesSpec(
                    label=label,
                    variables=source.latents,
                    **source.model_dump(exclude={"latents"}),
                    **shared,
                )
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


class ImageExperiment(Experiment):
    """An experiment on rendered images."""

    render: Rendering = Rendering()
    reduce: Reduction = Reduction()

    def source(self, method: str) -> Source:
        """What the method reads: what it asks for, where the reduction has that."""
        asked = source_of(self.method_spec(method))
        if self.reduce.method == "none" or METHODS[method].needs_pixels or asked == "pixels":
            return "pixels"
        if self.reduce.method == "pca":
            return "components"
        return asked if self.reduce.components else "codes"

    def reads_pixels(self, method: str) -> bool:
        return self.source(method) == "pixels"

    def check_method(self, method: str) -> None:
        if METHODS[method].reads_truth:
            return
        spec = self.method_spec(method)
        size = self.render.resolution
        if isinstance(spec, SlotSpec) and size % spec.resolution:
            raise ValueError(
                f"per_method.{method}.resolution {spec.resolution} must divide "
                f"render.resolution {size}"
            )
        if self.reduce.method == "none" and (
            METHODS[method].needs_features or not METHODS[method].trained
        ):
            raise ValueError(f"methods: {method} needs reduce.method pca or vae")
        unreduced = self.reads_pixels(method)
        convolutional = spec if unreduced else self.reduce.vae
        if isinstance(convolutional, VaeSpec) and (unreduced or not self.reduce.components):
            if size % (smallest := 16 * convolutional.stem_stride):
                raise ValueError(
                    f"render.resolution {size} must be a multiple of {smallest}, "
                    "which is 16 times stem_stride"
                )
            if convolutional.learn_decoder_std:
                raise ValueError("learn_decoder_std must be false for a model of pixels")


class Causal3DIdent(ImageExperiment):
    """The six Causal3DIdent datasets (D.3)."""

    graphs: Distinct[Graph] = get_args(Graph)
    """The datasets, by their causal graphs."""
    objects: str = "shapes"
    """Built-in `shapes`, a `download` of the paper's objects, or a folder that holds those."""
    render: BlenderRendering = BlenderRendering()

    def datasets(self) -> list[DatasetSpec]:
        graphs = (graph for graph in OBJECTS if graph in self.graphs)
        return [IdentSpec(graph=graph, seed=self.data_seed, pairs=self.pairs) for graph in graphs]

    def own_mesh(self, graph: Graph) -> Path | None:
        """The file in the user's folder, if they named one."""
        if self.objects in ("shapes", "download"):
            return None
        name = f"{OBJECTS[graph][1]}.obj"
        folder = Path(self.objects).expanduser()
        return next(
            (path for path in sorted(folder.glob("*")) if path.name.lower() == name), folder / name
        )

    @model_validator(mode="after")
    def _check_meshes(self) -> Self:
        for mesh in filter(None, map(self.own_mesh, self.graphs)):
            if not mesh.is_file():
                raise ValueError(
                    f"objects: {mesh} is missing; give shapes, download or a folder that holds it"
                )
        return self


class CausalCircuit(ImageExperiment):
    """The CausalCircuit dataset (D.4)."""

    def datasets(self) -> list[DatasetSpec]:
        return [CircuitDataSpec(seed=self.data_seed, pairs=self.pairs)]


class CircuitCodes(CausalCircuit):
    """D.4's networks and training, on the codes of a reducer that a CPU can train."""

    def datasets(self) -> list[DatasetSpec]:
        return [CircuitDataSpec(seed=self.data_seed, pairs=self.pairs, stands_in=True)]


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
