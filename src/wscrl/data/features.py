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
DEPTH_DIRECTIONS = 3
LEAST_GENES = 50  # Among fewer, those directions would hold much of the variables too.


class Features(nn.Module):
    """Columns are standardised. Images, and very many columns, become principal components.

    Those of a screen's genes are blind to the directions in which a cell's depth moves them.
    """

    def __init__(self, shape: tuple[int, ...], is_screen: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self.is_image = len(shape) == 3
        size = math.prod(shape)
        # In float64, since a sensor's offset can dwarf its changes.
        self.mean = nn.Buffer(torch.zeros(size, dtype=torch.float64))
        self.scale = nn.Buffer(torch.full((size,), 255.0, dtype=torch.float64))
        self.hides_depth = is_screen and size >= LEAST_GENES
        directions = size - DEPTH_DIRECTIONS * self.hides_depth
        self.width = min(directions, IMAGE_COMPONENTS if self.is_image else MOST_COLUMNS)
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
            scaled = torch.cat([*map(self._scaled, self._chunks(rows))])
            if self.hides_depth:
                axes = _axes_by_skew(scaled) if rows.min() < 0 else self._depth_axes()
                scaled -= scaled @ axes @ axes.T
                self.pca.fit(scaled, 0)
                # Beside a constant gene, the last components could take those directions up again.
                self.pca.axes.sub_(axes @ (axes.T @ self.pca.axes))
            else:
                self.pca.fit(scaled, 0.25 * self.is_image)

    def encode(self, x: NDArray[Any]) -> Tensor:
        parts = map(self._scaled, self._chunks(x))
        return torch.cat([self.pca.encode(part) if self.pca else part for part in parts])

    def decode(self, features: Tensor) -> NDArray[np.float64]:
        """In the observations' own units and shape."""
        scaled = self.pca.decode(features) if self.pca else features
        return (scaled * self.scale + self.mean).unflatten(1, self.shape).numpy()

    def _depth_axes(self) -> Tensor:
        """Orthonormal, shape (genes, DEPTH_DIRECTIONS).

        Scaled counts still show the depth, since a shallow cell has more zeros. And when abundant
        genes rise, all others fall, by an amount that is curved in the variables. Both move a gene
        by a smooth function of its mean m, the second by the slope of log(1 + count), 1 - exp(-m).
        """
        slopes = -torch.expm1(-self.mean.clamp(min=0))
        powers = slopes[:, None] ** torch.arange(1, DEPTH_DIRECTIONS + 1)
        return torch.linalg.qr(powers / self.scale[:, None]).Q.float()

    def _chunks(self, x: NDArray[Any]) -> list[NDArray[Any]]:
        step = -(-CHUNK_VALUES // len(self.mean))
        return [x[start : start + step] for start in range(0, len(x), step)]

    def _scaled(self, x: NDArray[Any]) -> Tensor:
        return ((torch.from_numpy(x.astype(float)).flatten(1) - self.mean) / self.scale).float()


def _axes_by_skew(scaled: Tensor) -> Tensor:
    """The depth's axes for genes that were centred: the rarer a gene, the more it is skewed."""
    ranks = scaled.pow(3).mean(dim=0).argsort().argsort() / scaled.shape[1]
    return torch.linalg.qr(ranks[:, None] ** torch.arange(DEPTH_DIRECTIONS)).Q
