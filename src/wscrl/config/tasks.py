"""Tasks: datasets as a user would hold them, unsplit and in their own units.

Methods fit them as `wscrl fit` does, and are scored after matching by correlation.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field, TypeAdapter

from wscrl.config.base import DataKind, Seed, Spec
from wscrl.config.datasets import DatasetSpec
from wscrl.config.methods import AUTO, METHODS, MethodSpec

AwkwardFamily = Literal[
    "exact",
    "noisy",
    "nonlinear-sensors",
    "nonlinear-mechanisms",
    "discrete",
    "two-targets",
    "faint",
    "flicker",
    "uneven",
    "small-objects",
    "dense",
    "large",
    "traces",
    "curves",
    "doses",
    "drift",
    "log-labels",
    "log-set-points",
    "log-held",
    "log-operator",
    "log-drift",
    "log-sticky",
    "confounder",
    "unintervened",
    "circle",
    "subjects",
    "log-no-action",
    "log-confounder",
]
# The families that are modelled on real measurements, each with its kind of data.
LIFELIKE: dict[AwkwardFamily, DataKind] = {
    "traces": "pairs",
    "curves": "pairs",
    "doses": "environments",
    "drift": "environments",
    "subjects": "pairs",
}
EnvironmentsFamily = Literal[
    "buchholz", "quarter", "fivefold", "dense", "soft", "several", "strong", "tunnel"
]
SeriesFamily = Literal["linear", "strong", "dead-times", "tdrl", "voronoi", "tunnel"]
# What a fit may be told beside the observations: the number of variables, and known targets.
Hint = Literal["count", "targets"]
# The methods that count the variables and find the targets themselves.
NEED_NO_HINTS = (AUTO, "invariant-noise", "innovations")


class Task(Spec):
    """What the plan must know about a task without making it.

    Attributes:
        implementation: What makes it, as "module:name". It gets the spec and the job's inputs.
    """

    rendered: ClassVar[bool] = False

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def data_kind(self) -> DataKind:
        return "environments"

    @property
    def is_observed(self) -> bool:
        """Its columns are the causal variables, so that only their graph is to be found."""
        return False

    def hints_for(self, method: str) -> tuple[Hint, ...]:
        return () if method in NEED_NO_HINTS else ("count",)


class AwkwardTask(Task):
    """Pairs or environments from one drawn system of `trust`."""

    kind: Literal["awkward"] = "awkward"
    family: AwkwardFamily
    draw: int
    seed: Seed

    @property
    def name(self) -> str:
        return f"trust-{self.family}-d{self.draw}"

    @property
    def implementation(self) -> str:
        if self.data_kind == "series":
            return "wscrl.data.datasets.series.awkward:stored"
        module = "lifelike" if self.family in LIFELIKE else "awkward"
        return f"wscrl.data.datasets.{module}:stored"

    @property
    def data_kind(self) -> DataKind:
        return "series" if self.family.startswith("log-") else LIFELIKE.get(self.family, "pairs")


class DrawnTask(Task):
    """A reference and one environment for each variable, from one drawn system."""

    kind: Literal["environments"] = "environments"
    implementation: ClassVar[str] = "wscrl.data.datasets.environments:stored"
    family: EnvironmentsFamily
    variables: int
    samples: int
    draw: int
    seed: Seed

    @property
    def name(self) -> str:
        return f"environments-{self.family}-n{self.variables}-d{self.draw}"


class SeriesTask(Task):
    """A log of one drawn system of `sequences`."""

    kind: Literal["series"] = "series"
    family: SeriesFamily
    variables: int
    rows: int
    draw: int
    seed: Seed

    @property
    def name(self) -> str:
        return f"sequences-{self.family}-n{self.variables}-d{self.draw}"

    @property
    def implementation(self) -> str:
        module = self.family if self.family in ("tdrl", "voronoi", "tunnel") else "redraws"
        return f"wscrl.data.datasets.series.{module}:stored"

    @property
    def data_kind(self) -> DataKind:
        return "series"


class DerivedTask(Task):
    """Another experiment's pairs without their pairing, or as many observations as pairs."""

    kind: Literal["derived"] = "derived"
    implementation: ClassVar[str] = "wscrl.pipeline.stages.unpairing:stored"
    source: str
    samples: int
    is_paired: bool

    @property
    def name(self) -> str:
        return f"{'paired' if self.is_paired else 'unpaired'}-{self.source}"

    @property
    def data_kind(self) -> DataKind:
        return "pairs" if self.is_paired else "environments"

    def hints_for(self, method: str) -> tuple[Hint, ...]:
        return ("count",)


