"""An experiment's collected results: all that tables and figures start from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from wscrl.errors import InputError
from wscrl.specs.jobs import manifest_path, run_folder
from wscrl.storage.records import Record, Workspace, checksum, read_record


@dataclass(frozen=True)
class Result:
    """One run under one of its reported names.

    Attributes:
        model: The method that was trained, such as "ilcm".
        method: The name it is reported under, such as "ilcm-e".
        metrics: Empty if the run diverged. None marks an undefined value.
        graph: The learned adjacency, relabelled to the true variables.
        latent_of: For each true variable, the latent matched to it.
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


@dataclass(frozen=True)
class DatasetFacts:
    variables: list[str]
    adjacency: list[list[int]]


@dataclass(frozen=True)
class Collected:
    """The record of one experiment, unpacked."""

    root: Path
    record: Record
    datasets: dict[str, DatasetFacts]
    results: list[Result]

    @classmethod
    def all_in(cls, workspace: Workspace) -> list[Self]:
        return [
            cls(
                workspace.root,
                record,
                {name: DatasetFacts(**facts) for name, facts in record.content["datasets"].items()},
                [Result(**result) for result in record.content["results"]],
            )
            for record in workspace.inputs_from("collect")
        ]

    @property
    def label(self) -> str:
        """The preset's name, marked if the experiment's settings differ from it."""
        return str(self.record.job["label"])

    def manifest(self, dataset: str) -> Record:
        return self._upstream(manifest_path(dataset))

    def fit(self, result: Result) -> Record:
        return self._upstream(f"{run_folder(result.dataset, result.model, result.seed)}/fit.json")

    def _upstream(self, name: str) -> Record:
        path = self.root / name
        if not path.is_file() or checksum(path.read_bytes()) != self.record.inputs[name]:
            raise InputError(
                f"{path} is missing or has changed. Delete {self.record.path} and run again."
            )
        return read_record(path)
