"""Jobs: everything that one stage needs to know, and nothing else."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, TypeAdapter

from wscrl.config.base import Seed, Spec, fingerprint
from wscrl.config.datasets import DatasetSpec
from wscrl.config.environments import Family as UnpairedFamily
from wscrl.config.environments import RealTask
from wscrl.config.evaluation import DcdiSpec, DciSpec, Discovery, EncoSpec, HeuristicSpec
from wscrl.config.methods import Finder
from wscrl.config.scenes import Reduction, SceneSpec
from wscrl.config.trust import Family
from wscrl.io.store.layout import (
    experiment_path,
    images_path,
    manifest_path,
    run_folder,
    views_path,
)


class Job(Spec):
    """A unit of work. Its digest covers its settings and, through `needs`, all upstream."""

    pattern: ClassVar[str]
    """Where its record lies, with its fields in braces."""
    covers_what_is_done: ClassVar[bool] = False
    """Its needs depend on which experiments were asked for or are finished."""

    stage: str
    preset: str
    needs: dict[str, str] = Field(default_factory=dict)
    """The records to read, each with the digest of the job that must have written it."""
    code: str = ""
    """A hash of this stage's code and of all code upstream."""

    @property
    def record(self) -> str:
        """The file written last, below the preset's results folder."""
        return self.pattern.format_map(vars(self))

    @property
    def random_seed(self) -> int | None:
        """The seed of the job's own random draws, if it makes any."""
        return getattr(self, "seed", None)

    def digest(self) -> str:
        """Leaves the code out, so that results stay readable after an upgrade."""
        return fingerprint(self.model_dump_json(exclude={"code"}))


class GenerateJob(Job):
    stage: Literal["generate"] = "generate"
    dataset: DatasetSpec
    pattern = manifest_path("{dataset}")

    @property
    def record(self) -> str:
        return manifest_path(self.dataset.name)

    @property
    def random_seed(self) -> int:
        return self.dataset.seed


class DownloadJob(Job):
    stage: Literal["download"] = "download"
    pattern = "objects/download.json"


class RenderJob(Job):
    """Renders the items from `start` up to `stop`, of `total`, in one part of a dataset."""

    stage: Literal["render"] = "render"
    dataset: str
    scene: SceneSpec
    mesh: str | None
    part: str
    """The basis, whose items are positions, or a split, whose items are pairs."""
    start: int
    stop: int
    total: int
    pattern = "rendered/{dataset}/{part}-{start}.json"


class AssembleJob(Job):
    stage: Literal["assemble"] = "assemble"
    dataset: str
    pattern = images_path("{dataset}")


class ReduceJob(Job):
    stage: Literal["reduce"] = "reduce"
    dataset: str
    reduction: Reduction
    pattern = "reduced/{dataset}/reduce.json"
    seed: ClassVar[int] = 0


class RunJob(Job):
    """A stage of one dataset, method and seed."""

    dataset: str
    method: str
    seed: Seed
    pattern = run_folder("{dataset}", "{method}", "{seed}") + "/{stage}.json"

    def record_of(self, stage: str) -> str:
        return self.pattern.format_map(vars(self) | {"stage": stage})


class FitJob(RunJob):
    stage: Literal["fit"] = "fit"
    settings: dict[str, Any]
    sweep: list[dict[str, Any]] = Field(default_factory=list)
    """Further settings. The model with the lowest validation loss is kept."""


class DiscoverJob(RunJob):
    stage: Literal["discover"] = "discover"
    finders: dict[str, Finder]
    enco: EncoSpec | None
    heuristic: HeuristicSpec | None
    released_enco: EncoSpec | None = None


class ScoreJob(RunJob):
    stage: Literal["score"] = "score"
    dci: DciSpec


class ControlJob(Job):
    stage: Literal["control"] = "control"
    dataset: str
    enco: EncoSpec
    released_enco: EncoSpec | None
    pattern = "controls/{dataset}.json"
    seed: ClassVar[int] = 0


class SelectJob(Job):
    stage: Literal["select"] = "select"
    dataset: str
    method: str
    pattern = "runs/{dataset}/{method}/median/select.json"


class DepictJob(Job):
    stage: Literal["depict"] = "depict"
    dataset: str
    method: str
    pattern = views_path("{dataset}", "{method}")


