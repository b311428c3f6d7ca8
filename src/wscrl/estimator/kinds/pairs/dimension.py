"""How many variables lie behind pairs that curl too strongly for a chart in closed form."""

from functools import cache, partial

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.methods.paired.ilcm_plus.lines import find_lines
from wscrl.methods.paired.shifts.signal import MOST_NONLINEAR, PAIRS_PER_DIRECTION
from wscrl.nn.adam import FlatAdam
from wscrl.nn.gaussian import GaussianMlp
from wscrl.nn.mlp import seeded
from wscrl.nn.whitening import SlowWhitening

PAIRS = 20_000  # That any count reads.
POINTS = 4000  # Among which neighbours and principal axes are found.
QUERY_STEP = 8  # Neighbours are counted around every so many of those.
# Two ranges of neighbours. Noise inflates the dimension at the nearer one, curvature at the other.
SCALES = ((8, 24), (24, 72))
MIN_CORRELATION = 0.15  # Between the halves, along a shared direction.
CHANCE_ERRORS = 2.5  # Times √(directions / pairs), the scale of correlations by chance.
LEAST_STD = 0.02  # A direction that whitening leaves narrower than this is empty.
STEEP = 2.0  # A real variable divides an autoencoder's error by at least this.
STEPS = 1000  # Of each such autoencoder.
RATE = 0.01


def shared_directions(pair: Tensor) -> Tensor:
    """Standardised projections (2, pairs, k) that the halves of a pair share.

    Observation noise is drawn afresh, so whatever they share is signal.
    """
    pair = pair[:, :PAIRS]
    # Among too many directions some are shared by chance, so only the widest are looked at.
    widest = pair @ _principal_axes(pair.mean(dim=0)[:POINTS]).T
    tries = (_shared(widest[..., : pair.shape[1] // each]) for each in PAIRS_PER_DIRECTION)
    return max(tries, key=lambda found: found.shape[2])


def _shared(pair: Tensor) -> Tensor:
    whitening = SlowWhitening(pair.shape[2])
    whitening.fit(pair)
    whitened = whitening(pair).double()
    whitened = whitened[..., whitened.std(dim=(0, 1)) > LEAST_STD]
    whitened = whitened / whitened.std(dim=(0, 1))
    _, pairs, width = whitened.shape
    cross = whitened[0].T @ whitened[1] / pairs
    correlations, axes = (part.flip(-1) for part in torch.linalg.eigh((cross + cross.T) / 2))
    chance = CHANCE_ERRORS * (width / pairs) ** 0.5
    return (whitened @ axes[:, correlations > max(MIN_CORRELATION, chance)]).float()


def linear_count(pair: Tensor) -> int | None:
    """The number of variables if the data are linear, where it is sure."""
    shared = shared_directions(pair)
    return shared.shape[2] if shared.shape[2] >= 2 and _is_linear(shared) else None


def _is_linear(shared: Tensor) -> bool:
    return find_lines(shared, shared.shape[2], torch.Generator().manual_seed(0)).linear


def estimate_latents(pair: Tensor, is_image: bool) -> int:
    """0 if the halves of a pair share nothing."""
    shared = shared_directions(pair)
    most = shared.shape[2]
    if most <= 2 or (not is_image and _is_linear(shared)):
        return most
    # The features without their noise, at their own distances.
    signal = shared[0, :POINTS].double()
    loadings = torch.linalg.lstsq(signal, pair[0, :POINTS].double()).solution
    points = (signal @ loadings @ _principal_axes(loadings).T).numpy()
    # The estimator is biased, so it is read against Gaussian samples of known dimension.
    rng = np.random.default_rng(0)
    counts = range(2, min(most, MOST_NONLINEAR) + 1)
    known = np.array([_dimensions(rng.standard_normal((len(points), d))) for d in counts])
    near, far = (counts[i] for i in np.abs(known - _dimensions(points)).argmin(axis=0))
    # Neighbours miss a variable that moves the features little.
    return near if is_image else _by_bottleneck(pair[0, :PAIRS], min(near, far), most)


def _by_bottleneck(x: Tensor, count: int, most: int) -> int:
    """Add latents for as long as each cuts an autoencoder's error steeply."""
    error = cache(partial(_autoencoding_error, x))
    while count < min(most, x.shape[1] - 1) and error(count) > STEEP * error(count + 1):
        count += 1
    return count


def _autoencoding_error(x: Tensor, latents: int) -> float:
    """Per feature that is left over, so that it is level where only noise remains."""
    features = x.shape[1]
    axes = _principal_axes(x[:POINTS])[:latents]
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


def _principal_axes(rows: Tensor) -> Tensor:
    return torch.linalg.svd(rows, full_matrices=False).Vh


def _dimensions(points: Floats) -> list[float]:
    """At each scale, from how the number of neighbours grows with the distance."""
    points = np.unique(points, axis=0)
    ranks = [min(rank + 1, len(points)) for scale in SCALES for rank in scale]
    distances, _ = KDTree(points).query(points[::QUERY_STEP], ranks)
    logs = np.log(distances + 1e-300)
    growth = np.median(logs[:, 1::2] - logs[:, ::2], axis=0).clip(min=1e-9)
    return [np.log(far / near) / each for (near, far), each in zip(SCALES, growth, strict=True)]
