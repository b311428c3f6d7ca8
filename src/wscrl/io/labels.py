"""The labels that users give their rows: of environments, and of subjects or blocks."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wscrl.errors import InputError

# The title of the rows whose label is empty.
NONE = "none"
MIN_ROWS = 50  # Of each environment.
MAX_ENVIRONMENTS = 1000
MIN_GROUPS = 4  # With fewer, none can be held out.
Titles = NDArray[np.object_]


def is_blank(title: str) -> bool:
    """Whether it says that there is no intervention, or no target. "Na" is sodium."""
    return title.casefold() in ("", NONE, "-", "nan") or title in ("NA", "na")


def title_of(label: Any) -> str:
    """The same for 1, 1.0 and " 1", however accents are stored; empty if it is missing."""
    if pd.isna(label) is True:
        return ""
    text = (label.decode() if isinstance(label, bytes) else str(label)).strip()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", text))


def titles_of(labels: Any, rows: int, where: object, what: str) -> Titles:
    """One for each of so many rows. `what` is their name in a message."""
    labels = np.asarray(labels, dtype=object)
    if labels.shape != (rows,):
        raise InputError(
            f"{where} has {rows:,} rows, but its {what} have the shape {labels.shape}."
        )
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    return np.array([*map(title_of, distinct)], dtype=object)[codes]


def joint_titles(columns: pd.DataFrame) -> Titles:
    """Each row's cells together, or an empty title if one of them is blank."""
    rows = ([*map(title_of, cells)] for cells in columns.itertuples(index=False))
    return np.array(["" if any(map(is_blank, row)) else "+".join(row) for row in rows], object)


def check_apart(of_environments: Collection[object], of_groups: Collection[object]) -> None:
    """That the columns which name the groups are not just those of the environments."""
    if of_groups and set(of_groups) <= set(of_environments):
        raise InputError(
            f"{next(iter(of_groups))!r} names both the environments and the groups. A group is a "
            "subject or a block, such as a donor or a day."
        )


def group_titles(labels: Any, rows: int, where: object) -> Titles:
    """Every row needs one."""
    titles = titles_of(labels, rows, where, "groups")
    for row in np.flatnonzero([*map(is_blank, titles)])[:1]:
        raise InputError(
            f"{where}, row {row + 1} (counting from 1) names no group. Name it, or remove the row."
        )
    return titles


def shared_groups(before: Titles | None, after: Titles | None, where: object) -> Titles | None:
    """Either half of the pairs may name them. If both do, they must agree."""
    if before is None or after is None:
        return after if before is None else before
    for pair, (ours, theirs) in enumerate(zip(before, after, strict=True), start=1):
        if ours.casefold() != theirs.casefold():
            raise InputError(
                f"{where}: pair {pair} is in the group {ours!r} before and in {theirs!r} after. "
                "Are both halves in the same order?"
            )
    return before


def group_numbers(titles: Titles | None, where: object) -> NDArray[np.int64] | None:
    """From 0, as they first appear. Titles that differ only in letter case are one."""
    if titles is None:
        return None
    numbers, distinct = pd.factorize(np.array([*map(str.casefold, titles)], dtype=object))
    if len(distinct) < MIN_GROUPS:
        raise InputError(
            f"{where} names {len(distinct)} group(s), but it takes {MIN_GROUPS} to hold any out. "
            "Name smaller blocks, or fit without groups."
        )
    return numbers.astype(np.int64)
