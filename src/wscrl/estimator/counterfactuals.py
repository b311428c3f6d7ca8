"""Observations as they would have been, had some variables been held."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.estimator.fitted import CHUNK, Fitted


BOUNDED = 2.1  # In deviations. The limits of a Gaussian variable lie at 2.6.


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
    return _within_bounds(fitted, codes, codes + torch.cat(changes).numpy(), held)


def _within_bounds(fitted: Fitted, codes: Floats, new_codes: Floats, held: Floats) -> Floats:
    """A variable that has never left its range, as one of a few levels, does not leave it now.

    A curved decoder would go astray there. Only a cause beyond its own range could push it further.
    """
    low, high = np.array([scale.limits or (-np.inf, np.inf) for scale in fitted.scales]).T
    mean, reach = fitted.scm.mean.numpy(), BOUNDED * fitted.scm.spread.numpy()
    lowest = np.minimum(codes, np.where(low > mean - reach, low, -np.inf))
    highest = np.maximum(codes, np.where(high < mean + reach, high, np.inf))
    is_usual = ~((held < low) | (held > high)).any(axis=1, keepdims=True)
    return np.where(is_usual & np.isnan(held), new_codes.clip(lowest, highest), new_codes)


@torch.no_grad()
def decoded(fitted: Fitted, codes: Floats) -> torch.Tensor:
    """The features."""
    if (features := fitted.model.observe(torch.from_numpy(codes).float())) is None:
        raise InputError(f"{fitted.method} has no decoder.")
    return features


def moved(fitted: Fitted, x: NDArray[Any], codes: Floats, new_codes: Floats) -> Floats:
    """What the variables miss of the features stays, and so does what those miss of the data."""
    result = np.empty(x.shape)
    for start in range(0, len(x), CHUNK):
        rows = slice(start, start + CHUNK)
        features = fitted.features.encode(x[rows])
        change = decoded(fitted, new_codes[rows]) - decoded(fitted, codes[rows])
        before, after = map(fitted.features.decode, (features, features + change))
        result[rows] = x[rows] + (after - before)
    return result
