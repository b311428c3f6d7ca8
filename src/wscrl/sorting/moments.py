"""A table's variances and correlations: all that the criteria and the regressions need of it."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError, cholesky, qr, solve_triangular

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError

# Correlations square the data's condition number, so below this share the data are factorised.
WELL_CONDITIONED = 1e-7
# Of a column's deviation. Less than this is rounding error.
LEAST_RESIDUAL = 1e-13
# What rounding to float32, or to six digits in a file, leaves.
SUSPECT_RESIDUAL = 1e-5
ROUNDED_RESIDUAL = 0.1  # Up to here, a residual is suspect too if rounding explains it.
ROUNDED_SHARE = 0.5  # The share of it that rounding must explain.
DIGIT_ROWS = 200  # From which each column's last digit is read.


class Moments:
    """Of finite values (rows, columns). `names` serve in errors."""

    def __init__(self, values: Floats, names: Sequence[Hashable] | None = None) -> None:
        self.values = values
        self.rows = len(values)
        self.names = list(range(values.shape[1]) if names is None else names)
        highest, lowest = values.max(axis=0), values.min(axis=0)
        self.varies = highest > lowest
        # Powers of two round nothing, and keep the squares of any unit finite.
        self._units = np.ldexp(1.0, np.frexp(np.maximum(highest, -lowest).astype(float))[1] - 1)

    @cached_property
    def _centred(self) -> Floats:
        scaled = self.values / self._units
        scaled -= np.where(self.varies, scaled.mean(axis=0), scaled[0])
        return scaled

    @cached_property
    def _lengths(self) -> Floats:
        return np.sqrt(np.einsum("ij,ij->j", self._centred, self._centred))

    @property
    def stds(self) -> Floats:
        return self._lengths / np.sqrt(self.rows) * self._units

    @cached_property
    def correlations(self) -> Floats:
        """0 wherever a column is constant."""
        lengths = np.where(self.varies, self._lengths, 1)
        return self._centred.T @ self._centred / lengths / lengths[:, None]

    def factor(self, columns: Sequence[int]) -> Floats:
        """The upper triangular R with RᵀR the columns' correlations, in their order.

        R[j, j]² is the share of column j's variance that the columns before it leave unexplained.
        """
        if self.rows <= len(columns):
            raise InputError(
                f"R² and regressions need more rows than columns, but there are {self.rows} rows "
                f"and {len(columns)} columns."
            )
        if constant := [self.names[i] for i in columns if not self.varies[i]]:
            raise InputError(
                f"The column {constant[0]!r} is constant, so its R² is undefined. Remove it."
            )
        factor = self._factorised(columns)
        for last in self._determined(factor, columns)[:1]:
            raise InputError(
                f"The {self._dependence(factor, columns, last)}, as far as its digits can tell. "
                "Remove one of them; or, in a deep simulation, standardise stepwise."
            )
        return factor

    def dependences(self) -> dict[Hashable, str]:
        """Every column that `factor` would refuse as a function of others, with the reason."""
        columns = np.flatnonzero(self.varies).tolist()
        found = {}
        if len(columns) < 2:
            return {}
        factor = self._factorised(columns)
        lasts = self._determined(factor, columns)
        # Any value there leaves the other columns' shares as they are, and makes it solvable.
        factor[lasts, lasts] = 1
        for last in lasts:
            found[self.names[columns[last]]] = self._dependence(factor, columns, last)
        return found

    def near_dependence(self) -> str | None:
        """Describes a column that seems computed from others and rounded, if there is one."""
        columns = np.flatnonzero(self.varies).tolist()
        if not 1 < len(columns) < self.rows:
            return None
        factor = self.factor(columns)
        residuals = np.abs(factor.diagonal())
        if residuals.min() > ROUNDED_RESIDUAL:
            return None
        sample = self.values[:DIGIT_ROWS, columns]
        variances = np.square(_last_digits(sample) / self.stds[columns]) / 12
        # Each column of the inverse makes one residual, of variance 1, from the columns up to it.
        weights = np.square(solve_triangular(factor, np.eye(len(factor)), check_finite=False))
        # Whole numbers are mostly settings and counts, which are exact.
        is_whole = (sample % 1 == 0).all(axis=0)
        rounding = (variances * ~is_whole) @ weights + variances * is_whole * weights.diagonal()
        is_rounded = (rounding > ROUNDED_SHARE) & (residuals <= ROUNDED_RESIDUAL)
        lasts = np.flatnonzero(is_rounded | (residuals < SUSPECT_RESIDUAL))
        return f"The {self._dependence(factor, columns, lasts[0])}" if len(lasts) else None

    def _factorised(self, columns: Sequence[int]) -> Floats:
        try:
            factor = cholesky(self.correlations[np.ix_(columns, columns)], check_finite=False)
            if factor.diagonal().min() ** 2 > WELL_CONDITIONED:
                return factor
        except LinAlgError:
            pass
        standardised = self._centred[:, columns] / self._lengths[columns]
        return qr(standardised, mode="r", overwrite_a=True, check_finite=False)[0][: len(columns)]

    def _determined(self, factor: Floats, columns: Sequence[int]) -> Integers:
        # An offset takes digits away from a column's spread.
        floor = LEAST_RESIDUAL * np.max(self._units[columns] / self.stds[columns]).clip(min=1)
        return np.flatnonzero(np.abs(factor.diagonal()) < floor)

    def _dependence(self, factor: Floats, columns: Sequence[int], last: int) -> str:
        shares = np.abs(solve_triangular(factor[:last, :last], factor[:last, last]))
        sources = [
            repr(self.names[columns[i]]) for i in np.flatnonzero(shares > 1e-3 * shares.max())
        ]
        named = ", ".join(sources[:5]) + (" and others" if sources[5:] else "")
        return f"column {self.names[columns[last]]!r} is a linear function of {named}"


def _last_digits(values: Floats) -> Floats:
    """Each column's typical step, if it has a fixed number of decimals or of significant digits."""
    magnitudes = 10.0 ** np.floor(np.log10(np.abs(values).clip(min=1e-290)))
    steps = np.zeros(values.shape)
    for digits in range(7):
        for step in (magnitudes / 10**digits, magnitudes.max(axis=0) / 10**digits):
            fits = (np.abs(values / step - np.rint(values / step)) < 1e-6).all(axis=0)
            steps = np.maximum(steps, step * fits)
    return np.hypot.reduce(steps, axis=0) / np.sqrt(len(values))
