"""A dataset's arrays and frames, in safetensors shards that its records list."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load

from wscrl.arrays import Pixels
from wscrl.io.store.records import Record

Arrays = dict[str, NDArray[Any]]


def read_shards(manifest: Record, entry: dict[str, Any]) -> Arrays:
    """The arrays of one entry of the manifest, joined over its shards."""
    shards = [load(manifest.read(name)) for name in entry["shards"]]
    return {key: np.concatenate([shard[key] for shard in shards]) for key in entry["shapes"]}


def read_observations(manifest: Record, split: str) -> Arrays:
    """`x` and `x_after`, each (pairs, features)."""
    return read_shards(manifest, manifest.content["splits"][split]["observations"])


# Larger frames are JPEGs: a dataset of 512 × 512 pixels would otherwise not fit most disks.
MAX_LOSSLESS_SIZE = 128


def pack(frames: Iterable[Pixels]) -> Arrays:
    """Frame i is `bytes[offsets[i] : offsets[i + 1]]`, a PNG or JPEG file."""
    stream, offsets = BytesIO(), [0]
    for frame in frames:
        file, kind = BytesIO(), "PNG" if len(frame) <= MAX_LOSSLESS_SIZE else "JPEG"
        Image.fromarray(frame).save(file, kind, quality=95, subsampling=0)
        offsets.append(offsets[-1] + stream.write(file.getvalue()))
    return {"bytes": np.frombuffer(stream.getvalue(), np.uint8), "offsets": np.array(offsets)}


def unpack(file: Pixels) -> Pixels:
    """One frame (height, width, 3) from its slice of `bytes`."""
    return np.asarray(Image.open(BytesIO(file.tobytes()), formats=["PNG", "JPEG"]))
