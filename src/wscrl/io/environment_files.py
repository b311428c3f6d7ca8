"""A user's unpaired data: a table with a column of environments, an .npz, or a file for each."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from wscrl.io.file_kinds import EXCEL, PARQUET
from wscrl.io.graph_file import MODEL_FACTS
from wscrl.io.numeric_table import (
    NumericTable,
    Objections,
    as_numbers,
    without_incomplete,
)
from wscrl.io.pair_files import checked_pairs, read_observations
from wscrl.io.partners import columns_for
from wscrl.io.selection import Selection
from wscrl.io.sheets import read_sheet
from wscrl.io.table_file import RawTable, read_table
from wscrl.progress import logger

TABLES = {".csv", ".tsv", ".txt", ".dat", ".npy", ".npz", *EXCEL, *PARQUET}
MIN_ROWS, MAX_ENVIRONMENTS = 50, 200
TARGET_COLUMNS, NO_TARGET = ("environment", "target"), ("", "none", "-")


@dataclass(frozen=True)
class UserEnvironments:
    """Features or images as in `UserPairs`, with their places in `titles`; 0 is the reference."""

    x: NDArray[Any]
    environment: Integers
    titles: list[str]
    names: list[str] | None = None
    white: int | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Targets:
    """The variables' names, and for each environment the places of its targets among them."""

    variables: list[str]
    of: tuple[tuple[int, ...], ...]


def is_unpaired(paths: Sequence[Path]) -> bool:
    """Whether the files alone show it. Two of them are pairs, unless a flag says otherwise."""
    if len(paths) != 1:
        return len(paths) > 2
    if paths[0].suffix.lower() == ".npz" and is_zipfile(paths[0]):
        with ZipFile(paths[0]) as archive:
            return {"x_after.npy", "environment.npy"} & {*archive.namelist()} == {"environment.npy"}
    return bool(members_of(paths[0]))


def members_of(folder: Path) -> list[Path]:
    """Its tables or else its image folders, unless it holds images itself."""
    paths = sorted(folder.glob("[!.]*")) if folder.is_dir() else []
    if any(path.suffix.lower() in pictures.SUFFIXES for path in paths):
        return []
    tables = [path for path in paths if path.is_file() and path.suffix.lower() in TABLES]
    return tables or [path for path in paths if path.is_dir() and not (path / MODEL_FACTS).exists()]


