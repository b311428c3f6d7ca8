"""Pictures of a few small objects on a still background, as each one's place, size and colour.

Principal components cannot follow an object that is small beside its path: two far places look
equally different, however far. A soft argmax over the pixels of its colour can.
"""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn

from wscrl.arrays import Pixels
from wscrl.nn.adam import FlatAdam, cosine_rate
from wscrl.nn.mlp import mlp, seeded

SAMPLE = 500  # Pictures in which the background and the objects are looked for.
CHUNK = 200
MOST_COVERED = 0.12  # Of the picture. Objects that cover more are not small.
LEAST_CONTRAST = 0.08  # Of a pixel's range. What differs less is background.
MOST_OBJECTS = 4
# Place (2), radius, elongation (2) and colour (3). Each varies if its quartiles differ by more.
LEAST_RANGE = (0.5, 0.5, 0.25, 0.25, 0.25, 0.03, 0.03, 0.03)
# The networks that paint the objects, and their training.
WIDTH = 40
STEPS = 900
RATE = 0.01
BATCH_IMAGES = 32
BATCH_PIXELS = 64


class Objects(nn.Module):
    """It stands in for `Features`. A network of 1 × 1 convolutions paints each object again.

    Attributes:
        varying: Which of all objects' descriptors are the features.
    """

    is_image = True

    def __init__(self, shape: tuple[int, ...], count: int, width: int) -> None:
        super().__init__()
        self.shape = shape
        self.count = count
        self.width = width
        size = len(LEAST_RANGE)
        self.background = nn.Buffer(torch.zeros(shape[0] * shape[1], 3))
        self.colours = nn.Buffer(torch.zeros(count, 3))
        self.floor = nn.Buffer(torch.tensor(LEAST_CONTRAST))
        self.varying = nn.Buffer(torch.arange(width))
        self.usual = nn.Buffer(torch.zeros(count * size))
        self.spread = nn.Buffer(torch.ones(width))
        self.scale = nn.Buffer(torch.full((int(np.prod(shape)),), 255.0), persistent=False)
        grid = torch.cartesian_prod(*(torch.arange(float(side)) for side in shape[:2]))
        self.grid = nn.Buffer(grid, persistent=False)
        with seeded(0):
            self.sprites = nn.ModuleList(
                mlp([3 + size, WIDTH, WIDTH, 4], "silu") for _ in range(count)
            )

    @classmethod
    def found_in(cls, x: Pixels) -> Self | None:
        """None unless the pictures show a steady number of small objects that travel."""
        sample = x[:SAMPLE] / np.float32(255)
        background = np.median(sample, axis=0)
        contrast = np.linalg.norm(sample - background, axis=3)
        floor = max(LEAST_CONTRAST, 3 * float(np.median(contrast)))
        masks = contrast > floor
        counts = [(np.bincount(ndimage.label(m)[0].ravel())[1:] > 2).sum() for m in masks]
        count = int(np.quantile(counts, 0.85))  # Objects that touch count as one.
        are_small = masks.mean() <= MOST_COVERED
        always_show = np.quantile(counts, 0.02) >= 1
        if not (1 <= count <= MOST_OBJECTS and are_small and always_show):
            return None
        # Faint pixels lie on edges, and mix in the background. Flat, sharp objects have none.
        is_core = contrast > np.quantile(contrast[masks], 0.3)
        cores = sample[is_core if is_core.any() else masks][:20_000]
        tries = (kmeans2(cores, count, minit="++", seed=seed) for seed in range(5))
        colours = min(tries, key=lambda each: np.square(cores - each[0][each[1]]).sum())[0]
        probe = cls(x.shape[1:], count, 0)
        probe.background.copy_(torch.from_numpy(background).flatten(0, 1))
        probe.colours.copy_(torch.from_numpy(colours))
        probe.floor.fill_(floor)
        described = probe._described(x[: 4 * SAMPLE])
        low, usual, high = described.quantile(torch.tensor([0.25, 0.5, 0.75]), dim=0)
        varying = (high - low > torch.tensor(LEAST_RANGE).repeat(count)).nonzero()[:, 0]
        ranges = (high - low).view(count, -1)[:, :2].amax(dim=1)
        radii = usual.view(count, -1)[:, 2]
        if len(varying) < 2 or not (ranges > radii).any():
            return None
        found = cls(x.shape[1:], count, len(varying))
        learned = {"varying": varying, "usual": usual, "spread": described[:, varying].std(dim=0)}
        found.load_state_dict(probe.state_dict() | learned)
        found._learn_sprites(x[: 4 * SAMPLE])
        return found.requires_grad_(False)

    def encode(self, x: NDArray[Any]) -> Tensor:
        return (self._described(x) - self.usual)[:, self.varying] / self.spread

    @torch.no_grad()
    def decode(self, features: Tensor) -> NDArray[np.float64]:
        pixels = torch.arange(len(self.grid))
        chunks = features.float().split(CHUNK // 4)
        parts = [self._painted(part, pixels.expand(len(part), -1)) for part in chunks]
        return 255 * torch.cat(parts).view(-1, *self.shape).double().numpy()

    def _described(self, x: NDArray[Any]) -> Tensor:
        parts = (torch.tensor(x[i : i + CHUNK]) for i in range(0, len(x), CHUNK))
        return torch.cat([self._descriptors(part.flatten(1, 2) / 255) for part in parts])

    def _descriptors(self, images: Tensor) -> Tensor:
        change = images - self.background
        contrast = change.norm(dim=2)
        towards = self.colours[:, None] - self.background
        # An edge pixel mixes its object's colour with the background's, which keeps its direction.
        directions = nn.functional.normalize(towards, dim=2)
        owner = torch.einsum("bpc,kpc->bkp", change, directions).argmax(dim=1)
        contrast *= contrast > self.floor
        rows = []
        for k in range(self.count):
            # An object that is wholly hidden lies behind the others.
            own = contrast * ((owner == k) + 1e-4) + 1e-12
            core = nn.functional.normalize((own / own.amax(dim=1, keepdim=True)) ** 8, p=1, dim=1)
            colour = torch.einsum("bp,bpc->bc", core, images)
            full_contrast = torch.cdist(colour, self.background).clamp(min=LEAST_CONTRAST)
            cover = (own / full_contrast).clamp(max=1)
            shares = nn.functional.normalize(cover, p=1, dim=1)
            radius = (cover.sum(dim=1) / torch.pi).sqrt()
            place = shares @ self.grid
            down, across = (self.grid - place[:, None]).unbind(dim=2)
            elongation = torch.stack([down**2 - across**2, 2 * down * across], dim=2)
            moments = (shares[..., None] * elongation).sum(dim=1)
            rows += [place, radius[:, None], moments / radius[:, None].clamp(min=1), colour]
        return torch.cat(rows, dim=1)

    def _painted(self, features: Tensor, pixels: Tensor) -> Tensor:
        """The colours (images, pixels, 3) at the given pixels of each image."""
        standard = torch.zeros(len(features), len(self.usual)).index_copy(1, self.varying, features)
        places = self.usual + standard.index_copy(1, self.varying, features * self.spread)
        image = self.background[pixels]
        radii = self.usual.view(self.count, -1)[:, 2]
        objects = zip(places.chunk(self.count, 1), standard.chunk(self.count, 1), strict=True)
        for sprite, radius, (place, own) in zip(self.sprites, radii, objects, strict=True):
            offsets = (self.grid[pixels] - place[:, None, :2]) / radius
            distance = offsets.norm(dim=2, keepdim=True)
            inputs = [
                offsets.clamp(-3, 3),
                distance.clamp(max=3),
                own[:, None].expand(-1, pixels.shape[1], -1) / 2,
            ]
            outputs = sprite(torch.cat(inputs, dim=2))
            cover = (4 * outputs[..., :1] + 3 * (place[:, None, 2:3] - radius * distance)).sigmoid()
            image = image + cover * (place[:, None, -3:] + outputs[..., 1:] / 10 - image)
        return image

    @torch.enable_grad()
    def _learn_sprites(self, x: Pixels) -> None:
        """On pixels near the objects, where all that there is to learn lies."""
        images = torch.tensor(x).flatten(1, 2)
        features = self.encode(x)
        described = self._described(x).view(len(x), self.count, -1)
        optimizer = FlatAdam(self.sprites.parameters())
        generator = torch.Generator().manual_seed(0)
        last = torch.tensor(self.shape[:2]) - 1
        for step in range(STEPS):
            rows = torch.randint(len(x), (BATCH_IMAGES,), generator=generator)
            near = described[rows].repeat(1, BATCH_PIXELS // self.count, 1)
            scatter = torch.randn(*near.shape[:2], 2, generator=generator)
            points = near[..., :2] + near[..., 2:3] * scatter
            down, across = torch.minimum(points.round().long().clamp(min=0), last).unbind(dim=2)
            pixels = down * self.shape[1] + across
            error = self._painted(features[rows], pixels) - images[rows[:, None], pixels] / 255
            optimizer.minimise(error.square().mean(), cosine_rate(RATE, step, STEPS))
