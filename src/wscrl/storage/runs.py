"""The files of one training run."""

import json

from safetensors.numpy import load

from wscrl.storage.records import Record
from wscrl.storage.shards import Arrays

MODEL = "model.safetensors"
HISTORY = "history.jsonl"


def codes_file(split: str) -> str:
    return f"codes-{split}.safetensors"


def read_codes(fit: Record, split: str) -> Arrays:
    """`z` and `z_after`, each (pairs, variables, width), and `target` if it is inferred."""
    return load(fit.read(codes_file(split)))


def read_history(fit: Record) -> list[dict[str, float]]:
    return [json.loads(line) for line in fit.read(HISTORY).splitlines()]
