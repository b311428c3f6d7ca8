"""The dimension of curved data, from their neighbours and from autoencoders."""

from functools import cache, partial

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.methods.paired.shifts.signal import MOST_NONLINEAR
from wscrl.nn.adam import FlatAdam
from wscrl.nn.gaussian import GaussianMlp
from wscrl.nn.mlp import seeded

POINTS = 4000  # Among which neighbours and principal axes are found.
QUERY_STEP = 8  # Neighbours are counted around every so many of those.
# Two ranges of neighbours. Noise inflates the dimension at the nearer one, curvature at the other.
SCALES = ((8, 24), (24, 72))
STEEP = 2.0  # A real variable divides an autoencoder's error by at least this.
# Of what principal components leave. Autoencoders with a latent too few left over 0.1, and those
# with enough under 0.04.
LEAST_LEFT = 0.06
STEPS = 1000  # Of each such autoencoder.
RATE = 0.01


def curved_count(points: Floats, x: Tensor, most: int, is_image: bool) -> int:
    """From 2 up to `most`. `points` are some of the features x, with as little noise as can be."""
    # The estimator is biased, so it is read against Gaussian samples of known dimension.
    rng = np.random.default_rng(0)
    counts = range(2, min(most, MOST_NONLINEAR) + 1)
    known = np.array([_dimensions(rng.standard_normal((len(points), d))) for d in counts])
    near, far = (counts[i] for i in np.abs(known - _dimensions(points)).argmin(axis=0))
    # Neighbours miss a variable that moves the features little.
    return near if is_image else _by_bottleneck(x, min(near, far), most)


def fills(x: Tensor, count: int) -> bool:
    """Whether curves of fewer latents explain x little better than principal components do."""
    left = torch.linalg.eigvalsh(x.T.cov())[: x.shape[1] - count + 1].mean()
    return _autoencoding_error(x, count - 1) > LEAST_LEFT * float(left)


def _by_bottleneck(x: Tensor, count: int, most: int) -> int:
    """Add latents for as long as each cuts an autoencoder's error steeply."""
    error = cache(partial(_autoencoding_error, x))
    while count < min(most, x.shape[1] - 1) and error(count) > STEEP * error(count + 1):
        count += 1
    return count


def _autoencoding_error(x: Tensor, latents: int) -> float:
    """Per feature that is left over, so that it is level where only noise remains."""
    features = x.shape[1]
    axes = principal_axes(x[:POINTS])[:latents]
    network = partial(GaussianMlp, activation="silu", std=1, learn_std=False)
    with seeded(0), torch.enable_grad():
        encoder = network([features, 48, 48, latents], skip=axes.T)
        decoder = network([latents, 48, 48, features], skip=axes)

        def error(rows: Tensor) -> Tensor:
            return (decoder(encoder(rows).mean).mean - rows).square().sum(dim=1).mean()

        optimizer = FlatAdam([*encoder.parameters(), *decoder.parameters()])
        for step in range(STEPS):
            loss = error(x[torch.randint(len(x), (128,))])
            optimizer.minimise(loss.log(), RATE * (1 - step / STEPS), max_norm=1.0)
    return error(x[:POINTS]).item() / max(1, features - latents) + 1e-12


def principal_axes(rows: Tensor) -> Tensor:
    return torch.linalg.svd(rows, full_matrices=False).Vh


def _dimensions(points: Floats) -> list[float]:
    """At each scale, from how the number of neighbours grows with the distance."""
    points = np.unique(points, axis=0)
    ranks = [min(rank + 1, len(points)) for scale in SCALES for rank in scale]
    distances, _ = KDTree(points).query(points[::QUERY_STEP], ranks)
    logs = np.log(distances + 1e-300)
    growth = np.median(logs[:, 1::2] - logs[:, ::2], axis=0).clip(min=1e-9)
    return [np.log(far / near) / each for (near, far), each in zip(SCALES, growth, strict=True)]
