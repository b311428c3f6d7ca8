"""Ways from grey photographs to a few features, for photographs.py. None sees the truth.

Images have the shape (photographs, 1, height, width), and values from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from wscrl.data.features import IMAGE_COMPONENTS
from wscrl.nn.whitening import Pca

WHITENING = 0.25  # As `Features` has it for images.
FEW_COMPONENTS = 10
DARKEST = 0.01  # Keeps a black image from being divided by 0.

CODE = 16
STEPS = 300
BATCH = 128  # Images, so half as many pairs.
LEARNING_RATE = 3e-3
PARTNER_WEIGHT = 0.01  # Both 0.1 and that loss alone do worse.
PIXEL_NOISE = 0.05  # Rows repeat, and would be learned by heart.

IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
IMAGENET_DEVIATION = torch.tensor([0.229, 0.224, 0.225])[:, None, None]
ENLARGEMENT = 2  # Or the ResNet's last stage would see a single pixel.
GRID = 4  # Cells a side, over which an early stage is averaged.


@dataclass(frozen=True)
class Seen:
    """A task's training rows, as numbers of photographs.

    Attributes:
        rows: Shape (2, pairs) for pairs, and (1, rows) for environments.
    """

    rows: Tensor
    environment: Tensor | None


def components(values: Tensor, seen: Seen, count: int = IMAGE_COMPONENTS) -> Tensor:
    values = values.flatten(1)
    pca = Pca(values.shape[1], count)
    pca.fit(values[seen.rows[0]], WHITENING)
    return pca.encode(values)


def components_of_changes(values: Tensor, seen: Seen) -> Tensor:
    """They hold little of what lasts within a pair. Environments get the images' own."""
    if seen.environment is not None:
        return components(values, seen, FEW_COMPONENTS)
    values = values.flatten(1)
    before, after = values[seen.rows]
    pca = Pca(values.shape[1], FEW_COMPONENTS)
    pca.fit(after - before, WHITENING)
    return pca.encode(values)


@dataclass(frozen=True)
class FrontEnd:
    """`fixed` runs once for a source, and `fitted` on its result once for each task."""

    fixed: Callable[[Tensor], Tensor] = torch.clone
    fitted: Callable[[Tensor, Seen], Tensor] = components


def equally_bright(images: Tensor) -> Tensor:
    return images / (images.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + DARKEST)


def train_autoencoder(images: Tensor, seen: Seen, is_contrastive: bool = False) -> Tensor:
    """A small autoencoder's codes. A contrastive one also tells partners, or environments, apart.

    Its decoder is linear and gives the principal components, so that no code can fold for free.
    """
    torch.manual_seed(0)
    wanted = components(images, seen)
    images = (images - images[seen.rows[0]].mean(dim=0)) / images[seen.rows[0]].std()
    layers = nn.Sequential(
        nn.Conv2d(1, 8, 4, stride=4),
        nn.SiLU(),
        nn.Conv2d(8, 16, 3, stride=2, padding=1),
        nn.SiLU(),
        nn.Flatten(),
    )
    encoder = nn.Sequential(layers, nn.Linear(layers(images[:1]).shape[1], CODE))
    decoder = nn.Linear(CODE, wanted.shape[1])
    networks = nn.ModuleList([encoder, decoder])
    if seen.environment is not None:
        classifier = nn.Linear(CODE, int(seen.environment.max()) + 1)
        networks.append(classifier)
    optimiser = torch.optim.AdamW(networks.parameters(), LEARNING_RATE)
    halves, count = seen.rows.shape
    for batch in torch.randint(count, (STEPS, BATCH // halves)):
        rows = seen.rows[:, batch].flatten()
        x = images[rows]
        codes = encoder(x + PIXEL_NOISE * torch.randn_like(x))
        loss = F.mse_loss(decoder(codes), wanted[rows])
        if is_contrastive and seen.environment is None:
            loss += PARTNER_WEIGHT * partner_loss(*codes.chunk(2))
        elif is_contrastive:
            loss += F.cross_entropy(classifier(codes), seen.environment[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    with torch.no_grad():
        return components(encoder(images), seen, CODE)


def partner_loss(before: Tensor, after: Tensor) -> Tensor:
    """InfoNCE with the L1 distance, which suits changes of a few codes at a time."""
    return F.cross_entropy(-torch.cdist(before, after, p=1), torch.arange(len(before)))


class ResNet18:
    """From a safetensors file with torchvision's names, such as timm's resnet18.a1_in1k."""

    def __init__(self, path: Path) -> None:
        self.weights = load_file(path)

    def pooled(self, images: Tensor, stages: int, grid: int) -> Tensor:
        maps = (self._maps(part, stages) for part in images.split(64))
        return torch.cat([F.adaptive_avg_pool2d(each, grid) for each in maps])

    def _maps(self, images: Tensor, stages: int) -> Tensor:
        x = F.interpolate(images, scale_factor=ENLARGEMENT, mode="bilinear")
        x = self._convolved((x - IMAGENET_MEAN) / IMAGENET_DEVIATION, "conv1", "bn1", 2)
        x = F.max_pool2d(x.relu(), 3, stride=2, padding=1)
        for stage in range(1, stages + 1):
            x = self._block(x, f"layer{stage}.0", stride=min(stage, 2))
            x = self._block(x, f"layer{stage}.1", stride=1)
        return x

    def _block(self, x: Tensor, name: str, stride: int) -> Tensor:
        y = self._convolved(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        y = self._convolved(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = self._convolved(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (x + y).relu()

    def _convolved(self, x: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = self.weights[f"{convolution}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(self.weights[f"{norm}.{part}"] for part in parts))


def front_ends(weights: Path | None) -> dict[str, FrontEnd]:
    """The pretrained ones only if their weights are given."""
    ends = {
        "32 components": FrontEnd(),
        "64 components": FrontEnd(fitted=partial(components, count=64)),
        "128 components": FrontEnd(fitted=partial(components, count=128)),
        "10 of the changes": FrontEnd(fitted=components_of_changes),
        "Equal brightness": FrontEnd(equally_bright),
        "Equal brightness, 10 of the changes": FrontEnd(equally_bright, components_of_changes),
        "Square roots": FrontEnd(torch.sqrt),
        "Autoencoder": FrontEnd(fitted=train_autoencoder),
        "Contrastive autoencoder": FrontEnd(fitted=partial(train_autoencoder, is_contrastive=True)),
    }
    if weights:
        resnet = ResNet18(weights)
        early = partial(resnet.pooled, stages=1, grid=GRID)
        ends["ResNet-18, stage 1"] = FrontEnd(early)
        ends["ResNet-18, stage 1, 10 of the changes"] = FrontEnd(early, components_of_changes)
        ends["ResNet-18, pooled"] = FrontEnd(partial(resnet.pooled, stages=4, grid=1))
    return ends
