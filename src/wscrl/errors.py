"""The errors that users are meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # It would slow down `wscrl --help`.
    from pydantic import ValidationError


class InputError(ValueError):
    """A file, key or value is unusable; the message names it and the remedy."""


class InterfaceError(InputError):
    """A method or a dataset does not keep to its interface, whatever the data."""


class NeedsThreshold(InputError):
    """A graph's numbers do not say by themselves which edges it has."""


class Damaged(InputError):
    """A stored result is missing, changed or not the one expected, and must be made again."""

    def __init__(self, problem: str, record: object) -> None:
        super().__init__(f"{problem} Rerun your snakemake command with `--forcerun {record}`.")


class Stopped(Exception):
    """A job ended early on request, and left what it needs to go on."""


def check_shape(function: str, result: Any, expected: tuple[int, ...], kind: type) -> None:
    if not isinstance(result, kind) or tuple(getattr(result, "shape", ())) != expected:
        actual = f"{type(result).__name__} of the shape {tuple(getattr(result, 'shape', ()))}"
        raise InterfaceError(
            f"{function} must return a {kind.__name__} of the shape {expected}, not a {actual}."
        )


KILLED = "ended without a word: killed, out of memory, or its node failed"
# Pydantic speaks of Python's types; users write YAML.
YAML_WORDING = {
    "tuple_type": "Input should be a list, such as [1, 2]",
    "missing": "The list needs more entries",
    "model_type": "Input should be a section of keys and values",
}


def with_suggestion(key: str, known: Iterable[str]) -> str:
    close = get_close_matches(key.lower(), known, n=1)
    return f"{key!r} (did you mean {close[0]!r}?)" if close else repr(key)


def describe(error: "ValidationError", *section: str) -> list[str]:
    """One line per problem: the key, what is wrong and the value given."""
    lines = []
    problems = error.errors()
    for problem in problems:
        if problem["type"] == "too_short" and len(problems) > 1:
            continue  # Only the echo of a bad entry.
        # Between the keys, pydantic names the alternatives of a type.
        parts = map(str, (*section, *problem["loc"]))
        key = ".".join(part for part in parts if not re.search(r"\[|^constrained-", part))
        if problem["type"] == "value_error":
            text = str(problem["ctx"]["error"])
        else:
            text = f"{YAML_WORDING.get(problem['type'], problem['msg'])}, not {problem['input']!r}"
        lines.append(f"{key}: {text}" if key else text)
    return lines
