"""A matrix of cells by genes, dense or sparse, which is only ever copied a few rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wscrl.arrays import Floats, Integers
from wscrl.errors import InputError

Matrix = Any  # An array, or scipy's compressed rows.
CHUNK_VALUES = 5_000_000


def checked_matrix(x: Any, where: object) -> Matrix:
    x = sparse.csr_array(x) if sparse.issparse(x) else np.asarray(x)
    if x.ndim != 2 or 0 in x.shape or x.dtype.kind not in "biuf":
        raise InputError(
            f"{where} holds {x.dtype} of the shape {x.shape}, but a screen is real numbers of the "
            "shape (cells, genes)."
        )
    if not all(np.isfinite(values).all() for values in _stored_values(x)):
        row = int(np.isfinite(totals_of(x)).argmin())
        raise InputError(
            f"{where}, cell {row + 1} (counting from 1) has a value that is not finite."
        )
    return x


def is_whole(x: Matrix) -> bool:
    """Whether it could hold counts: whole numbers from 0 up, and not just 0 and 1."""
    are_whole = (((v >= 0) & (v == np.floor(v))).all() for v in _stored_values(x))
    return all(are_whole) and range_of(x)[1] > 1


def range_of(x: Matrix) -> tuple[float, float]:
    """With 0 in it. scipy's own methods would sort the user's matrix in place."""
    ends = [0.0, *(float(end) for v in _stored_values(x) for end in (v.min(), v.max()))]
    return min(ends), max(ends)


def totals_of(x: Matrix, columns: Integers | None = None) -> Floats:
    """Each row's sum, over these columns or over all."""
    weights = np.ones(x.shape[1]) if columns is None else np.isin(np.arange(x.shape[1]), columns)
    parts = (x[part] @ weights.astype(float) for part in row_slices(x.shape[0], x.shape[1]))
    return np.concatenate([*parts])


def dense(x: Matrix) -> NDArray[Any]:
    return x.toarray() if sparse.issparse(x) else x


def row_slices(rows: int, width: int) -> Iterator[slice]:
    step = -(-CHUNK_VALUES // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def _stored_values(x: Matrix) -> Iterator[NDArray[Any]]:
    values = x.data[:, None] if sparse.issparse(x) else x
    return (values[part] for part in row_slices(*values.shape))
