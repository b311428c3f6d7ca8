"""Names, signs and units for a model's variables, from a few rows whose values are known."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from wscrl.arrays import Booleans, Floats, standardise
from wscrl.errors import InputError
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.scales import Scale

LEAST_ROWS = 5
MOST_UNEXPLAINED = 0.36  # Of a code's variance, as at a correlation of 0.8.
MOST_CHANCE = 0.01  # That any variable fits so well by luck.
LEAST_ODDS = 50.0  # Of the best variable against the next.
MOST_KNOTS = 6
LEAST_PER_KNOT = 3
BEND_GAIN = 0.6  # A broken line must leave less than this share of what a straight one leaves.
MOST_LEVERAGE = 0.9
# Among so many rows, a slip is one that leaves so many times as much unexplained, and this share.
LEAST_FOR_A_SLIP, MOST_FOR_A_SLIP = 7, 1000
SLIP_GAIN = 20.0
LEAST_SLIP = 0.02
COVERAGE = 0.95  # One side of an interval of 90%.
WITH_UNIT = re.compile(r"(?P<name>.+?)\s*[(\[（](?P<unit>[^()\[\]]+)[)\]）]")


class Curve(NamedTuple):
    """Of one code against known values. `unexplained` is a share of the code's variance."""

    scale: Scale
    unexplained: float


def calibrated(fitted: Fitted, codes: Floats, known: Mapping[str, Floats]) -> Fitted:
    """`known` has a value for each row of `codes`, or NaN. A title may end in its unit."""
    scales = [*fitted.scales]
    titles: dict[int, str] = {}
    for title, values in known.items():
        is_known = ~np.isnan(values)
        variable, scale = _match(title, values[is_known], codes[is_known], fitted.variables)
        if variable in titles:
            raise InputError(
                f"{titles[variable]!r} and {title!r} both follow {fitted.variables[variable]}. "
                "Give only one of them, or rows in which they differ."
            )
        titles[variable] = title
        scales[variable] = replace(scale, limits=scales[variable].limits, unit=_split(title)[1])
    names = {variable: _split(title)[0] for variable, title in titles.items()}
    taken = {name.casefold() for name in names.values()}
    # A name that was given to the wrong variable moves to the right one.
    for variable, name in enumerate(fitted.variables):
        if variable not in names and name.casefold() in taken:
            names[variable] = f"z{variable}"
    renamed = fitted.renamed({fitted.variables[i]: name for i, name in names.items()})
    return replace(renamed, scales=scales)


def _split(title: str) -> tuple[str, str]:
    parts = WITH_UNIT.fullmatch(title.strip())
    return (parts["name"], parts["unit"].strip()) if parts else (title.strip(), "")


def _match(title: str, values: Floats, codes: Floats, variables: list[str]) -> tuple[int, Scale]:
    """The variable that clearly follows these values."""
    rows = len(values)
    if rows < LEAST_ROWS or not np.ptp(values):
        raise InputError(
            f"{title!r} has {rows} known value(s), of which {len({*values})} differ. It takes at "
            f"least {LEAST_ROWS}, from low to high."
        )
    _refuse_slip(title, values, codes)
    curves = [_curve(values, column) for column in codes.T.astype(float)]
    best, rival, *_ = np.argsort([curve.unexplained for curve in curves]).tolist()
    left, rivals_left = curves[best].unexplained, curves[rival].unexplained
    correlation = np.sqrt(max(0, 1 - left))
    chance = len(curves) * stats.beta.cdf(left, (rows - 2) / 2, 0.5)
    if left > MOST_UNEXPLAINED or chance > MOST_CHANCE:
        raise InputError(
            f"No variable clearly follows {title!r}: in {rows} rows, the best is {variables[best]} "
            f"with a correlation of {correlation:.2f}. Give more rows from low to high, check that "
            "they are the right ones, or leave that column out."
        )
    if (rows - 2) / 2 * np.log(rivals_left / left) < np.log(LEAST_ODDS):
        raise InputError(
            f"{variables[best]} and {variables[rival]} follow {title!r} about equally in these "
            f"{rows} rows. Give more rows, above all ones in which those two differ."
        )
    return best, curves[best].scale


def _refuse_slip(title: str, values: Floats, codes: Floats) -> None:
    """One value without which a line fits far better. A broken line would bend to meet it."""
    if not LEAST_FOR_A_SLIP <= len(values) <= MOST_FOR_A_SLIP:
        return

    def unexplained(rows: Booleans) -> float:
        correlations = standardise(values[rows]) @ standardise(codes[rows]) / rows.sum()
        return float(1 - np.square(correlations).max())

    without = [unexplained(~is_out) for is_out in np.eye(len(values), dtype=bool)]
    if unexplained(np.ones(len(values), bool)) > max(SLIP_GAIN * min(without), LEAST_SLIP):
        raise InputError(
            f"The value {values[np.argmin(without)]:g} of {title!r} lies far off the line that the "
            "others follow. Correct it, or leave it empty."
        )


def _curve(values: Floats, codes: Floats) -> Curve:
    """The known values are exact and the codes are not, so the codes are what is regressed."""
    if not np.ptp(codes):
        return Curve(Scale(), 1.0)
    ends = np.array([values.min(), values.max()])
    line = _through(ends, values, codes)
    levels = np.unique(values)
    count = min(MOST_KNOTS, len(values) // LEAST_PER_KNOT)
    if len(levels) > count:
        levels = np.unique(np.quantile(values, np.linspace(0, 1, count), method="nearest"))
    bent = _through(levels, values, codes) if len(levels) > 2 else line
    return bent if bent.unexplained < BEND_GAIN * line.unexplained else line


def _through(knots: Floats, values: Floats, codes: Floats) -> Curve:
    """The best broken line with these knots. None may turn back, or hang on one row."""
    basis = np.stack([np.interp(values, knots, row) for row in np.eye(len(knots))], axis=1)
    heights = np.linalg.lstsq(basis, codes, rcond=None)[0]
    steps = np.diff(heights)
    if not ((steps > 0).all() or (steps < 0).all()):
        return Curve(Scale(), 1.0)
    leverages = (basis * np.linalg.pinv(basis).T).sum(axis=1)
    if len(knots) > 2 and leverages.max() > MOST_LEVERAGE:
        return Curve(Scale(), 1.0)
    free = len(values) - len(knots)
    variance = np.square(codes - basis @ heights).sum() / free
    # With the errors of the line itself, and of this variance.
    widening = stats.t.ppf(COVERAGE, free) / stats.norm.ppf(COVERAGE)
    error = widening * np.sqrt(variance * (1 + len(knots) / len(values)))
    order = np.argsort(heights)
    scale = Scale(
        heights[order].tolist(), knots[order].tolist(), known_rows=len(values), error=float(error)
    )
    unexplained = variance * (len(values) - 2) / np.square(codes - codes.mean()).sum()
    return Curve(scale, max(float(unexplained), 1e-12))
