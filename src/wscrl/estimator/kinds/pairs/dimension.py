"""How many variables lie behind pairs that curl too strongly for a chart in closed form."""

from functools import cache, partial

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.methods.paired.ilcm_plus.lines import find_lines
from wscrl.nn.adam import FlatAdam
from wscrl.nn.gaussian import GaussianMlp
from wscrl.nn.mlp import seeded
from wscrl.nn.whitening import SlowWhitening

PAIRS, POINTS = 20_000, 4000
# Two ranges of neighbours. Noise inflates the dimension at the nearer one, curvature at the other.
SCALES = ((8, 24), (24, 72))
MOST_NONLINEAR = 30
MIN_CORRELATION, PAIRS_PER_DIRECTION = 0.15, (25, 80)
STEPS, RATE, STEEP = 1000, 0.01, 2.0


def lasting_directions(pair: Tensor) -> Tensor:
    """Standardised projections (2, pairs, k) that persist within a pair.

    Observation noise is drawn afresh, so whatever persists is signal.
    """
    pair = pair[:, :PAIRS]
    # Among too many directions some persist by chance, so only the widest are looked at.
    widest = pair @ torch.linalg.svd(pair.mean(dim=0)[:POINTS], full_matrices=False).Vh.T
    tries = (_lasting(widest[..., : pair.shape[1] // each]) for each in PAIRS_PER_DIRECTION)
    return max(tries, key=lambda found: found.shape[2])


def _lasting(pair: Tensor) -> Tensor:
    whitening = SlowWhitening(pair.shape[2])
    whitening.fit(pair)
    white = whitening(pair).double()
    white = white[..., white.std(dim=(0, 1)) > 0.02]
    white = white / white.std(dim=(0, 1))
    cross = white[0].T @ white[1] / white.shape[1]
    correlations, axes = (part.flip(-1) for part in torch.linalg.eigh((cross + cross.T) / 2))
    chance = 2.5 * (white.shape[2] / white.shape[1]) ** 0.5
    kept = correlations > max(MIN_CORRELATION, chance)
    return (white @ axes[:, kept]).float()


def linear_count(pair: Tensor) -> int | None:
    """The number of variables if the data are linear, where it is sure."""
    lasting = lasting_directions(pair)
    return lasting.shape[2] if lasting.shape[2] >= 2 and _is_linear(lasting) else None


def _is_linear(lasting: Tensor) -> bool:
    return find_lines(lasting, lasting.shape[2], torch.Generator().manual_seed(0)).linear


def estimate_latents(pair: Tensor, is_image: bool) -> int:
    """0 if nothing persists within a pair."""
    lasting = lasting_directions(pair)
    if (most := lasting.shape[2]) <= 2 or (not is_image and _is_linear(lasting)):
        return most
    # The features without their noise, at their own distances.
    signal = lasting[0, :POINTS].double()
    loadings = torch.linalg.lstsq(signal, pair[0, :POINTS].double()).solution
    points = (signal @ loadings @ torch.linalg.svd(loadings, full_matrices=False).Vh.T).numpy()
    rng, counts = np.random.default_rng(0), range(2, min(most, MOST_NONLINEAR) + 1)
    # The estimator is biased, so it is read against Gaussian samples of known dimension.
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
    axes, features = torch.linalg.svd(x[:POINTS], full_matrices=False).Vh[:latents], x.shape[1]
    with seeded(0), torch.enable_grad():
        encoder, decoder = (
            GaussianMlp([a, 48, 48, b], "silu", std=1, learn_std=False, skip=skip)
            for a, b, skip in ((features, latents, axes.T), (latents, features, axes))
        )

        def error(rows: Tensor) -> Tensor:
            return (decoder(encoder(rows).mean).mean - rows).square().sum(dim=1).mean()

        optimizer = FlatAdam([*encoder.parameters(), *decoder.parameters()])
        for step in range(STEPS):
            loss = error(x[torch.randint(len(x), (128,))])
            optimizer.minimise(loss.log(), RATE * (1 - step / STEPS), max_norm=1.0)
    return error(x[:POINTS]).item() / max(1, features - latents) + 1e-12


def _dimensions(points: Floats) -> list[float]:
    """At each scale, from how the number of neighbours grows with the distance."""
    points = np.unique(points, axis=0)
    ranks = [min(rank, len(points) - 1) for scale in SCALES for rank in scale]
    logs = np.log(KDTree(points).query(points[: 500 * 8 : 8], [r + 1 for r in ranks])[0] + 1e-300)
    growth = np.median(logs[:, 1::2] - logs[:, ::2], axis=0).clip(min=1e-9)
    return [np.log(far / near) / each for (near, far), each in zip(SCALES, growth, strict=True)]
