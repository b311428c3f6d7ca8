"""The residual convolutional encoder and decoder of D.3, on flattened images."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from wscrl.config.methods import VaeSpec
from wscrl.nn.device import Convolutions
from wscrl.nn.gaussian import Gaussian, GaussianMlp
from wscrl.nn.mlp import ACTIVATIONS, StackedMlp, mlp

ELEMENTWISE_HIDDEN = 16


def as_planes(rows: Tensor) -> Tensor:
    """(..., height * width * 3) as (images, 3, height, width), channels last in memory."""
    size = math.isqrt(rows.shape[-1] // 3)
    return rows.reshape(-1, size, size, 3).permute(0, 3, 1, 2)


def as_rows(planes: Tensor) -> Tensor:
    """The inverse of `as_planes`, for any number of channels."""
    return planes.permute(0, 2, 3, 1).flatten(1)


def as_pixels(rows: Tensor) -> Tensor:
    """(..., height * width * 3) in [0, 1] as 8-bit pictures (..., height, width, 3)."""
    size = math.isqrt(rows.shape[-1] // 3)
    return (255 * rows.clamp(0, 1)).round().byte().unflatten(-1, (size, size, 3)).cpu().contiguous()


class CoordinateConv(nn.Conv2d):
    """A convolution that also reads each pixel's row and column, from -1 to 1."""

    def __init__(self, inputs: int, outputs: int, size: int, padding: int) -> None:
        super().__init__(inputs + 2, outputs, size, padding=padding)

    def forward(self, planes: Tensor) -> Tensor:
        axis = torch.linspace(-1, 1, planes.shape[-1], device=planes.device, dtype=planes.dtype)
        grid = torch.stack(torch.meshgrid(axis, axis, indexing="ij"), dim=-1)
        # Joined with the channels last, since `cat` would otherwise move them to the front.
        pixels = torch.cat(
            [planes.permute(0, 2, 3, 1), grid.expand(len(planes), -1, -1, -1)], dim=3
        )
        return super().forward(pixels.permute(0, 3, 1, 2))


class ResidualBlock(nn.Module):
    """Two 3 × 3 convolutions beside a shortcut, with no batch normalisation."""

    def __init__(self, inputs: int, outputs: int, spec: VaeSpec) -> None:
        super().__init__()
        inner = min(inputs, outputs)
        convolution = CoordinateConv if spec.coordinates else nn.Conv2d
        self.branch = nn.Sequential(
            ACTIVATIONS[spec.activation](),
            convolution(inputs, inner, 3, padding=1),
            ACTIVATIONS[spec.activation](),
            convolution(inner, outputs, 3, padding=1),
        )
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, planes: Tensor) -> Tensor:
        return self.shortcut(planes) + self.branch(planes)


class ConvEncoder(nn.Module):
    """Four blocks with average pooling, an MLP, then an elementwise MLP on each mean.

    Attributes:
        frozen: Whether gradients stop short of the convolutions.
    """

    def __init__(self, spec: VaeSpec, resolution: int, variables: int, std: float) -> None:
        super().__init__()
        self.frozen = False
        stride = spec.stem_stride
        layers: list[nn.Module] = [nn.Conv2d(3, spec.channels[0], stride, stride)]
        for inputs, outputs in pairwise([spec.channels[0], *spec.channels]):
            layers += [ResidualBlock(inputs, outputs, spec), nn.AvgPool2d(2)]
        self.convolutions = Convolutions(*layers)
        features = spec.channels[-1] * (resolution // stride // 16) ** 2
        self.head = GaussianMlp(
            [features, *spec.hidden, variables],
            spec.activation,
            std=std,
            learn_std=True,
            skip=None,
            initialisation=spec.initialisation,
        )
        self.elementwise = StackedMlp(variables, [1, ELEMENTWISE_HIDDEN, 1], spec.activation)

    def forward(self, x: Tensor) -> Gaussian:
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.frozen):
            features = as_rows(self.convolutions(as_planes(x)))
        mean, std = self.head(features)
        # Added to its input, so that it starts as the identity.
        mean = mean + self.elementwise(mean.T[..., None])[..., 0].T
        return Gaussian(mean.reshape(*x.shape[:-1], -1), std.reshape(*x.shape[:-1], -1))


class ConvDecoder(nn.Module):
    """An MLP, then four blocks with bilinear upsampling. Its deviation is fixed."""

    std: Tensor

    def __init__(self, spec: VaeSpec, resolution: int, variables: int) -> None:
        super().__init__()
        stride = spec.stem_stride
        self.grid = (resolution // stride // 16,) * 2 + (spec.channels[-1],)
        widths = [variables, *reversed(spec.hidden), math.prod(self.grid)]
        self.head = mlp(widths, spec.activation, spec.initialisation)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([*reversed(spec.channels), spec.channels[0]]):
            layers += [
                nn.Upsample(scale_factor=2, mode="bilinear"),
                ResidualBlock(inputs, outputs, spec),
            ]
        last = nn.ConvTranspose2d(spec.channels[0], 3, stride, stride)
        self.convolutions = Convolutions(*layers, last)
        self.std = nn.Buffer(torch.tensor(spec.decoder_std), persistent=False)

    def forward(self, e: Tensor) -> Gaussian:
        planes = self.head(e).view(-1, *self.grid).permute(0, 3, 1, 2)
        return Gaussian(as_rows(self.convolutions(planes)).view(*e.shape[:-1], -1), self.std)
