"""Frames that stay on the disk, and are decoded one batch at a time."""

from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load
from torch import Tensor

from wscrl.arrays import Pixels
from wscrl.io.store.records import Record
from wscrl.io.store.shards import unpack

Rows = tuple[int, ...]


class StoredFrames:
    """The frames of one split's shards. A pair's two frames follow each other."""

    def __init__(self, shards: list[Record], device: torch.device, threads: int) -> None:
        self.device = device
        self.places: list[tuple[Path, int, int]] = []
        for shard in shards:
            offsets = load(shard.read(shard.content["shard"]))["offsets"].tolist()
            path = shard.path.with_name(shard.content["shard"])
            self.places += [(path, start, stop) for start, stop in pairwise(offsets)]
        self.files = {path: safe_open(path, "numpy") for path in {p for p, _, _ in self.places}}
        self.decoders = ThreadPoolExecutor(threads)
        self.background = ThreadPoolExecutor(1)
        self.prefetched: dict[Rows, Future[Tensor]] = {}

    def prefetch(self, rows: Tensor) -> None:
        """Start to decode what `load` will be asked for."""
        wanted = tuple(rows.tolist())
        self.prefetched[wanted] = self.background.submit(self._batch, wanted)

    def load(self, rows: Tensor) -> Tensor:
        wanted = tuple(rows.tolist())
        started = self.prefetched.pop(wanted, None)
        frames = started.result() if started else self._batch(wanted)
        return frames.to(self.device, non_blocking=True).flatten(1) / 255

    def _batch(self, rows: Rows) -> Tensor:
        frames = torch.from_numpy(np.stack(list(self.decoders.map(self._frame, rows))))
        return frames.pin_memory() if self.device.type == "cuda" else frames

    def _frame(self, row: int) -> Pixels:
        path, start, stop = self.places[row]
        return unpack(self.files[path].get_slice("bytes")[start:stop])
