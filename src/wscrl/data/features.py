"""From a user's observations to a few well-scaled features, and back."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from wscrl.nn.whitening import Pca

MOST_COLUMNS = 200
IMAGE_COMPONENTS = 32
# These two bound the memory: the values that statistics are taken from, and those scaled at once.
SAMPLE_VALUES = 50_000_000
CHUNK_VALUES = 2_000_000


class Features(nn.Module):
    """Columns are standardised. Images, and very many columns, become principal components."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape
        self.is_image = len(shape) == 3
        size = math.prod(shape)
        # In float64, since a sensor's offset can dwarf its changes.
        self.mean = nn.Buffer(torch.zeros(size, dtype=torch.float64))
        self.scale = nn.Buffer(torch.full((size,), 255.0, dtype=torch.float64))
        self.width = min(size, IMAGE_COMPONENTS if self.is_image else MOST_COLUMNS)
        self.pca = Pca(size, self.width) if self.width < size else None

    def fit(self, x: NDArray[Any]) -> None:
        rows = x[: max(2 * MOST_COLUMNS, SAMPLE_VALUES // len(self.mean))]
        if not self.is_image:
            spread = np.where(np.ptp(rows.astype(float), axis=0) > 0, rows.std(0, dtype=float), 1)
            self.mean.copy_(torch.from_numpy(rows.mean(axis=0, dtype=float)))
            self.scale.copy_(torch.from_numpy(spread))
        if self.pca:
            # With fewer rows than components, repeats keep the shapes right.
            rows = np.resize(rows, (max(len(rows), self.width + 10), *self.shape))
            self.pca.fit(torch.cat([*map(self._scaled, self._chunks(rows))]), 0.25 * self.is_image)

    def encode(self, x: NDArray[Any]) -> Tensor:
        parts = map(self._scaled, self._chunks(x))
        return torch.cat([self.pca.encode(part) if self.pca else part for part in parts])

    def decode(self, features: Tensor) -> NDArray[np.float64]:
        """In the observations' own units and shape."""
        scaled = self.pca.decode(features) if self.pca else features
        return (scaled * self.scale + self.mean).unflatten(1, self.shape).numpy()

    def _chunks(self, x: NDArray[Any]) -> list[NDArray[Any]]:
        step = -(-CHUNK_VALUES // len(self.mean))
        return [x[start : start + step] for start in range(0, len(x), step)]

    def _scaled(self, x: NDArray[Any]) -> Tensor:
        return ((torch.from_numpy(x.astype(float)).flatten(1) - self.mean) / self.scale).float()
