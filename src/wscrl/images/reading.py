"""From the records of a rendered dataset to its images."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load
from torch import Tensor

from wscrl.arrays import Pixels
from wscrl.images.base import Images
from wscrl.images.composed import compose
from wscrl.specs.jobs import RenderJob
from wscrl.storage.frames import unpack
from wscrl.storage.records import Record
from wscrl.storage.shards import read_observations

ImagePairs = tuple[Images, Images]


def read_images(
    manifest: Record, shards: list[Record], device: torch.device, threads: int = 1
) -> dict[str, ImagePairs]:
    """Every split's images. The scene's controls stay inside them."""
    scene = RenderJob.model_validate(shards[0].job).scene
    parts: dict[str, list[Record]] = {}
    for shard in sorted(shards, key=lambda shard: shard.job["start"]):
        parts.setdefault(shard.job["part"], []).append(shard)
    if "basis" not in parts:
        return {split: _stored(parts[split], scene.resolution, device, threads) for split in parts}

    layers = (load(shard.read(shard.content["shard"]))["layers"] for shard in parts["basis"])
    basis = torch.cat([*layers]).to(device).float()

    def composed(controls: Tensor) -> Images:
        rows = torch.arange(len(controls), device=device)
        return Images(lambda rows: compose(scene, basis, controls[rows]), rows, scene.resolution)

    images = {}
    for split in manifest.content["splits"]:
        arrays = read_observations(manifest, split)
        before, after = (torch.from_numpy(arrays[key]).to(device) for key in ("x", "x_after"))
        images[split] = composed(before), composed(after)
    return images


def _stored(
    shards: list[Record], resolution: int, device: torch.device, threads: int
) -> ImagePairs:
    """Frames are read from the disk and decoded one batch at a time."""
    places: list[tuple[Path, int, int]] = []
    for shard in shards:
        offsets = load(shard.read(shard.content["shard"]))["offsets"].tolist()
        path = shard.path.with_name(shard.content["shard"])
        places += [(path, start, stop) for start, stop in pairwise(offsets)]

    files = {path: safe_open(path, "numpy") for path in {path for path, _, _ in places}}
    pool = ThreadPoolExecutor(threads)

    def frame(row: int) -> Pixels:
        path, start, stop = places[row]
        return unpack(files[path].get_slice("bytes")[start:stop])

    def decode(rows: Tensor) -> Tensor:
        frames = list(pool.map(frame, rows.tolist()))
        return torch.from_numpy(np.stack(frames)).to(device).flatten(1) / 255

    rows = torch.arange(len(places), device=device)
    return Images(decode, rows[::2], resolution), Images(decode, rows[1::2], resolution)
