"""Which variables a user says that each environment, or each pair, changes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wscrl.errors import InputError
from wscrl.io.environment_files import matched_title
from wscrl.io.labels import is_blank, title_of, titles_of
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.tables.sheets import read_sheet

COLUMNS = ("environment", "target")


@dataclass(frozen=True)
class Targets:
    """The variables' names, and for each environment or pair the places of its targets."""

    variables: list[str]
    of: tuple[tuple[int, ...], ...]

    def among(self, is_active: NDArray[np.bool_]) -> Self:
        """Without the variables that none of these environments or pairs targets."""
        kept = sorted({place for each in compress(self.of, is_active) for place in each})
        of = (tuple(kept.index(place) for place in each if place in kept) for each in self.of)
        return type(self)([self.variables[place] for place in kept], tuple(of))


def read_targets(path: Path, selection: Selection = EVERYTHING) -> dict[str, list[str]]:
    """From the columns `environment` and `target`, with a row for each target."""
    sheet = read_sheet(path, COLUMNS, selection.beside_a_table())
    rows = (row.cells for row in sheet.rows() if not row.is_comment)
    titled = ([*map(str.casefold, cells)] for cells in rows)
    header = next((cells for cells in titled if {*COLUMNS} <= {*cells}), None)
    if header is None:
        raise InputError(
            f"{path} needs a header with the columns environment and target, or for pairs "
            "with the one column target."
        )
    listed: dict[str, list[str]] = {}
    for cells in rows:
        padded = [*cells, *[""] * len(header)]
        environment, target = (padded[header.index(name)] for name in COLUMNS)
        listed.setdefault(environment, []).extend(re.split("[,;]", target))
    return listed


def read_pair_targets(path: Path, selection: Selection = EVERYTHING) -> list[str] | None:
    """From a table whose only column is `target`; None if it has no such header."""
    sheet = read_sheet(path, COLUMNS, selection.beside_a_table())
    rows = [[cell for cell in row.cells if cell] for row in sheet.rows() if not row.is_comment]
    titled = [[*map(str.casefold, cells)] for cells in rows]
    if ["target"] not in titled or any({*COLUMNS} <= {*cells} for cells in titled):
        return None
    return [", ".join(cells) for cells in rows[titled.index(["target"]) + 1 :] if cells]


def pair_targets(labels: Any, kept: NDArray[np.bool_], where: object) -> Targets:
    """From a label for each of the user's pairs, of which `kept` marks those that are used."""
    if isinstance(labels, Mapping | str):
        raise InputError(f"{where}: pairs take one target each, as a list.")
    if np.ndim(labels) == 1 and len(labels) != len(kept):
        raise InputError(
            f"{where} has {len(labels):,} targets for {len(kept):,} pairs. Write none for a pair "
            "without an intervention, since an empty row is skipped."
        )
    titles = titles_of(labels, len(kept), where, "targets")[kept]
    spellings = {title.casefold(): title for title in titles[::-1] if not is_blank(title)}
    if "0" in spellings:
        raise InputError(f"{where}: 0 may be a variable or none. Write none, or give it a name.")
    if several := [title for title in spellings.values() if re.search("[,;]", title)]:
        raise InputError(f"{where}: a pair can have one target only, not {several[0]!r}.")
    keys = sorted(spellings)
    places = {key: (place,) for place, key in enumerate(keys)}
    of = tuple(places.get(title.casefold(), ()) for title in titles)
    return Targets([spellings[key] for key in keys], of)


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
