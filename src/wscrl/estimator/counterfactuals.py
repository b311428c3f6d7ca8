"""Observations as they would have been, had some variables been held."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.estimator.fitted import CHUNK, Fitted


def solved(fitted: Fitted, codes: Floats, held: Floats) -> Floats:
    """The codes with their own noise. `held` has their shape, and NaN where a variable is free."""
    scm = fitted.scm
    z, values = (torch.from_numpy(each).float().split(CHUNK) for each in (codes, held))
    # The change, so that rounding leaves alone what nothing acts on.
    changes = [
        scm.solve(noise, dict(enumerate(own.T))) - scm.solve(noise, {})
        for part, own in zip(z, values, strict=True)
        for noise in [scm.abduct(part)]
    ]
    return codes + torch.cat(changes).numpy()


@torch.no_grad()
def decoded(fitted: Fitted, codes: Floats) -> torch.Tensor:
    """The features."""
    if (features := fitted.model.observe(torch.from_numpy(codes).float())) is None:
        raise InputError(f"{fitted.method} has no decoder.")
    return features


def _continued(fitted: Fitted, codes: Floats) -> torch.Tensor:
    """Decoded, and along a line beyond the codes' limits, where a curved decoder goes astray."""
    if not all(scale.limits for scale in fitted.scales):
        return decoded(fitted, codes)
    low, high = np.array([scale.limits for scale in fitted.scales]).T
    steps = np.diag(high - low) / 2
    centre = (low + high) / 2
    rises = decoded(fitted, centre + steps) - decoded(fitted, centre - steps)
    beyond = (codes - codes.clip(low, high)) / (high - low).clip(min=1e-12)
    return decoded(fitted, codes.clip(low, high)) + torch.from_numpy(beyond).float() @ rises


def moved(fitted: Fitted, x: NDArray[Any], codes: Floats, new_codes: Floats) -> Floats:
    """What the variables miss of the features stays, and so does what those miss of the data."""
    result = np.empty(x.shape)
    for start in range(0, len(x), CHUNK):
        rows = slice(start, start + CHUNK)
        features = fitted.features.encode(x[rows])
        change = _continued(fitted, new_codes[rows]) - _continued(fitted, codes[rows])
        before, after = map(fitted.features.decode, (features, features + change))
        result[rows] = x[rows] + (after - before)
    return result
