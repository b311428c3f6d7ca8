"""Which variables a user says that each environment changes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wscrl.errors import InputError
from wscrl.io.environment_files import matched_title
from wscrl.io.labels import is_blank, title_of
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.tables.sheets import read_sheet

COLUMNS = ("environment", "target")


@dataclass(frozen=True)
class Targets:
    """The variables' names, and for each environment the places of its targets among them."""

    variables: list[str]
    of: tuple[tuple[int, ...], ...]


def read_targets(path: Path, selection: Selection = EVERYTHING) -> dict[str, list[str]]:
    """From the columns `environment` and `target`, with a row for each target."""
    sheet = read_sheet(path, COLUMNS, selection.beside_a_table())
    rows = (row.cells for row in sheet.rows() if not row.is_comment)
    titled = ([*map(str.casefold, cells)] for cells in rows)
    header = next((cells for cells in titled if {*COLUMNS} <= {*cells}), None)
    if header is None:
        raise InputError(f"{path} needs a header with the columns environment and target.")
    listed: dict[str, list[str]] = {}
    for cells in rows:
        padded = [*cells, *[""] * len(header)]
        environment, target = (padded[header.index(name)] for name in COLUMNS)
        listed.setdefault(environment, []).extend(re.split("[,;]", target))
    return listed


def untargeted(listed: Mapping[Any, Any], titles: list[str], where: object) -> list[str]:
    """The environments that are listed without a target, and then those that are not listed."""
    names = _names_by_title(listed, titles, where)
    return [title for title in dict.fromkeys([*names, *titles]) if not names.get(title)]


def targets_from(listed: Mapping[Any, Any], titles: list[str], where: object) -> Targets:
    """An environment that is not listed has none. The first of `titles` is the reference."""
    names = _names_by_title(listed, titles, where)
    spellings: dict[str, str] = {}
    for name in (name for each in names.values() for name in each):
        spellings.setdefault(name.casefold(), name)
    if names.get(titles[0]):
        raise InputError(
            f"{where} gives a target to the reference, {titles[0]!r}. Name another with "
            "--reference."
        )
    if not spellings:
        raise InputError(f"{where} names no target.")
    places = {key: place for place, key in enumerate(spellings)}
    of = (sorted({places[name.casefold()] for name in names.get(title, ())}) for title in titles)
    return Targets([*spellings.values()], tuple(map(tuple, of)))


def _names_by_title(
    listed: Mapping[Any, Any], titles: list[str], where: object
) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for environment, targets in listed.items():
        is_several = isinstance(targets, Iterable) and not isinstance(targets, str)
        spelt = map(title_of, targets if is_several else [targets])
        title = matched_title(environment, titles, where)
        names.setdefault(title, []).extend(name for name in spelt if not is_blank(name))
    return names
