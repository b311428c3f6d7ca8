"""A dataset's arrays and frames, in safetensors shards that its records list."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load

from wscrl.arrays import Adjacency, Pixels
from wscrl.config.base import DataKind
from wscrl.io.store.records import Record

Arrays = dict[str, NDArray[Any]]
# Each split's observations and truth, and the facts for the manifest.
Stored = tuple[dict[str, tuple[Arrays, Arrays]], dict[str, Any]]


def facts_of(
    kind: DataKind, adjacency: Adjacency, names: Sequence[str] = (), **further: Any
) -> dict[str, Any]:
    """What a task's manifest says beside its splits."""
    variables = [*names] or [f"z{i}" for i in range(len(adjacency))]
    graph = adjacency.astype(int).tolist()
    return {"kind": kind, "variables": variables, "adjacency": graph, **further}


def read_shards(manifest: Record, entry: dict[str, Any]) -> Arrays:
    """The arrays of one entry of the manifest, joined over its shards."""
    shards = [load(manifest.read(name)) for name in entry["shards"]]
    return {key: np.concatenate([shard[key] for shard in shards]) for key in entry["shapes"]}


def read_observations(manifest: Record, split: str) -> Arrays:
    """`x`, and row by row `x_after` or `environment`."""
    return read_shards(manifest, manifest.content["splits"][split]["observations"])


def scored_split(manifest: Record) -> str:
    """A task without a test split is scored on the rows that were fitted."""
    return "test" if "test" in manifest.content["splits"] else "train"


# Larger frames are JPEGs: a dataset of 512 × 512 pixels would otherwise not fit most disks.
MAX_LOSSLESS_SIZE = 128


def pack(frames: Iterable[Pixels]) -> Arrays:
    """Frame i is `bytes[offsets[i] : offsets[i + 1]]`, a PNG or JPEG file."""
    stream = BytesIO()
    offsets = [0]
    for frame in frames:
        file = BytesIO()
        kind = "PNG" if len(frame) <= MAX_LOSSLESS_SIZE else "JPEG"
        Image.fromarray(frame).save(file, kind, quality=95, subsampling=0)
        offsets.append(offsets[-1] + stream.write(file.getvalue()))
    return {"bytes": np.frombuffer(stream.getvalue(), np.uint8), "offsets": np.array(offsets)}


def unpack(file: Pixels) -> Pixels:
    """One frame (height, width, 3) from its slice of `bytes`."""
    return np.asarray(Image.open(BytesIO(file.tobytes()), formats=["PNG", "JPEG"]))