def read_environments(
    paths: Sequence[Path],
    column: str | None,
    reference: str | None,
    selection: Selection,
    targets: Path | None = None,
) -> UserEnvironments:
    """`targets` is a file that is no environment, though it may lie among them."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if len(paths) == 1 and (members := members_of(folder := paths[0])):
        paths = [path for path in members if not (targets and path.resolve() == targets.resolve())]
        logger.info(f"{folder}: the environments are {', '.join(path.name for path in paths)}")
        if len(paths) == 2 and reference is None:
            raise InputError(
                f"{folder} holds two files or folders. For pairs, give both paths; for "
                "environments, give --reference."
            )
    if len(paths) > 1:
        if column:
            raise InputError(
                "Each file is one environment, so leave --environment out. With two, give "
                "--reference."
            )
        return _one_each(paths, reference, selection)
    if not paths or paths[0].is_dir():
        raise InputError(
            "Give one table or .npz, or one table or image folder for each environment."
        )
    if (path := paths[0]).suffix.lower() == ".npz":
        labels = read_npz(path, ["x", key := column or "environment"])[key]
        seen = read_observations(paths, None, selection, ())
        labels = (
            labels[seen.kept] if seen.kept is not None and len(labels) == len(seen.kept) else labels
        )
        data = grouped(seen.x, labels, reference, path)
        return replace(data, white=seen.white, warnings=seen.warnings + data.warnings)
    if not column:
        raise InputError(
            f"Name the column of {path} that holds the environments with --environment."
        )
    table, titles = split_table(
        read_table(path, [column], Selection((column,))), column, (), selection
    )
    data = grouped(
        checked_pairs(table.values, table.values, f"{path}: ").x, titles, reference, path
    )
    return replace(data, names=table.names)


def split_table(
    raw: RawTable,
    column: str,
    known: Sequence[str],
    selection: Selection,
    objections: Objections | None = None,
) -> tuple[NumericTable, list[str]]:
    """The other columns as numbers, and each row's environment.

    Several columns name it together. Among columns of 0 and 1, those that hold 1 name it.
    """
    try:
        Selection((column,)).check(raw.names, raw.path)
    except InputError as error:
        raise InputError(str(error).replace("--columns", "--environment", 1)) from None
    selection.check(raw.names, raw.path)
    naming = [name for name in raw.names if name in Selection((column,)).asked(raw.names)]
    others = replace(selection, ignore=(*selection.ignore, *naming))
    table = without_incomplete(as_numbers(raw, known, others, objections), raw.path)
    cells = raw.cells.iloc[table.places, [*map(raw.names.index, naming)]]
    titles = cells.apply(
        lambda each: each.map({cell: title_of(cell) for cell in each.unique()})
    ).fillna("")
    if (empty := (titles == "").any(axis=1).to_numpy()).any():
        if not selection.drop_incomplete:
            raise InputError(
                f"{raw.path}, {'line' if raw.has_lines else 'row'} {cells.index[empty][0]} "
                "names no "
                "environment. Name it, or leave such rows out with `--drop-incomplete`."
            )
        table, titles = table.take(np.flatnonzero(~empty)), titles[~empty]
    rows = titles.to_numpy().tolist()
    if len(naming) > 1 and titles.isin(["0", "1"]).all(axis=None):
        rows = [
            [name for name, cell in zip(naming, row, strict=True) if cell == "1"] or ["none"]
            for row in rows
        ]
    return table, ["+".join(row) for row in rows]


def title_of(label: Any) -> str:
    """The same for 1, 1.0 and " 1"; empty if it is missing."""
    text = (
        ""
        if pd.isna(label) is True
        else (label.decode() if isinstance(label, bytes) else str(label)).strip()
    )
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def grouped(x: NDArray[Any], labels: Any, reference: object, where: object) -> UserEnvironments:
    """Labels that differ only in letter case are one. The reference is the largest unless named."""
    if np.shape(labels) != (len(x),):
        raise InputError(
            f"{where} has {len(x):,} rows, but its environments have the shape {np.shape(labels)}."
        )
    codes, distinct = pd.factorize(np.asarray(labels, dtype=object), use_na_sentinel=False)
    if len(distinct) > 2 * MAX_ENVIRONMENTS:
        raise InputError(
            f"{where} names {len(distinct):,} environments; the limit is {MAX_ENVIRONMENTS}."
        )
    spelt = [*map(title_of, distinct)]
    if "" in spelt:
        raise InputError(
            f"{where}, row {(codes == spelt.index('')).argmax() + 1} names no environment."
        )
    titles = {title.casefold(): title for title in reversed(spelt)}
    keys = sorted(titles)
    codes = np.array([keys.index(title.casefold()) for title in spelt])[codes]
    counts = np.bincount(codes)
    if not 2 <= len(keys) <= MAX_ENVIRONMENTS:
        raise InputError(
            f"{where} names {len(keys)} environment(s), but needs 2 to {MAX_ENVIRONMENTS}."
        )
    if counts.min() < MIN_ROWS:
        raise InputError(
            f"The environment {titles[keys[counts.argmin()]]!r} of {where} has {counts.min()} "
            f"row(s), but each needs at least {MIN_ROWS}. Correct its name, or remove it."
        )
    warnings, largest = [], np.flatnonzero(counts == counts.max())
    if reference is not None:
        first = keys.index(_matched(reference, titles, "--reference").casefold())
    else:  # Among equals, the one that comes first in the data.
        first = int(codes[np.isin(codes, largest).argmax()])
        if len(largest) > 1:
            warnings.append(
                f"No environment is the largest, so {titles[keys[first]]!r} is taken as the "
                "reference. Name the right one with --reference."
            )
    order = [first, *(i for i in range(len(keys)) if i != first)]
    return UserEnvironments(
        x, np.argsort(order)[codes], [titles[keys[i]] for i in order], warnings=warnings
    )


def read_targets(path: Path, titles: list[str]) -> Targets:
    """From the columns `environment` and `target`, with a row for each target."""
    listed: dict[str, list[str]] = {}
    rows = (row.cells for row in read_sheet(path, TARGET_COLUMNS).rows() if not row.is_comment)
    header = next(
        (h for cells in rows if {*TARGET_COLUMNS} <= {*(h := [*map(str.casefold, cells)])}), None
    )
    if header is None:
        raise InputError(f"{path} needs a header with the columns environment and target.")
    for cells in rows:
        environment, target = (
            [*cells, *[""] * len(header)][header.index(name)] for name in TARGET_COLUMNS
        )
        listed.setdefault(environment, []).extend(re.split("[,;]", target))
    return targets_from(listed, titles, path)


def targets_from(listed: Mapping[Any, Any], titles: list[str], where: object) -> Targets:
    """An environment that is not listed has none."""
    variables: dict[str, str] = {}
    of: dict[str, set[int]] = {title: set() for title in titles}
    for environment, targets in listed.items():
        title = _matched(environment, {each.casefold(): each for each in titles}, where)
        several = (
            targets if isinstance(targets, Iterable) and not isinstance(targets, str) else [targets]
        )
        for name in (name for name in map(title_of, several) if name.casefold() not in NO_TARGET):
            variables.setdefault(name.casefold(), name)
            of[title].add([*variables].index(name.casefold()))
    if of[titles[0]]:
        raise InputError(
            f"{where} gives a target to the reference, {titles[0]!r}. Name another with "
            "--reference."
        )
    if not variables:
        raise InputError(f"{where} names no target.")
    return Targets([*variables.values()], tuple(tuple(sorted(each)) for each in of.values()))


def _matched(label: object, titles: Mapping[str, str], where: object) -> str:
    if (key := title_of(label).casefold()) not in titles:
        key = Path(key).stem if Path(key).stem in titles else key
    if key not in titles:
        raise InputError(
            f"{where}: there is no environment {with_suggestion(str(label), [*titles.values()])}."
        )
    return titles[key]


def _one_each(
    paths: Sequence[Path], reference: str | None, selection: Selection
) -> UserEnvironments:
    titles = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    if len({*map(str.casefold, titles)}) < len(titles):
        raise InputError("Two environments' files have the same name. Rename one.")
    if len({path.is_dir() for path in paths}) > 1:
        raise InputError("Give either tables or image folders, one for each environment.")
    white, warnings = None, list[str]()
    if paths[0].is_dir():
        files = [file for path in paths for file in pictures.image_files(path).values()]
        white, warnings = pictures.survey(files)
    parts = [read_observations([path], white, selection, ()) for path in paths]
    names, arrays = parts[0].names, []
    for path, part in zip(paths, parts, strict=True):
        if bool(names) != bool(part.names) or (
            not names and part.x.shape[1:] != parts[0].x.shape[1:]
        ):
            raise InputError(
                f"{path} and {paths[0]} differ in their header or their observations' size."
            )
        if names and part.names:
            columns_for(part.names, names, paths[0])
        arrays.append(
            part.x[:, columns_for(names, part.names, path)] if names and part.names else part.x
        )
    data = grouped(
        np.concatenate(arrays), np.repeat(titles, [*map(len, arrays)]), reference, "the files"
    )
    return replace(
        data, names=names, white=white or parts[0].white, warnings=warnings + data.warnings
    )
