"""From a user's pairs to features, with what they show before any fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Floats, Integers
from wscrl.config.own import check_sizes
from wscrl.data.features import Features
from wscrl.data.objects import SAMPLE, Objects
from wscrl.errors import InputError
from wscrl.estimator.kinds.pairs.dimension import lasting_directions
from wscrl.io.pair_files import UserPairs
from wscrl.io.tables.dropouts import SENTINELS, sentinel_cells
from wscrl.progress import logger

# More add time and memory, and no accuracy.
MOST_PAIRS = 300_000
# In widths of the central 98%.
FAR, OUTLIER_SAMPLE = 10, 20_000
UNPAIRED = (
    "Nothing persists from before to after, so the rows do not look like pairs. "
    "Are both halves in the same order?"
)
UNMOVED = (
    "direction(s) of the data vary between pairs but never move within one. "
    "A variable that is never intervened on cannot be identified, nor can its edges."
)


@dataclass(frozen=True)
class Prepared:
    """`pair` holds the features, shape (2, pairs, features)."""

    features: Features | Objects
    pair: Tensor
    warnings: list[str]

    @property
    def is_components(self) -> bool:
        """Whether the features are images' principal components, which curl strongly."""
        return isinstance(self.features, Features) and self.features.is_image


def prepare(data: UserPairs, latents: int | None, seed: int) -> Prepared:
    features: Features | Objects = (plain := Features(data.x.shape[1:]))
    check_sizes(len(data.x), features.width, latents or 2)
    outliers = np.array([], int) if features.is_image else outlying_rows([data.x, data.x_after])
    # Shuffled, since a file may be sorted by target.
    rows = np.random.default_rng(seed).permutation(len(data.x))
    rows = rows[~np.isin(rows, outliers)][:MOST_PAIRS]
    if len(data.x) > MOST_PAIRS:
        logger.info(f"using {len(rows):,} of the {len(data.x):,} pairs, drawn at random")
    plain.fit(x := data.x[rows])
    if plain.is_image and (objects := Objects.found_in(x)) and objects.width >= (latents or 2):
        errors = [
            np.square(each.decode(each.encode(x[-SAMPLE:])) - x[-SAMPLE:]).mean()
            for each in (objects, plain)
        ]
        if errors[0] < errors[1]:
            logger.info(f"following {objects.count} small object(s) on a still background")
            features = objects
    pair = torch.stack([features.encode(x), features.encode(data.x_after[rows])])
    if not (pair[0] != pair[1]).any():
        raise InputError("Before and after are identical in every pair, so nothing was changed.")
    if latents and (varying := int((pair.std(dim=(0, 1)) > 0).sum())) < latents:
        raise InputError(f"Only {varying} features vary, which is too few for {latents} latents.")
    warnings = data_warnings(pair)
    if UNPAIRED in warnings and not latents:
        raise InputError(UNPAIRED)
    if len(outliers):
        warnings.append(outlier_warning("Pairs", outliers.tolist()))
    return Prepared(features, pair, warnings)


def data_warnings(pair: Tensor) -> list[str]:
    """What the pairs show before any training."""
    lasting = lasting_directions(pair)
    if not lasting.shape[2]:
        return [UNPAIRED]
    moves = ((lasting[1] - lasting[0]).abs() > 1).float().mean(dim=0)
    if still := int((moves < 0.02 / lasting.shape[2]).sum()):
        return [f"{still} {UNMOVED}"]
    return []


def outlying_rows(halves: Iterable[Floats]) -> Integers:
    """Those with a value far beyond its column's usual range, such as a sensor's dropout."""
    far = []
    for x in halves:
        low, high = np.quantile(x[:OUTLIER_SAMPLE].astype(float), [0.01, 0.99], axis=0)
        margin = np.where(high > low, FAR * (high - low), np.inf)
        far.append(((x < low - margin) | (x > high + margin)).any(axis=1))
        far += [sentinel_cells(x[:, i]) for i in np.flatnonzero(np.isin(x, SENTINELS).any(axis=0))]
    return np.flatnonzero(np.any(far, axis=0))


def outlier_warning(subject: str, rows: list[int]) -> str:
    listed = ", ".join(str(row + 1) for row in rows[:5]) + "…" * (len(rows) > 5)
    return f"{subject} left out for extreme values: {len(rows)}, in rows {listed}."
