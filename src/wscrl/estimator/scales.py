"""From a model's codes to the values that users see: with a sign, and once calibrated in units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from wscrl.arrays import Floats, standardise

TAIL = 0.005  # Of the codes, that lie beyond each of their limits.
SIGN_RULE = (
    "Until it is calibrated, a variable rises with the column or pixel that it is most correlated "
    "with, and has no unit."
)


@dataclass(frozen=True)
class Scale:
    """A rising or falling broken line through `codes` and `values`, which goes on at both ends.

    Attributes:
        codes: In rising order.
        limits: Between which nearly all of the fitted codes lay.
        rises_with: What gave it its sign, if the rule did.
        known_rows: That calibrated it.
        error: Of the code of a known value, as a standard deviation.
    """

    codes: Sequence[float] = (0.0, 1.0)
    values: Sequence[float] = (0.0, 1.0)
    limits: Sequence[float] | None = None
    rises_with: str | None = None
    unit: str = ""
    known_rows: int = 0
    error: float = 0.0

    @property
    def slope(self) -> float:
        """From end to end."""
        return (self.values[-1] - self.values[0]) / (self.codes[-1] - self.codes[0])

    @property
    def description(self) -> str:
        if self.known_rows:
            error = f"{self.error * abs(self.slope):.2g} {self.unit}".strip()
            return f"calibrated on {self.known_rows} rows, with a typical error of {error}"
        sign = f"rises with {self.rises_with}" if self.rises_with else "has an arbitrary sign"
        return f"not calibrated, and {sign}"

    def values_of(self, codes: Floats) -> Floats:
        return _along(codes, self.codes, self.values)

    def codes_of(self, values: Floats) -> Floats:
        step = 1 if self.slope > 0 else -1
        return _along(values, self.values[::step], self.codes[::step])


def _along(points: Floats, inputs: Sequence[float], outputs: Sequence[float]) -> Floats:
    starts, heights = np.array(inputs), np.array(outputs)
    piece = np.searchsorted(starts[1:-1], points)
    return heights[piece] + (points - starts[piece]) * (np.diff(heights) / np.diff(starts))[piece]


def values_of(scales: Sequence[Scale], codes: Floats) -> Floats:
    """Both are (rows, variables). Units can have offsets that outgrow float32."""
    values = np.stack([each.values_of(z) for each, z in zip(scales, codes.T, strict=True)], axis=1)
    return values if any(each.known_rows for each in scales) else values.astype(codes.dtype)


def codes_of(scales: Sequence[Scale], values: Floats) -> Floats:
    return np.stack([each.codes_of(v) for each, v in zip(scales, values.T, strict=True)], axis=1)


def signed_scales(codes: Floats, x: Floats, names: Sequence[str] | None) -> list[Scale]:
    """By `SIGN_RULE`, with ranks, so that no outlier decides. x may be images."""
    ranks = (standardise(rankdata(each.reshape(len(x), -1), axis=0)) for each in (codes, x))
    correlations = next(ranks).T @ next(ranks)
    scales = []
    limits = np.quantile(codes, [TAIL, 1 - TAIL], axis=0).T.tolist()
    for own, ends in zip(correlations, limits, strict=True):
        strongest = int(np.abs(own).argmax())
        sign = -1.0 if own[strongest] < 0 else 1.0
        title = _title(strongest, x.shape[1:], names)
        scales.append(Scale(values=(0.0, sign), limits=ends, rises_with=title))
    return scales


def _title(place: int, shape: tuple[int, ...], names: Sequence[str] | None) -> str:
    if len(shape) == 1:
        return names[place] if names else f"column {place + 1}"
    row, column, channel = np.unravel_index(place, shape)
    return f"the {('red', 'green', 'blue')[channel]} of row {row + 1}, column {column + 1}"
