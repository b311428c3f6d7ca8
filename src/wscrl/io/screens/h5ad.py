"""AnnData, in memory or as an .h5ad file, of which only `X`, `obs` and the genes' names count."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wscrl.arrays import Booleans, Integers
from wscrl.errors import InputError, with_suggestion
from wscrl.io.array_files import check_size
from wscrl.io.file_kinds import parsing
from wscrl.io.labelled_rows import LabelledRows
from wscrl.io.labels import check_apart, joint_titles, titles_of
from wscrl.io.screens.matrices import Matrix, checked_matrix
from wscrl.io.selection import Selection
from wscrl.progress import logger

NO_MATRIX = "{} has no X. Put the raw counts or the normalised values there."


@dataclass(frozen=True)
class Cells:
    x: Matrix
    genes: list[str]
    obs: pd.DataFrame


def is_anndata(x: Any) -> bool:
    return hasattr(x, "obs") and hasattr(x, "var_names")


def cells_of(data: Any) -> Cells:
    """Of an AnnData object, which is not changed."""
    if data.X is None:
        raise InputError(NO_MATRIX.format("x"))
    x = data.X[:] if data.isbacked else data.X
    return Cells(checked_matrix(x, "x"), _distinct(data.var_names), data.obs)


def read_cells(path: Path) -> Cells:
    with _opened(path) as (file, read):
        if "X" not in file:
            raise InputError(NO_MATRIX.format(path))
        stored = file["X"]
        parts = stored.values() if hasattr(stored, "values") else [stored]
        check_size(f"{path}: X", sum(part.nbytes for part in parts), what="cells or genes")
        x, genes, obs = read(stored), read(file["var"]).index, read(file["obs"])
        if x.shape != (len(obs), len(genes)):
            raise ValueError(
                f"X has the shape {x.shape}, for {len(obs)} cells and {len(genes)} genes"
            )
        if hasattr(x, "check_format"):  # scipy follows a damaged file's indices blindly.
            x.check_format(full_check=True)
    return Cells(checked_matrix(x, path), _distinct(genes), obs)


def read_screen(path: Path, column: str | None, selection: Selection) -> LabelledRows:
    """The labels are checked first, since the matrix may take a minute to read."""
    if selection.missing:
        raise InputError(f"--missing is for tables, and {path} is AnnData.")
    with _opened(path) as (file, read):
        obs = read(file["obs"]).rename(columns=str)
    naming = _obs_columns(obs, column, "--environment", path)
    parts = np.array([titles_of(obs[name], len(obs), path, "environments") for name in naming])
    is_named = parts != ""
    labels = np.array(["+".join(row) if any(row) else "" for row in parts.T], dtype=object)
    lacking = {"only a part of an environment": is_named.any(axis=0) & ~is_named.all(axis=0)}
    groups = None
    if selection.group is not None:
        check_apart(naming, of_groups := _obs_columns(obs, selection.group, "--group", path))
        groups = joint_titles(obs[of_groups])
        lacking["no group"] = groups == ""
    rows = _complete_rows(lacking, selection.drop_incomplete, path)
    cells = read_cells(path)
    of_genes = Selection(selection.columns, selection.ignore)
    of_genes.check(cells.genes, path)
    ignored = of_genes.ignored(cells.genes)
    x = cells.x[:, np.array([gene not in ignored for gene in cells.genes])] if ignored else cells.x
    if len(rows) < len(obs):
        x, labels = x[rows], labels[rows]
        groups = None if groups is None else groups[rows]
    if 0 in x.shape:
        raise InputError(f"{path} has no cell or no gene left.")
    genes = [gene for gene in cells.genes if gene not in ignored]
    asked = of_genes.asked(genes)
    return LabelledRows(path, x, labels, genes, groups, are_cells=True, asked=asked)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The file, and anndata's reader of its parts. Layers and embeddings stay on the disk."""
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise InputError(
            f"Reading {path} needs anndata 0.11 or later. Install wscrl with its extra `screens`, "
            "or run: pip install 'anndata>=0.11'"
        ) from None
    with parsing(path, "AnnData file"), h5py.File(path, "r", locking=False) as file:
        yield file, read_elem


def _obs_columns(obs: pd.DataFrame, words: str | None, flag: str, path: Path) -> list[str]:
    held = f"Its obs has {', '.join(obs.columns[:30]) or 'no columns'}."
    if not words:
        raise InputError(f"{path} needs {flag}, with the name of a column. {held}")
    for word in [words] if words in obs else words.split(","):
        if not Selection((word,)).asked([*obs]):
            raise InputError(f"{flag}: there is no {with_suggestion(word, obs)} in {path}. {held}")
    asked = Selection((words,)).asked([*obs])
    return [name for name in obs if name in asked]


def _complete_rows(lacking: dict[str, Booleans], may_lack: bool, path: Path) -> Integers:
    """`lacking` marks the cells with each fault, under the words for what they name."""
    for what, lacks in lacking.items():
        if lacks.any() and not may_lack:
            raise InputError(
                f"{path}, cell {lacks.argmax() + 1} (counting from 1) names {what}. Fill that in, "
                "or leave such cells out with `--drop-incomplete`."
            )
        if lacks.any():
            logger.warning(f"{path}: {lacks.sum():,} cells name {what}, and are dropped.")
    return np.flatnonzero(~np.any([*lacking.values()], axis=0))


def _distinct(genes: pd.Index) -> list[str]:
    """Symbols repeat in most references. As in anndata, the second of a name gets -1."""
    names = pd.Series([*map(str, genes)], dtype=object)
    repeats = names.groupby(names).cumcount()
    return [f"{name}-{n}" if n else name for name, n in zip(names, repeats, strict=True)]
