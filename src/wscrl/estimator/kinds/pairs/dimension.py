"""How many variables lie behind pairs that curl too strongly for a chart in closed form."""

import torch
from torch import Tensor

from wscrl.estimator.manifold import POINTS, curved_count, principal_axes
from wscrl.methods.paired.ilcm_plus.lines import find_lines
from wscrl.methods.paired.shifts.signal import PAIRS_PER_DIRECTION
from wscrl.nn.whitening import SlowWhitening

PAIRS = 20_000  # That any count reads.
MIN_CORRELATION = 0.15  # Between the halves, along a shared direction.
CHANCE_ERRORS = 2.5  # Times √(directions / pairs), the scale of correlations by chance.
LEAST_STD = 0.02  # A direction that whitening leaves narrower than this is empty.


def shared_directions(pair: Tensor) -> Tensor:
    """Standardised projections (2, pairs, k) that the halves of a pair share.

    Observation noise is drawn afresh, so whatever they share is signal.
    """
    pair = pair[:, :PAIRS]
    # Among too many directions some are shared by chance, so only the widest are looked at.
    widest = pair @ principal_axes(pair.mean(dim=0)[:POINTS]).T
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
    points = (signal @ loadings @ principal_axes(loadings).T).numpy()
    return curved_count(points, pair[0, :PAIRS], most, is_image)
