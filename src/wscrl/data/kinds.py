"""The kinds of data, whose observations are tensors or images that are read as they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wscrl.config.base import DataKind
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
        prefetch: Starts to load some of the source's rows, if that is slow work for the CPU.
    """

    load: Callable[[Tensor], Tensor]
    rows: Tensor
    resolution: int
    prefetch: Callable[[Tensor], None] | None = None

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


class Data(tuple[Observations, Observations]):
    """Observations and what goes with each of them, row by row. A batch of both feeds a loss.

    Attributes:
        keys: The two parts' names in stored shards.
    """

    keys: ClassVar[tuple[str, str]]

    def __new__(cls, x: Observations, other: Observations) -> Self:
        return super().__new__(cls, (x, other))

    def __getnewargs__(self) -> tuple[Observations, ...]:
        return tuple(self)

    @property
    def x(self) -> Observations:
        return self[0]

    def first(self, count: int) -> Self:
        return type(self)(*(part[:count] for part in self))

    def batch(self, size: int, generator: torch.Generator, step: int) -> tuple[Tensor, Tensor]:
        """Rows drawn with replacement, on the data's own device.

        Images that can be prefetched load those of the next step meanwhile. So their rows follow
        from the seed and the step, and not from the generator's state.
        """
        if isinstance(self.x, Images) and self.x.prefetch:
            rows, coming = (self._rows_at(each, size, generator) for each in (step, step + 1))
            for half in self:
                if isinstance(half, Images) and half.prefetch:
                    half.prefetch(half.rows[coming])
        else:
            rows = torch.randint(len(self.x), (size,), generator=generator, device=self.x.device)
        return self[0].index_select(0, rows), self[1].index_select(0, rows)

    def _rows_at(self, step: int, size: int, generator: torch.Generator) -> Tensor:
        rows = np.random.default_rng([generator.initial_seed(), step]).integers(
            len(self.x), size=size
        )
        return torch.from_numpy(rows).to(self.x.device)

    def chunks(self, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Consecutive rows, as `chunks` cuts the observations."""
        size = _rows_at_once(self.x, size)
        return zip(chunks(self[0], size), chunks(self[1], size), strict=True)


class Pairs(Data):
    """Observations before and after an intervention."""

    keys = ("x", "x_after")


class Environments(Data):
    """Unpaired observations, and the number of the environment that each comes from."""

    keys = ("x", "environment")


class Series(Data):
    """Rows of a log in the order of time, and the context of each.

    A context is the rows before, the latest first, and then the actions that act on this row.
    `SeriesSizes.split` takes it apart.
    """

    keys = ("x", "context")


KINDS: dict[DataKind, type[Data]] = {"pairs": Pairs, "environments": Environments}


def chunks(x: Observations, size: int) -> Iterator[Tensor]:
    """Consecutive rows, at most `size` at a time and fewer if they are large."""
    if isinstance(x, Tensor):
        return iter(x.split(size))
    return map(x.load, x.rows.split(_rows_at_once(x, size)))


def _rows_at_once(x: Observations, most: int) -> int:
    if isinstance(x, Tensor):
        return most
    return min(most, -(-PIXELS_PER_CHUNK[x.device.type] // x.resolution**2))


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
