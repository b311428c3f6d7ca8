"""Images that behave like a tensor of rows without ever being in memory at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from wscrl.nn.conv import as_planes, as_rows

# A CPU is quickest within its cache, and a GPU when it is full.
PIXELS_PER_CHUNK = {"cpu": 2**17, "cuda": 2**20}
SAMPLE_VALUES = 50_000_000


@dataclass(frozen=True)
class Images:
    """Square RGB images in [0, 1], each flattened from (height, width, 3).

    Attributes:
        load: The images (len(rows), features) at some of the source's rows.
        rows: The source's rows that these images are, on the device that they load to.
    """

    load: Callable[[Tensor], Tensor]
    rows: Tensor
    resolution: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice) -> Self:
        return replace(self, rows=self.rows[index])

    @property
    def device(self) -> torch.device:
        return self.rows.device

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), 3 * self.resolution**2

    def index_select(self, dim: int, index: Tensor) -> Tensor:
        return self.load(self.rows.index_select(dim, index))

    def shrunk(self, resolution: int) -> Self:
        """Averaged down to a size that divides the present one."""
        if resolution == self.resolution:
            return self

        def load(rows: Tensor) -> Tensor:
            planes = as_planes(self.load(rows))
            return as_rows(functional.avg_pool2d(planes, self.resolution // resolution))

        return replace(self, load=load, resolution=resolution)

    def noisy(self, std: float, seed: int) -> Self:
        """With Gaussian pixel noise, drawn afresh at every read."""
        generator = torch.Generator(self.device).manual_seed(seed)

        def load(rows: Tensor) -> Tensor:
            clean = self.load(rows)
            noise = torch.randn(clean.shape, generator=generator, device=self.device)
            return clean.add(noise, alpha=std).clamp_(0, 1)

        return replace(self, load=load)


Observations = Tensor | Images
Pairs = tuple[Observations, Observations]


def chunks(x: Observations, size: int) -> Iterator[Tensor]:
    """Consecutive rows, at most `size` at a time and fewer if they are large."""
    if isinstance(x, Tensor):
        return iter(x.split(size))
    images = -(-PIXELS_PER_CHUNK[x.device.type] // x.resolution**2)
    return map(x.load, x.rows.split(min(size, images)))


def map_rows(function: Callable[[Tensor], Tensor], x: Observations) -> Tensor:
    """A row-wise function of all observations."""
    results = map(function, chunks(x, len(x)))
    first = next(results)
    # Filled in place: small results kept between large chunks fragment the heap by gigabytes.
    whole = first.new_empty(len(x), *first.shape[1:])
    for rows, result in zip(whole.split(len(first)), chain([first], results), strict=True):
        rows.copy_(result.detach())
    return whole


def sample_of(x: Observations) -> Tensor:
    """The first rows, to take statistics from: all that are in memory, or as many as fit."""
    if isinstance(x, Tensor):
        return x
    return map_rows(torch.clone, x[: max(100, SAMPLE_VALUES // x.shape[1])])
