"""The flags that commands share, and how they print their results."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

NOT_NEGATIVE = Parameter(validator=validators.Number(gte=0))
# As in Snakemake, one flag takes every value that follows.
Files = Annotated[tuple[Path, ...], Parameter(consume_multiple=True, show_default=False)]
Plugins = Annotated[tuple[Path, ...], Parameter(show_default=False)]
Assignments = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]
Columns = Annotated[
    tuple[str, ...],
    Parameter(
        consume_multiple=True, show_default=False, help="Read only these columns. * is a wildcard."
    ),
]
Ignore = Annotated[
    tuple[str, ...],
    Parameter(
        consume_multiple=True, show_default=False, help="Skip these columns. * is a wildcard."
    ),
]
DropIncomplete = Annotated[
    bool, Parameter(help="Leave out rows with a missing cell, and their partners.")
]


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
