"""From a screen's cells to the expression that a model reads, and back."""

from dataclasses import dataclass

import numpy as np

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError
from wscrl.io.array_files import check_size
from wscrl.io.screens.guides import Guides, some
from wscrl.io.screens.matrices import Matrix, dense, is_whole, range_of, row_slices, totals_of
from wscrl.progress import logger

LARGEST_LOG = 14.0  # That of a million counts.
SAMPLE_CELLS = 100  # That show whether values have decimals.


@dataclass(frozen=True)
class Screen:
    """Expression is log(1 + count × depth / the cell's counts), or without a depth the value.

    New cells come with their columns' `names`, or with None if those are in the fitted order.

    Attributes:
        genes: The names of all fitted columns, if they had any.
        means: Each one's mean value, of counts at the depth.
        read: The places among them of those that the model reads.
        was_whole: Whether the fitted values were whole numbers from 0 up.
        notes: What was done to the data, in sentences.
    """

    genes: list[str] | None
    means: list[float]
    read: list[int]
    depth: float | None
    was_whole: bool
    guides: Guides
    notes: list[str]

    @property
    def read_names(self) -> list[str]:
        return [self.genes[i] if self.genes else f"column {i + 1}" for i in self.read]

    def expression(self, x: Matrix, names: list[str] | None, where: object) -> Floats:
        """Of the genes that are read."""
        places = self._places(x, names, where)
        factors = self._factors(x, places, where)
        if factors is not None and len(empty := np.flatnonzero(factors == 0)):
            logger.warning(
                f"Warning: {where} has {len(empty):,} cell(s) without any count, such as cell "
                f"{empty[0] + 1}. Their codes mean nothing."
            )
        return expression_of(x, np.arange(x.shape[0]), places[self.read], factors, where)

    def typical_cells(self, expression: Floats) -> Floats:
        """All genes, as counts at the depth if there is one. The unread ones have their means."""
        cells = np.tile(self.means, (len(expression), 1))
        if self.depth is None:
            cells[:, self.read] = expression
            return cells
        # A mean of logarithms gives too few counts, so these genes get back their share.
        counts = np.expm1(expression.clip(min=0))
        sums = counts.sum(axis=1, keepdims=True).clip(min=1e-300)
        cells[:, self.read] = counts / sums * cells[0, self.read].sum()
        return cells

    def changed_cells(self, x: Matrix, names: list[str] | None, expression: Floats) -> Floats:
        """These cells with another expression, at their own depths. A gene that they lack is 0."""
        places = self._places(x, names, "x")
        cells = dense(x[:, places]) * (places >= 0).astype(float)
        if (factors := self._factors(x, places, "x")) is None:
            cells[:, self.read] = expression
        else:
            sizes = np.divide(1, factors, out=np.zeros_like(factors), where=factors > 0)
            cells[:, self.read] = np.expm1(expression.clip(min=0)) * sizes[:, None]
        return cells

    def other_units(self, x: Matrix) -> str | None:
        """How these values show that they were prepared in another way than the fitted ones."""
        if self.depth is None:
            is_raw = not self.was_whole and is_whole(x)
            return "it holds raw counts, and those were normalised" if is_raw else None
        has_decimals = (dense(x[:SAMPLE_CELLS]) % 1).any()
        is_logarithm = self.was_whole and has_decimals and range_of(x)[1] < LARGEST_LOG
        return "it looks log-normalised, and those were raw counts" if is_logarithm else None

    def _places(self, x: Matrix, names: list[str] | None, where: object) -> Integers:
        """Each fitted gene's column in x, or -1. Only a gene that is not read may lack."""
        if not (self.genes and names):
            if x.shape[1:] != (len(self.means),):
                raise InputError(
                    f"The model was fitted to {len(self.means):,} genes, but {where} has the shape "
                    f"{x.shape}."
                )
            return np.arange(len(self.means))
        columns = {name.casefold(): i for i, name in enumerate(names)}
        columns |= {name: i for i, name in enumerate(names)}
        places = np.array([columns.get(g, columns.get(g.casefold(), -1)) for g in self.genes])
        if lacking := [self.genes[i] for i in self.read if places[i] < 0]:
            raise InputError(
                f"{where} lacks {len(lacking):,} of the {len(self.read):,} genes that the model "
                f"reads: {some(lacking)}. It has {some(names)}."
            )
        return places

    def _factors(self, x: Matrix, places: Integers, where: object) -> Floats | None:
        """Genes that lack are taken to hold their usual share of a cell's counts."""
        if self.depth is None:
            return None
        check_not_negative(x, where)
        share = np.dot(self.means, places >= 0) / np.sum(self.means)
        return factors_of(totals_of(x, places), self.depth * share)


def check_not_negative(x: Matrix, where: object) -> None:
    if (lowest := range_of(x)[0]) < 0:
        raise InputError(f"{where} holds {lowest:g}, but raw counts are never negative.")


def factors_of(totals: Floats, depth: float) -> Floats:
    """What brings each cell to the depth; 0 for one without counts."""
    return np.divide(depth, totals, out=np.zeros_like(totals), where=totals > 0)


def expression_of(
    x: Matrix, rows: Integers, columns: Integers, factors: Floats | None, where: object
) -> Floats:
    """`factors` are those of all cells, or None if the values stay as they are."""
    size = f"{where}, as {len(rows):,} cells by {len(columns):,} genes,"
    check_size(size, 4 * len(rows) * len(columns), what="cells")
    expression = np.empty((len(rows), len(columns)), np.float32)
    for part in row_slices(len(rows), x.shape[1]):
        values = dense(x[rows[part]][:, columns])
        if factors is not None:
            values = np.log1p(values * factors[rows[part], None], dtype=np.float32)
        expression[part] = values
    return expression
