"""From a user's pairs to features, with what they show before any fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wscrl.arrays import Booleans, Integers
from wscrl.config.own import check_sizes
from wscrl.data.features import Features
from wscrl.data.kinds import Pairs
from wscrl.data.objects import SAMPLE, Objects
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.kinds.base import MOST_OBSERVATIONS
from wscrl.estimator.kinds.pairs.dimension import shared_directions
from wscrl.estimator.outliers import check_outliers, outlying_rows
from wscrl.estimator.units import Units
from wscrl.io.pair_files import UserPairs
from wscrl.progress import logger

MOST_PAIRS = MOST_OBSERVATIONS // 2
HELD_SHARE = 0.15  # Which leaves 30 of the fewest pairs that are taken.
MOST_HELD = 10_000  # Any further pairs serve training.
# A direction is still if it moves by a deviation in under this part of its fair share of the pairs.
LEAST_MOVES = 0.02


@dataclass(frozen=True)
class Prepared:
    """`pair` holds the features, (2, pairs, features), of which the first `held` are held out.

    Attributes:
        rows: Each pair's place among the user's.
        are_related: As in `Units`.
    """

    features: Features | Objects
    pair: Tensor
    held: int
    rows: Integers
    is_first_half: Booleans
    are_related: bool
    failed: list[Check]


def prepare(data: UserPairs, latents: int | None, seed: int) -> Prepared:
    plain = Features(data.x.shape[1:])
    check_sizes(len(data.x), plain.width, latents or 2)
    outliers = [] if plain.is_image else outlying_rows(data.x, data.x_after).tolist()
    # Shuffled, since a file may be sorted by target.
    rows = np.random.default_rng(seed).permutation(len(data.x))
    rows = rows[~np.isin(rows, outliers)][:MOST_PAIRS]
    if len(data.x) > MOST_PAIRS:
        logger.info(f"using {len(rows):,} of the {len(data.x):,} pairs, drawn at random")
    units = Units.of(data.x, np.zeros(len(data.x), int), data.group)
    held = min(MOST_HELD, round(HELD_SHARE * len(rows)))
    if units.are_related:
        is_held = units.among(rows).share(held / len(rows), seed)
        rows = np.r_[rows[is_held], rows[~is_held]]
        held = int(is_held.sum())
    x = data.x[rows]
    plain.fit(x)
    features = _objects_or(plain, x, latents or 2) if plain.is_image else plain
    pair = torch.stack([features.encode(x), features.encode(data.x_after[rows])])
    if not (pair[0] != pair[1]).any():
        raise InputError("Before and after are identical in every pair, so nothing was changed.")
    if latents and (varying := int((pair.std(dim=(0, 1)) > 0).sum())) < latents:
        raise InputError(f"Only {varying} features vary, which is too few for {latents} latents.")
    failed = _check_pairing(pair, latents) + check_outliers(outliers, "Pairs")
    is_first_half = np.arange(len(rows)) % 2 == 0
    if units.are_related:
        is_first_half = units.among(rows).share(1 / 2, seed)
    return Prepared(features, pair, held, rows, is_first_half, units.are_related, failed)


def split(pair: Tensor, held: int) -> tuple[Pairs, Pairs]:
    """For training, and held out."""
    return Pairs(*pair[:, held:]), Pairs(*pair[:, :held])


def _objects_or(components: Features, x: NDArray[Any], latents: int) -> Features | Objects:
    """Small objects' places and looks, if those give the images back better."""

    def error(features: Features | Objects) -> float:
        return np.square(features.decode(features.encode(x[-SAMPLE:])) - x[-SAMPLE:]).mean()

    objects = Objects.found_in(x)
    if objects and objects.width >= latents and error(objects) < error(components):
        logger.info(f"following {objects.count} small object(s) on a still background")
        return objects
    return components


def _check_pairing(pair: Tensor, latents: int | None) -> list[Check]:
    shared = shared_directions(pair)
    if not (count := shared.shape[2]):
        if not latents:
            raise InputError(Check("not_paired").worded())
        return [Check("not_paired")]
    moves = ((shared[1] - shared[0]).abs() > 1).float().mean(dim=0)
    still = int((moves < LEAST_MOVES / count).sum())
    return [Check("never_moved", (), still, 0)] if still else []
