"""Where each result lies below a preset's folder, and the files of one run."""

import json
from pathlib import Path

from safetensors.numpy import load

from wscrl.io.store.records import Record
from wscrl.io.store.shards import Arrays

MODEL = "model.safetensors"
PICTURES = "pictures.safetensors"
# The first test pairs, whose frames and replays Figure 5 sets side by side.
PICTURED_PAIRS = 64
# The test split of an image dataset again, with slight pixel noise.
NOISY = "noisy"
HISTORY = "history.jsonl"
# ILCM-E's graph under the schedule of ENCO that the authors released.
RELEASED_GRAPH = "ilcm-e-released"


def codes_file(split: str) -> str:
    return f"codes-{split}.safetensors"


def read_codes(fit: Record, split: str) -> Arrays:
    """`z` and `z_after`, each (pairs, variables, width), and `target` if it is inferred."""
    return load(fit.read(codes_file(split)))


def history_file(history: list[dict[str, float]]) -> bytes:
    return "".join(json.dumps(point) + "\n" for point in history).encode()


def read_history(fit: Record) -> list[dict[str, float]]:
    return [json.loads(line) for line in fit.read(HISTORY).splitlines()]


def read_pictures(record: Record) -> Arrays:
    """8-bit images (..., height, width, 3) by name, with what else their figure needs."""
    return load(record.read(PICTURES))


SCORECARD = "scorecard.csv"
VERDICTS = "verdicts.csv"
# For the tables and figures that are made from the snapshot.
REDRAWN = "results/redrawn"


def snapshot_folder(root: Path) -> Path:
    """For a preset's results folder. That of `paper` lies inside that of `laptop`."""
    folder = root.with_name("snapshot")
    return folder / "paper" if root.name == "paper" else folder


def paper_scorecard(root: Path) -> Path | None:
    """The values under `paper` that another preset's scorecard shows beside its own, if any."""
    path = snapshot_folder(root.with_name("paper")) / SCORECARD
    return path if root.name != "paper" and path.is_file() else None


def results_root(preset: str) -> str:
    """A preset's results folder, below the working directory."""
    return f"results/{preset}"


def manifest_path(dataset: str) -> str:
    """Where a dataset's record lies, below the preset's results folder."""
    return f"data/{dataset}/manifest.json"


def images_path(dataset: str) -> str:
    """Where the record of a dataset's images lies."""
    return f"rendered/{dataset}/images.json"


def run_folder(dataset: str, method: str, seed: int | str) -> str:
    """Where one training run's files lie, below the preset's results folder."""
    return f"runs/{dataset}/{method}/seed-{seed}"


def views_path(dataset: str, method: str) -> str:
    """Where the record of the median run's pictures lies."""
    return f"runs/{dataset}/{method}/median/depict.json"


def experiment_path(experiment: str) -> str:
    """Where an experiment's collected results lie, below the preset's results folder."""
    return f"experiments/{experiment}.json"
