"""A decoder that bends only as far as rows unlike the fitted ones bear out.

Real rows come in clumps, such as the repeated measurements of one animal. A decoder that learns
each clump's own quirks goes astray between them, which is where a what-if takes it. Held-out rows
cannot show that, so whole neighbourhoods are held out.
"""

import numpy as np
from scipy.spatial.distance import cdist
from torch import Tensor

from wscrl.arrays import Floats, Integers, capped
from wscrl.nn.random_features import HINGE_RIDGE, RandomFeatures, as_array, ridge_fits

RIDGES = tuple(HINGE_RIDGE * 10.0**power for power in range(7))  # The last leaves a line.
NEIGHBOURHOODS = 50
FOLDS = 5
MOST_ROWS = 2000  # That choose the ridge.


def regress_smoothly(
    decoder: RandomFeatures, z: Tensor, x: Floats, rng: np.random.Generator
) -> None:
    decoder.place_hinges(z, rng)
    few = rng.permutation(len(x))[:MOST_ROWS]
    features = as_array(decoder.features(z[few]))
    errors = _held_out_errors(features, x[few], z.shape[1])
    decoder.fit_weights(z, x, RIDGES[errors.argmin()])


def _held_out_errors(features: Floats, x: Floats, inputs: int) -> Floats:
    """One for each ridge. The rows are in random order."""
    fold = _folds(x)
    errors = np.zeros((len(RIDGES), len(x)))
    for is_out in (fold == each for each in range(FOLDS)):
        if is_out.all():
            continue
        fits = ridge_fits(features[~is_out], x[~is_out], inputs, RIDGES)
        guesses = (features[is_out] @ weights + shift for weights, shift in fits)
        errors[:, is_out] = [np.square(guess - x[is_out]).sum(axis=1) for guess in guesses]
    return capped(errors, axis=1).sum(axis=1)


def _folds(x: Floats) -> Integers:
    """Each row joins the nearest of the first ones."""
    return cdist(x, x[:NEIGHBOURHOODS], "sqeuclidean").argmin(axis=1) % FOLDS