@dataclass(frozen=True)
class RealEntry:
    """A task on real measurements.

    Attributes:
        reader: Its function in `data.datasets.real`, from the download's record.
        megabytes: Of its observations.
        has_photographs: Those have a download of their own.
    """

    title: str
    reader: str
    megabytes: int
    is_observed: bool = False
    has_photographs: bool = False


REAL_TASKS = {
    "sensors": RealEntry("Tunnel sensors", "tunnel_sensors", 2),
    "tunnel-graph": RealEntry("Tunnel graph", "tunnel_graph", 5, is_observed=True),
    "sachs": RealEntry("Sachs", "sachs_graph", 1, is_observed=True),
    "images": RealEntry("Tunnel images", "tunnel_pictures", 750, has_photographs=True),
}


class Planting(Spec):
    """A causal graph to plant in the measurements of one source."""

    source: str
    data_kind: DataKind
    is_chain: bool
    """Each variable causes the next. Otherwise there is no edge."""
    draw: int = 1


# Nothing may be tuned on these sources, so nothing runs on them by default.
SEALED = ("vowels", "digits")
PLANTINGS = {
    source + suffix: Planting(source=source, data_kind=kind, is_chain="chain" in suffix)
    for source in ("hydraulic", "tunnel", "mice", "faces", "objects", *SEALED)
    for suffix, kind in dict[str, DataKind](
        {
            "-pairs": "pairs",
            "-chain": "pairs",
            "-environments": "environments",
            "-chain-environments": "environments",
        }
    ).items()
}
PLANTINGS |= {
    f"hydraulic-pairs-{draw}": PLANTINGS["hydraulic-pairs"].model_copy(update={"draw": draw})
    for draw in range(2, 6)
}
REAL_TASKS |= {
    # Draws share their title, and so a row of the table.
    name: RealEntry(
        f"{each.source.title()} {each.data_kind}{', chain' * each.is_chain}",
        "planted",
        megabytes=40 if each.source in ("faces", "objects") else 10,
    )
    for name, each in PLANTINGS.items()
}


class RealTask(Task):
    """One of `REAL_TASKS`."""

    kind: Literal["real"] = "real"
    task: str
    planting: Planting | None = None
    seed: Seed = 0
    """Of the planting."""
    folder: str | None = None
    """Where its source lies, if that is never downloaded."""

    @property
    def name(self) -> str:
        return f"real-{self.task}"

    @property
    def implementation(self) -> str:
        return f"wscrl.data.datasets.real:{REAL_TASKS[self.task].reader}"

    @property
    def is_observed(self) -> bool:
        return REAL_TASKS[self.task].is_observed

    def hints_for(self, method: str) -> tuple[Hint, ...]:
        return () if method in NEED_NO_HINTS else ("count", "targets")


TaskSpec = Annotated[
    AwkwardTask | DrawnTask | SeriesTask | DerivedTask | RealTask, Field(discriminator="kind")
]
AnyDataset = Annotated[DatasetSpec | TaskSpec, Field(discriminator="kind")]


def stored_spec(fields: object) -> AnyDataset:
    """From the `dataset` of a manifest's job."""
    return TypeAdapter(AnyDataset).validate_python(fields)


class Benchmark(Spec):
    """An experiment on tasks."""

    def datasets(self) -> list[TaskSpec]:
        raise NotImplementedError

    def methods_on(self, task: TaskSpec) -> tuple[str, ...]:
        return (AUTO,)

    def specs_on(self, task: TaskSpec, method: str) -> list[MethodSpec]:
        """Of several, the model with the lowest validation loss is kept."""
        return [METHODS[method].spec()]
