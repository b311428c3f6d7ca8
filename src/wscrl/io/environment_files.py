"""A user's unpaired data: a table with a column of environments, an .npz, or a file for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wscrl.arrays import Integers
from wscrl.errors import InputError, with_suggestion
from wscrl.io import pictures
from wscrl.io.array_files import read_npz
from wscrl.io.file_kinds import EXCEL, H5AD, PARQUET, is_partitioned
from wscrl.io.graphs.graph_file import MODEL_FACTS
from wscrl.io.labelled_rows import LabelledRows
from wscrl.io.labels import (
    MAX_ENVIRONMENTS,
    MIN_ROWS,
    NONE,
    Titles,
    check_apart,
    group_numbers,
    is_blank,
    title_of,
    titles_of,
)
from wscrl.io.pair_files import checked_pairs, read_observations
from wscrl.io.screens.h5ad import read_screen
from wscrl.io.screens.preparing import holds_counts, prepared
from wscrl.io.screens.screen import Screen
from wscrl.io.selection import Selection, ignore_flag
from wscrl.io.tables.numeric_table import (
    NumericTable,
    Objections,
    as_numbers,
    without_incomplete,
)
from wscrl.io.tables.partners import columns_for
from wscrl.io.tables.row_labels import counts_rows
from wscrl.io.tables.table_file import RawTable, read_table
from wscrl.progress import logger

TABLES = {".csv", ".tsv", ".txt", ".dat", ".npy", ".npz", *EXCEL, *PARQUET}


@dataclass(frozen=True)
class Grouping:
    """`--environment` and `--reference` make data unpaired, and so may `--targets`."""

    column: str | None = None
    reference: str | None = None
    targets: Path | None = None


@dataclass(frozen=True)
class UserEnvironments:
    """Features or images as in `UserPairs`, with their places in `titles`.

    Once the reference has been chosen, it is the first. Rows keep the order of their file, and
    those of one subject or block share a number in `group`. Of a `screen`, x is the expression.
    """

    x: NDArray[Any]
    environment: Integers
    titles: list[str]
    names: list[str] | None = None
    max_pixel_value: int | None = None
    warnings: list[str] = field(default_factory=list)
    group: Integers | None = None
    screen: Screen | None = None


def is_unpaired(paths: Sequence[Path]) -> bool:
    """Whether the files alone show it. Two of them are pairs, unless a flag says otherwise."""
    if len(paths) != 1:
        return len(paths) > 2
    if paths[0].suffix.lower() == H5AD:
        return True
    if paths[0].suffix.lower() == ".npz" and is_zipfile(paths[0]):
        with ZipFile(paths[0]) as archive:
            return {"x_after.npy", "environment.npy"} & {*archive.namelist()} == {"environment.npy"}
    return is_partitioned(paths[0]) or bool(members_of(paths[0]))


def members_of(folder: Path) -> list[Path]:
    """Its tables or else its image folders, unless it holds images itself."""
    paths = sorted(folder.glob("[!.]*")) if folder.is_dir() and not is_partitioned(folder) else []
    if any(path.suffix.lower() in pictures.SUFFIXES for path in paths):
        return []
    tables = [path for path in paths if path.is_file() and path.suffix.lower() in TABLES]
    return tables or [path for path in paths if path.is_dir() and not (path / MODEL_FACTS).exists()]


def read_environments(
    paths: Sequence[Path], grouping: Grouping, selection: Selection, counts: bool | None = None
) -> UserEnvironments:
    return environments_of(read_rows(paths, grouping, selection), grouping.reference, counts)


def environments_of(
    rows: LabelledRows, reference: object = None, counts: bool | None = None
) -> UserEnvironments:
    """`counts` says whether the values are a screen's raw counts. By default they show it."""
    screen = None
    if (are_counts := holds_counts(rows, counts)) or rows.are_cells:
        rows, screen = prepared(rows, reference, are_counts)
    return replace(
        grouped(rows.x, rows.labels, rows.where),
        names=rows.names,
        max_pixel_value=rows.max_pixel_value,
        warnings=rows.warnings,
        group=group_numbers(rows.groups, rows.where),
        screen=screen,
    )