class CompareJob(Job):
    stage: Literal["compare"] = "compare"
    dataset: str
    settings: Discovery
    enco: EncoSpec
    heuristic: HeuristicSpec
    pattern = "discovery/{dataset}.json"
    seed: ClassVar[int] = 0


class SimulateJob(Job):
    """The random models from `start` up to `stop` of one sortability study."""

    stage: Literal["simulate"] = "simulate"
    study: str
    settings: dict[str, Any]
    seed: Seed
    start: int
    stop: int
    pattern = "sortability/{study}-{start}.json"


class TrialJob(Job):
    """The systems from `start` up to `stop` of one family of `trust`."""

    stage: Literal["trial"] = "trial"
    family: Family
    seed: Seed
    start: int
    stop: int
    pattern = "trust/{family}-{start}.json"


class ContestJob(Job):
    """One method on all systems of one case of `environments`.

    The case is a family and a size, or else the name of a dataset that loses its pairing.
    """

    stage: Literal["contest"] = "contest"
    case: str
    entrant: str
    settings: list[dict[str, Any]]
    drawn: tuple[UnpairedFamily, int] | None
    systems: int
    samples: int
    seed: Seed
    pattern = "environments/{case}/{entrant}.json"


class FetchJob(Job):
    stage: Literal["fetch"] = "fetch"
    folder: str | None
    pattern = "real/files/fetch.json"


class PhotographsJob(Job):
    stage: Literal["fetch_photographs"] = "fetch_photographs"
    pattern = "real/photographs/fetch.json"


class MeasureJob(Job):
    """All methods, or all graph finders, on one real task."""

    stage: Literal["measure"] = "measure"
    task: RealTask
    settings: dict[str, list[dict[str, Any]]]
    enco: EncoSpec
    dcdi: DcdiSpec
    pattern = "real/{task}.json"
    seed: ClassVar[int] = 0


class CollectJob(Job):
    stage: Literal["collect"] = "collect"
    experiment: str
    label: str
    """The preset's name, marked if this experiment's settings differ from it."""
    budgets: dict[str, str]
    departures: dict[str, str]
    unstated: dict[str, str] = Field(default_factory=dict)
    """For each method, the settings of `paper` that the supplement does not give."""
    preset_settings: str = ""
    """A hash of the preset's own settings for it. Parts with the same one belong together."""
    pattern = experiment_path("{experiment}")


class ReportJob(Job):
    covers_what_is_done = True


class SummariseJob(ReportJob):
    stage: Literal["summarise"] = "summarise"
    published: str
    """A checksum of the published values, and of the snapshot's values under `paper`."""
    pattern = "summary.json"


class FigureJob(ReportJob):
    stage: Literal["draw"] = "draw"
    name: str
    pattern = "figures/{name}.json"


class TableJob(ReportJob):
    stage: Literal["tabulate"] = "tabulate"
    name: str
    pattern = "tables/{name}.json"


class PageJob(ReportJob):
    stage: Literal["present"] = "present"
    templates: str
    """A hash of the page's templates and of the published values."""
    pattern = "report.json"


class SnapshotJob(ReportJob):
    stage: Literal["snapshot"] = "snapshot"
    pattern = "snapshot.json"


def record_globs(kind: type[Job] = Job) -> set[str]:
    """Every record's path below a preset's results matches one of these."""
    own = {re.sub(r"{\w+}", "*", kind.pattern)} if "pattern" in vars(kind) else set()
    return own.union(*map(record_globs, kind.__subclasses__()))


ANY_JOB: TypeAdapter[Job] = TypeAdapter(
    Annotated[
        GenerateJob
        | DownloadJob
        | RenderJob
        | AssembleJob
        | ReduceJob
        | DepictJob
        | FitJob
        | DiscoverJob
        | ScoreJob
        | ControlJob
        | SelectJob
        | CompareJob
        | SimulateJob
        | TrialJob
        | ContestJob
        | FetchJob
        | PhotographsJob
        | MeasureJob
        | CollectJob
        | SummariseJob
        | FigureJob
        | TableJob
        | PageJob
        | SnapshotJob,
        Field(discriminator="stage"),
    ]
)
