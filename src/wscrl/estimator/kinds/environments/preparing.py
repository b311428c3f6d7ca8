"""From a user's environments to features, and their splits."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Booleans, Integers
from wscrl.data.features import Features
from wscrl.data.kinds import Environments
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.kinds.base import (
    MOST_OBSERVATIONS,
)
from wscrl.estimator.outliers import check_outliers, outlying_rows
from wscrl.estimator.units import Units
from wscrl.io.environment_files import UserEnvironments

HELD_OUT = 7  # Every so many rows of each environment.
FEATURE_ROWS = 10_000  # That give the features' scales and the loadings.


@dataclass(frozen=True)
class OrderedRows:
    """Features in the order of their file, which shows drift. `original` is as in `Units`."""

    x: Tensor
    environment: Integers
    group: Integers | None
    original: Integers | None
    is_first_half: Booleans


@dataclass(frozen=True)
class Prepared:
    """`x` holds the same features as `in_order`, shuffled, and `units` are theirs."""

    features: Features
    x: Tensor
    units: Units
    in_order: OrderedRows
    failed: list[Check]

    def split(self, by_units: bool, seed: int) -> tuple[Environments, Environments]:
        """For training, and held out."""
        environment = self.units.environment
        is_held = self.units.share(1 / HELD_OUT, seed) if by_units else _every_so_many(environment)
        labels, held = torch.from_numpy(environment), torch.from_numpy(is_held)
        return Environments(self.x[~held], labels[~held]), Environments(self.x[held], labels[held])


def prepare(data: UserEnvironments, seed: int) -> Prepared:
    features = Features(data.x.shape[1:], is_screen=data.screen is not None)
    # A gene that few cells express would make outliers of those.
    kept, outliers = _draw_rows(data, seed, not (features.is_image or data.screen))
    features.fit(data.x[kept[:FEATURE_ROWS]])
    x = features.encode(data.x[kept])
    units = Units.of(data.x, data.environment, data.group).among(kept)
    if not x[torch.from_numpy(units.environment == 0)].std(dim=0).any():
        raise InputError(f"Nothing varies in the reference, {data.titles[0]!r}. Name another.")
    order = kept.argsort()
    # Cells are stored by their kind or their guide, and a sorted table's order is no time either.
    if data.screen or _is_sorted(data):
        order = np.arange(len(kept))
    in_order = OrderedRows(
        x[torch.from_numpy(order)],
        units.environment[order],
        group=None if data.group is None else data.group[kept[order]],
        original=units.among(order).original,
        is_first_half=units.share(1 / 2, seed)[order],
    )
    return Prepared(features, x, units, in_order, check_outliers(outliers, "Rows"))


def _is_sorted(data: UserEnvironments) -> bool:
    """Whether some column never falls, or never rises, within the reference."""
    if data.x.ndim != 2:
        return False
    reference = data.x[data.environment == 0]
    rises = (reference[1:] > reference[:-1]).any(axis=0)
    falls = (reference[1:] < reference[:-1]).any(axis=0)
    return bool((rises != falls).any())


def _draw_rows(
    data: UserEnvironments, seed: int, drops_outliers: bool
) -> tuple[Integers, list[int]]:
    """The rows to use, shuffled, and the outliers that are not among them."""
    rows = np.random.default_rng(seed).permutation(len(data.x))
    runs = [rows[data.environment[rows] == e] for e in range(len(data.titles))]
    outliers = []
    if drops_outliers:
        # Within each environment, since an intervention may well go far beyond the others.
        outliers = sorted(row for run in runs for row in run[outlying_rows(data.x[run])])
    runs = [run[~np.isin(run, outliers)][: MOST_OBSERVATIONS // len(runs)] for run in runs]
    return rows[np.isin(rows, np.concatenate(runs))], outliers


def _every_so_many(environment: Integers) -> Booleans:
    is_held = np.zeros(len(environment), bool)
    for e in np.unique(environment):
        is_held[np.flatnonzero(environment == e)[::HELD_OUT]] = True
    return is_held
