"""A dataset's arrays, in safetensors shards that its manifest lists."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from wscrl.io.records import Record

Arrays = dict[str, NDArray[Any]]


def read_shards(manifest: Record, entry: dict[str, Any]) -> Arrays:
    """The arrays of one entry of the manifest, joined over its shards."""
    shards = [load(manifest.read(name)) for name in entry["shards"]]
    return {key: np.concatenate([shard[key] for shard in shards]) for key in entry["shapes"]}


def read_observations(manifest: Record, split: str) -> Arrays:
    """`x` and `x_after`, each (pairs, features)."""
    return read_shards(manifest, manifest.content["splits"][split]["observations"])
