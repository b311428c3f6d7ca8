"""From a user's pairs to features and a number of latents, with what they show before training."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Floats, Integers
from wscrl.config.own import MAX_LATENTS, check_sizes
from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.estimator.dimension import estimate_latents, lasting_directions, linear_count
from wscrl.io.pair_files import UserPairs
from wscrl.progress import logger

# More add time and memory, and no accuracy.
MOST_PAIRS = 300_000
# In widths of the central 98%.
FAR, OUTLIER_SAMPLE = 10, 20_000
UNPAIRED = (
    "Nothing persists from before to after, so the rows do not look like pairs. "
    "Are both halves in the same order?"
)


@dataclass(frozen=True)
class Prepared:
    """`pair` holds the features, shape (2, pairs, features); `confidence` is as in `Fitted`."""

    features: Features
    pair: Tensor
    latents: int
    confidence: str | None
    warnings: list[str]


def prepare(data: UserPairs, latents: int | None, seed: int) -> Prepared:
    features = Features(data.x.shape[1:])
    check_sizes(len(data.x), features.width, latents or 2)
    outliers = np.array([], int) if features.is_image else outlying_rows([data.x, data.x_after])
    pair = _encoded(data, features, outliers, seed)
    if not (pair[0] != pair[1]).any():
        raise InputError("Before and after are identical in every pair, so nothing was changed.")
    if latents and (varying := int((pair.std(dim=(0, 1)) > 0).sum())) < latents:
        raise InputError(f"Only {varying} features vary, which is too few for {latents} latents.")
    warnings, confidence = data_warnings(pair), None
    if len(outliers):
        listed = ", ".join(str(row + 1) for row in outliers[:5]) + "…" * (len(outliers) > 5)
        warnings.append(f"Pairs left out for extreme values: {len(outliers)}, in rows {listed}.")
    if latents is None:
        estimate = estimate_latents(pair, features.is_image)
        if not 2 <= estimate.count <= MAX_LATENTS:
            text = f"The pairs show {estimate.count} variable(s); give --latents from 2 up."
            raise InputError(text if estimate.count else UNPAIRED)
        latents, confidence = estimate.count, estimate.confidence
        logger.info(f"estimated {latents} latents ({confidence})")
        check_sizes(len(data.x), features.width, latents)
    elif not features.is_image and (count := linear_count(pair)) and count != latents:
        warnings.append(f"The pairs are linear and show {count} variables, not {latents}.")
    return Prepared(features, pair, latents, confidence, warnings)


def _encoded(data: UserPairs, features: Features, outliers: Integers, seed: int) -> Tensor:
    """Shuffled, since a file may be sorted by target; shape (2, pairs, features)."""
    rows = np.random.default_rng(seed).permutation(len(data.x))
    rows = rows[~np.isin(rows, outliers)][:MOST_PAIRS]
    if len(data.x) > MOST_PAIRS:
        logger.info(f"using {len(rows):,} of the {len(data.x):,} pairs, drawn at random")
    x = data.x[rows]
    features.fit(x)
    return torch.stack([features.encode(x), features.encode(data.x_after[rows])])


def data_warnings(pair: Tensor) -> list[str]:
    """What the pairs show before any training."""
    lasting = lasting_directions(pair)
    if not lasting.shape[2]:
        return [UNPAIRED]
    moves = ((lasting[1] - lasting[0]).abs() > 1).float().mean(dim=0)
    if still := int((moves < 0.02 / lasting.shape[2]).sum()):
        return [
            f"{still} direction(s) of the data vary between pairs but never move within one. "
            "A variable that is never intervened on cannot be identified, nor can its edges."
        ]
    return []


def outlying_rows(halves: Iterable[Floats]) -> Integers:
    """Those with a value far beyond its column's usual range, such as a sensor's dropout."""
    far = []
    for x in halves:
        low, high = np.quantile(x[:OUTLIER_SAMPLE].astype(float), [0.01, 0.99], axis=0)
        margin = np.where(high > low, FAR * (high - low), np.inf)
        far.append(((x < low - margin) | (x > high + margin)).any(axis=1))
    return np.flatnonzero(np.any(far, axis=0))
