"""Images rendered one by one, compressed and packed into a shard."""

from collections.abc import Iterable
from io import BytesIO

import numpy as np
from PIL import Image

from wscrl.arrays import Pixels
from wscrl.io.shards import Arrays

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
