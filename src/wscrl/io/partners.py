"""Which column and which row of one table belongs to each of another's."""

import re
from collections.abc import Sequence
from typing import Any

from wscrl.errors import InputError
from wscrl.progress import logger

WHOLE = re.compile(r"0*(\d+)(\.0*)?")


def columns_for(wanted: Sequence[str], given: Sequence[str], where: object) -> list[int]:
    """Where each wanted column is, in any letter case unless that is ambiguous."""
    if len(set(given)) < len(given):
        twice = next(name for name in given if given.count(name) > 1)
        raise InputError(f"{where} has two columns named {twice!r}.")
    places = {name.casefold(): i for i, name in enumerate(given)}
    places |= {name: i for i, name in enumerate(given)}
    found = [places.get(name, places.get(name.casefold())) for name in wanted]
    for name, place in zip(wanted, found, strict=True):
        if place is None or found.count(place) > 1:
            raise InputError(f"{where} has no column {name!r}; it has {', '.join(given[:30])}.")
    return [place for place in found if place is not None]


def partner_rows(
    first: list[Any] | None, second: list[Any] | None, path: object
) -> list[int] | slice:
    """Labels pair the rows if both tables have the same ones; otherwise their order does."""
    if not (first and second):
        return slice(None)
    if set(first) != set(second):
        first, second = [*map(_plain, first)], [*map(_plain, second)]
    if first == second:
        return slice(None)
    labels = set(first)
    if labels == set(second) and len(labels) == len(first):
        logger.warning(f"{path}: its rows are in another order, and are paired by their labels.")
        row_of = {label: row for row, label in enumerate(second)}
        return [row_of[label] for label in first]
    if labels.isdisjoint(second):
        logger.warning(f"{path}: it has other row labels, so the rows are paired by their order.")
        return slice(None)
    raise InputError(
        f"{path}: its row labels are neither the other table's, each once, nor all different "
        "from those. Make them agree, or remove them to pair the rows by their order."
    )


def _plain(label: object) -> str:
    """Spreadsheets turn 0001 into 1, and pandas turns 1 into 1.0."""
    text = str(label).casefold()
    return number[1] if (number := WHOLE.fullmatch(text)) else text