def read_rows(paths: Sequence[Path], grouping: Grouping, selection: Selection) -> LabelledRows:
    """The file of the targets is no environment, though it may lie among them."""
    column, targets = grouping.column, grouping.targets
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if len(paths) == 1 and (members := members_of(folder := paths[0])):
        paths = [path for path in members if not (targets and path.resolve() == targets.resolve())]
        logger.info(f"{folder}: the environments are {', '.join(path.name for path in paths)}")
        if len(paths) == 2 and grouping.reference is None and not targets:
            raise InputError(
                f"{folder} holds two files or folders. For pairs, give both paths; for "
                "environments, give --reference."
            )
    if len(paths) > 1:
        if any(path.suffix.lower() == H5AD for path in paths):
            raise InputError("Give one .h5ad with all cells, such as anndata.concat makes.")
        if column:
            raise InputError(
                "Each file is one environment, so leave --environment out. With two, give "
                "--reference."
            )
        return _one_each(paths, selection)
    if not paths or (paths[0].is_dir() and not is_partitioned(paths[0])):
        raise InputError(
            "Give one table or .npz, or one table or image folder for each environment."
        )
    if (path := paths[0]).suffix.lower() == H5AD:
        return read_screen(path, column, selection)
    if path.suffix.lower() == ".npz":
        labels = read_npz(path, ["x", key := column or "environment"])[key]
        check_apart([key], [selection.group])
        seen = read_observations(paths, None, selection, ())
        if seen.kept is not None and len(labels) == len(seen.kept):
            labels = labels[seen.kept]
        return LabelledRows(
            path, seen.x, labels, None, seen.groups, seen.max_pixel_value, seen.warnings
        )
    if not column and is_partitioned(path):
        column = ",".join({each.name.partition("=")[0] for each in path.glob("*=*")})
    if not column:
        raise InputError(
            f"Name the column of {path} that holds the environments with --environment."
        )
    raw = read_table(path, [column], selection, text_columns=column)
    table, titles = split_table(raw, replace(grouping, column=column), (), selection)
    x = checked_pairs(table.values, table.values, f"{path}: ").x
    asked = selection.asked(table.names)
    return LabelledRows(path, x, titles, table.names, table.groups, asked=asked)


def split_table(
    raw: RawTable,
    grouping: Grouping,
    known: Sequence[str],
    selection: Selection,
    objections: Objections | None = None,
) -> tuple[NumericTable, list[str]]:
    """The other columns as numbers, and each row's environment.

    Several columns name it together. Among columns of 0 and 1, those that hold 1 name it.
    """
    column = grouping.column or ""
    Selection((column,)).check(raw.names, raw.path, "--environment")
    selection.check(raw.names, raw.path)
    naming = [name for name in raw.names if name in Selection((column,)).asked(raw.names)]
    check_apart(naming, selection.naming_groups(raw.names))
    others = replace(selection, ignore=(*selection.ignore, *naming))
    table = without_incomplete(as_numbers(raw, known, others, objections), raw.path)
    cells = raw.cells.iloc[table.places, [*map(raw.names.index, naming)]]
    rows = _naming_cells(cells.set_axis(naming, axis=1))
    labels = labels_in(cells.set_axis(naming, axis=1))
    # Rows without a label are the reference, unless they are too few or another is named.
    has_other = grouping.reference is not None and not is_blank(title_of(grouping.reference))
    is_empty = np.array([bool(row) and not any(row) for row in rows])
    lacking = np.array([any(row) and not all(row) for row in rows])
    lacking |= is_empty & (has_other or is_empty.sum() < MIN_ROWS)
    if lacking.any() and not selection.drop_incomplete:
        raise InputError(
            f"{raw.path}, {'line' if raw.has_lines else 'row'} {cells.index[lacking][0]} names no "
            "environment. Name it, or leave such rows out with `--drop-incomplete`."
        )
    if lacking.any():
        logger.warning(f"{raw.path}: {lacking.sum():,} rows name no environment, and are dropped.")
    table = table.take(np.flatnonzero(~lacking))
    labels = labels[~lacking]
    _refuse_counters(table, labels, {*known, *selection.asked(raw.names)}, raw.path)
    return table, labels.tolist()


def labels_in(cells: pd.DataFrame) -> Titles:
    """Each row's environment, from the columns that name it."""
    return np.array(["+".join(row) if any(row) else "" for row in _naming_cells(cells)], object)


