"""Whether new observations are of the kind that a model was fitted to.

Other units or another order of the columns give codes that look fine and mean nothing.
"""

from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.estimator.fitted import Fitted
from wscrl.io.pair_files import UserPairs
from wscrl.io.screens.matrices import Matrix, dense
from wscrl.io.selection import Selection
from wscrl.io.tables.dropouts import SENTINELS
from wscrl.io.tables.partners import columns_for

# In deviations of the fitted data. An intervention moves a column's median by far less.
FAR = 15.0
# With this share of its fitted deviation, a column is as good as still.
STILL = 0.02
MISSED_SHARE = 0.2  # Of the fitted features' variance, which decoding may miss,
MISSED_MULTIPLE = 10.0  # beside so many times what it did miss.
LEAST_ROWS = 20  # Fewer show no spread.
MOST_ROWS = 2000  # That are looked at.


def familiar_rows(
    fitted: Fitted, x: NDArray[Any], read: UserPairs, path: Path, selection: Selection
) -> NDArray[Any]:
    """One half of what was `read` from a file, checked, and in the model's order of columns."""
    if (columns := fitted.columns) and not read.names and not selection.by_order:
        raise InputError(
            f"{path} does not name its columns. Add the header; or, if they are in the model's "
            f"order ({', '.join(columns[:5])}{', …' * (len(columns) > 5)}), give --by-order."
        )
    flag = None if selection.allow_extremes else "--allow-extremes"
    return familiar(fitted, x, read.names, path, flag, read.kept)


def familiar(
    fitted: Fitted,
    x: Matrix,
    names: list[str] | None,
    where: object,
    flag: str | None,
    kept: Any = None,
) -> NDArray[Any]:
    """The observations that the model reads. Without a `flag` to overrule it, none is unlike."""
    if fitted.screen:
        values, x = x, fitted.screen.expression(x, names, where)
        if flag and (reason := fitted.screen.other_units(values)):
            raise _unlike(where, reason, flag)
    elif fitted.names and names:
        x = x[:, columns_for(fitted.names, names, where)]
    check_shape(fitted, x, where)
    x = dense(x)
    if flag:
        check_familiar(fitted, x, where, flag, kept)
    return x


def check_shape(fitted: Fitted, x: NDArray[Any], where: object) -> None:
    if x.shape[1:] != fitted.features.shape:
        raise InputError(
            f"The model reads observations of the shape {fitted.features.shape}, but those of "
            f"{where} have {x.shape[1:]}."
        )


def check_familiar(
    fitted: Fitted, x: NDArray[Any], where: object, flag: str, kept: Any = None
) -> None:
    """`flag` is how the user overrules it. `kept` marks these among the rows of `where`."""
    sample = x[:: len(x) // MOST_ROWS + 1]
    reason = None
    if not fitted.features.is_image:
        reason = _sentinel(fitted, x, kept) or _other_units(fitted, sample)
    if reason := reason or _undecodable(fitted, sample):
        raise _unlike(where, reason, flag)


def _unlike(where: object, reason: str, flag: str) -> InputError:
    return InputError(
        f"{where} is unlike the data that the model was fitted to: {reason}. Check the units and "
        f"the columns' order. If the data are right, give {flag}."
    )


def _standardised(fitted: Fitted, x: NDArray[Any]) -> NDArray[Any]:
    features = cast(Features, fitted.features)
    return (x - features.mean.numpy()) / features.scale.numpy()


def _name_of(fitted: Fitted, column: int) -> str:
    return f"column {fitted.names[column]!r}" if fitted.names else f"column {column + 1}"


def _sentinel(fitted: Fitted, x: NDArray[Any], kept: Any) -> str | None:
    rows = np.flatnonzero(np.isin(x, SENTINELS).any(axis=1))
    is_dropout = np.isin(x[rows], SENTINELS) & (np.abs(_standardised(fitted, x[rows])) > FAR)
    for place, column in np.argwhere(is_dropout)[:1]:
        row = rows[place] if kept is None else np.flatnonzero(kept)[rows[place]]
        value = x[rows[place], column]
        return f"row {row + 1}, {_name_of(fitted, column)} holds {value:g}, like a dropout"
    return None


def _other_units(fitted: Fitted, x: NDArray[Any]) -> str | None:
    standardised = _standardised(fitted, x)
    distances = np.median(np.abs(standardised), axis=0)
    if distances.max() > FAR:
        column = _name_of(fitted, int(distances.argmax()))
        return f"{column} lies {distances.max():,.0f} deviations from its mean"
    spreads = standardised.std(axis=0)
    if len(x) >= LEAST_ROWS and 0 < spreads.max() < STILL:
        return f"no column varies by more than {spreads.max():.2g} of its deviation"
    # A column that is held at some value is still too, but a larger unit also shrinks its mean.
    features = cast(Features, fitted.features)
    usual = np.hypot(features.mean.numpy(), features.scale.numpy())
    sizes = np.sqrt(np.square(x, dtype=float).mean(axis=0)) / usual
    has_shrunk = (np.ptp(standardised, axis=0) > 0) & (sizes < STILL) & (len(x) >= LEAST_ROWS)
    for shrunk in np.flatnonzero(has_shrunk)[:1]:
        return f"{_name_of(fitted, shrunk)} has {sizes[shrunk]:.2g} of its usual size"
    return None


@torch.no_grad()
def _undecodable(fitted: Fitted, x: NDArray[Any]) -> str | None:
    if (usual := fitted.diagnostics.reconstruction_error) is None or len(x) < LEAST_ROWS:
        return None
    features = fitted.features.encode(x)
    if (decoded := fitted.model.observe(fitted.model.represent(features)[..., 0])) is None:
        return None
    missed = float((decoded - features).square().mean(dim=1).nanmedian())
    if missed <= MISSED_SHARE + MISSED_MULTIPLE * usual:
        return None
    return (
        f"its variables leave {missed:.2g} of the features' variance, where they left {usual:.2g}"
    )
