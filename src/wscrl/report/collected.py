"""An experiment's collected results: all that tables and figures start from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from wscrl.io.store.layout import images_path, manifest_path, run_folder, views_path
from wscrl.io.store.records import Record
from wscrl.report.outputs import IN_PART


@dataclass(frozen=True)
class Result:
    """One run under one of its reported names.

    Attributes:
        model: The method that was trained, such as "ilcm".
        method: The name it is reported under, such as "ilcm-e".
        metrics: Empty if the run diverged. None marks an undefined value.
        graph: The learned adjacency, relabelled to the true variables.
        latent_of: For each true variable, the latent matched to it; None if there are too few.
        unconverged: Its validation loss was still falling when it stopped, or had risen.
        collapsed: It fails a check of ILCM's that needs no truth.
    """

    dataset: str
    model: str
    method: str
    seed: int
    selected: bool
    diverged: bool
    metrics: dict[str, float | None]
    graph: list[list[int]] | None
    latent_of: list[int] | None
    unconverged: bool = False
    collapsed: bool = False


@dataclass(frozen=True)
class DatasetFacts:
    """`adjacency` is None for a user's dataset without a true graph."""

    variables: list[str]
    adjacency: list[list[int]] | None


@dataclass(frozen=True)
class Collected:
    """The record of one experiment, unpacked.

    Attributes:
        controls: For each dataset, ENCO's errors on its true variables.
    """

    root: Path
    record: Record
    datasets: dict[str, DatasetFacts]
    results: list[Result]
    controls: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, root: Path, record: Record) -> Self:
        return cls(
            root,
            record,
            {name: DatasetFacts(**facts) for name, facts in record.content["datasets"].items()},
            [Result(**result) for result in record.content["results"]],
            record.content.get("controls", {}),
        )

    @classmethod
    def all_in(cls, root: Path, records: Iterable[Record]) -> list[Self]:
        return [cls.of(root, record) for record in records]

    @property
    def name(self) -> str:
        return str(self.record.job["experiment"])

    @property
    def is_partial(self) -> bool:
        return self.label.endswith(IN_PART)

    def runs(self, dataset: str, method: str) -> list[Result]:
        """Every seed, under one reported name."""
        return [run for run in self.results if (run.dataset, run.method) == (dataset, method)]

    @property
    def label(self) -> str:
        """The preset's name, marked if the experiment's settings differ from it."""
        return str(self.record.job["label"])

    def manifest(self, dataset: str) -> Record:
        return self._upstream(manifest_path(dataset))

    def fit(self, result: Result) -> Record:
        return self._upstream(f"{run_folder(result.dataset, result.model, result.seed)}/fit.json")

    def images(self, dataset: str) -> Record:
        return self._upstream(images_path(dataset))

    def views(self, dataset: str, model: str) -> Record | None:
        """The pictures of a method's median run, if the method was run."""
        name = views_path(dataset, model)
        return self._upstream(name) if name in self.record.inputs else None

    def records(self, stage: str | None = None) -> list[Record]:
        """Those that were collected, or those of one stage, in order."""
        return [
            record
            for record in map(self._upstream, self.record.inputs)
            if stage in (None, record.job["stage"])
        ]

    def task_scores(self) -> Iterator[tuple[Record, dict[str, Any]]]:
        """Each row of scores of an experiment on tasks, with its task's manifest."""
        manifests = {each.path.parent.name: each for each in self.records("generate")}
        for score in self.records("score"):
            for row in score.content["rows"]:
                yield manifests[score.job["dataset"]], row

    def _upstream(self, name: str) -> Record:
        return self.record.upstream(self.root, name)


def origin_of(experiment: Collected) -> dict[str, Any]:
    """Over every record that it collected, which may differ in commit and hardware."""
    made = [record.provenance for record in experiment.records()] or [experiment.record.provenance]
    libraries = {f"{k} {v}" for each in made for k, v in each.get("libraries", {}).items()}
    generated = [record.job["dataset"] for record in experiment.records("generate")]
    return {
        "preset": experiment.label,
        "data_seeds": sorted({dataset["seed"] for dataset in generated if "seed" in dataset}),
        "commits": sorted({each.get("commit") or "unknown" for each in made}),
        "hardware": sorted({each.get("device") or "unknown" for each in made}),
        "libraries": sorted(libraries),
    }