def _naming_cells(cells: pd.DataFrame) -> list[tuple[str, ...]]:
    rows = [*zip(*([*map(title_of, column)] for _, column in cells.items()), strict=True)]
    if cells.shape[1] > 1 and {cell for row in rows for cell in row} <= {"0", "1"}:
        return [tuple(compress(cells.columns, map(int, row))) for row in rows]
    return rows


def counter_among(values: NDArray[Any], labels: Any) -> int | None:
    """A column that counts the rows within an environment, as a time that starts anew does."""
    first = values[labels == labels[0]] if len(labels) else values
    return next((i for i, column in enumerate(first.T) if counts_rows(column)), None)


def _refuse_counters(table: NumericTable, labels: Any, vouched: set[str], path: Path) -> None:
    doubted = [i for i, name in enumerate(table.names) if name not in vouched]
    if (place := counter_among(table.values[:, doubted], labels)) is not None:
        name = table.names[doubted[place]]
        raise InputError(
            f"{path}: column {name!r} counts the rows of an environment, like a time or an id. If "
            f"it is a variable, give --columns '*'; if not, `{ignore_flag([name])}`."
        )


def grouped(x: NDArray[Any], labels: Any, where: object) -> UserEnvironments:
    """In the order of the titles. Labels that differ only in letter case are one."""
    codes, distinct = pd.factorize(titles_of(labels, len(x), where, "environments"))
    if len(distinct) > 2 * MAX_ENVIRONMENTS:
        raise InputError(
            f"{where} names {len(distinct):,} environments; the limit is {MAX_ENVIRONMENTS:,}."
        )
    spelt = [*distinct]
    if "" in spelt and (codes == spelt.index("")).sum() < MIN_ROWS:
        raise InputError(
            f"{where}, row {(codes == spelt.index('')).argmax() + 1} names no environment."
        )
    spelt = [title or NONE for title in spelt]
    titles = {title.casefold(): title for title in reversed(spelt)}
    keys = sorted(titles)
    codes = np.array([keys.index(title.casefold()) for title in spelt])[codes]
    counts = np.bincount(codes)
    if not 2 <= len(keys) <= MAX_ENVIRONMENTS:
        raise InputError(
            f"{where} names {len(keys)} environment(s), but needs 2 to {MAX_ENVIRONMENTS:,}."
        )
    if counts.min() < MIN_ROWS:
        raise InputError(
            f"The environment {titles[keys[counts.argmin()]]!r} of {where} has {counts.min()} "
            f"row(s), but each needs at least {MIN_ROWS}. Correct its name, or remove it."
        )
    return UserEnvironments(x, codes, [titles[key] for key in keys])


def matched_title(label: object, titles: Sequence[str], where: object) -> str:
    by_key = {title.casefold(): title for title in titles}
    key = title_of(label).casefold() or NONE
    if (title := by_key.get(key, by_key.get(Path(key).stem))) is None:
        raise InputError(f"{where}: there is no environment {with_suggestion(str(label), titles)}.")
    return title


def _one_each(paths: Sequence[Path], selection: Selection) -> LabelledRows:
    titles = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    if len({*map(str.casefold, titles)}) < len(titles):
        raise InputError("Two environments' files have the same name. Rename one.")
    if len({path.is_dir() for path in paths}) > 1:
        raise InputError("Give either tables or image folders, one for each environment.")
    max_pixel_value = None
    warnings = list[str]()
    if paths[0].is_dir():
        files = [file for path in paths for file in pictures.image_files(path).values()]
        max_pixel_value, warnings = pictures.survey(files)
    parts = [
        read_observations([path], max_pixel_value, selection.of_table(i), ())
        for i, path in enumerate(paths)
    ]
    names = parts[0].names
    arrays = []
    for path, part in zip(paths, parts, strict=True):
        other_size = not names and part.x.shape[1:] != parts[0].x.shape[1:]
        if bool(names) != bool(part.names) or other_size:
            raise InputError(
                f"{path} and {paths[0]} differ in their header or their observations' size."
            )
        if names and part.names:
            columns_for(part.names, names, paths[0])
            arrays.append(part.x[:, columns_for(names, part.names, path)])
        else:
            arrays.append(part.x)
    groups = [part.groups for part in parts if part.groups is not None]
    return LabelledRows(
        "the files",
        np.concatenate(arrays),
        np.repeat(titles, [*map(len, arrays)]),
        names,
        np.concatenate(groups) if groups else None,
        max_pixel_value or parts[0].max_pixel_value,
        warnings,
    )
