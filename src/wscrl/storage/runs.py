"""The files of one training run."""

import json

from safetensors.numpy import load

from wscrl.storage.records import Record, Workspace
from wscrl.storage.shards import Arrays

MODEL = "model.safetensors"
PICTURES = "pictures.safetensors"
# The first test pairs, whose frames and replays Figure 5 sets side by side.
PICTURED_PAIRS = 64
# The test split of an image dataset again, with slight pixel noise.
NOISY = "noisy"
HISTORY = "history.jsonl"


def codes_file(split: str) -> str:
    return f"codes-{split}.safetensors"


def read_codes(fit: Record, split: str) -> Arrays:
    """`z` and `z_after`, each (pairs, variables, width), and `target` if it is inferred."""
    return load(fit.read(codes_file(split)))


def write_history(workspace: Workspace, history: list[dict[str, float]]) -> None:
    workspace.write(HISTORY, "".join(json.dumps(point) + "\n" for point in history).encode())


def read_history(fit: Record) -> list[dict[str, float]]:
    return [json.loads(line) for line in fit.read(HISTORY).splitlines()]


def read_pictures(record: Record) -> Arrays:
    """8-bit images (..., height, width, 3) by name, with what else their figure needs."""
    return load(record.read(PICTURES))
