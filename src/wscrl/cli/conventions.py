"""The flags that commands share, and how they print their results."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators

from wscrl.io.selection import Selection

NOT_NEGATIVE = Parameter(validator=validators.Number(gte=0))
# As in Snakemake, one flag takes every value that follows.
Files = Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)]
Plugins = Annotated[tuple[Path, ...], Parameter(show_default=False)]
Assignments = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]
Words = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]
Threshold = Annotated[
    float | None,
    NOT_NEGATIVE,
    Parameter(help="In a graph, count only weights above this as edges."),
]


@dataclass(frozen=True)
class _TableFlags(Selection):
    """How to read tables.

    Parameters
    ----------
    columns
        Read only these columns. * is a wildcard.
    ignore
        Skip these columns. * is a wildcard.
    drop_incomplete
        Leave out rows with a missing cell, and their partners.
    missing
        A number that stands for a missing value, such as -999. Give it once for each.
    sep
        What separates the cells: one character, tab or space.
    header
        The number of the line that names the columns, or 0 if none does. Give it once for all
        tables, or once for each.
    sheet
        The sheet to read. Each workbook takes the first of these that it has.
    by_order
        Match rows, columns or nodes by their order where no names can.
    allow_extremes
        Take values that lie far from all others for real ones.
    """

    columns: Words = ()
    ignore: Words = ()
    drop_incomplete: bool = False
    missing: Annotated[tuple[float, ...], Parameter(show_default=False)] = ()
    sep: str | None = None
    header: Annotated[tuple[int, ...], NOT_NEGATIVE, Parameter(show_default=False)] = ()
    sheet: Words = ()
    by_order: bool = False
    allow_extremes: bool = False
    threshold: Annotated[float | None, Parameter(parse=False)] = None
    group: Annotated[str | None, Parameter(parse=False)] = None
    megabytes: Annotated[int, Parameter(parse=False)] = Selection.megabytes


TableFlags = Annotated[_TableFlags, Parameter(name="*", group=Group("Reading tables", sort_key=9))]
NO_FLAGS = _TableFlags()


def show(result: Mapping[str, Any], as_json: bool, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(result, default=str) if as_json else as_text(result))


def as_lines(values: Mapping[str, Any]) -> str:
    """A name and its value on each line."""
    width = max(map(len, values))
    return "\n".join(f"{name:<{width}}  {_shown(value)}" for name, value in values.items())


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return " to ".join(map(_shown, value))
    if value is None:
        return "undefined"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
