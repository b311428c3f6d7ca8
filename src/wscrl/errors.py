"""The errors that users are meant to read."""

from typing import Any


class InputError(ValueError):
    """A file, key or value is unusable; the message names it and the remedy."""


class Damaged(InputError):
    """A stored result is missing, changed or not the one expected, and must be made again."""

    def __init__(self, problem: str, record: object) -> None:
        super().__init__(f"{problem} Rerun your snakemake command with `--forcerun {record}`.")


class Stopped(Exception):
    """A job ended early on request, and left what it needs to go on."""


def check_shape(function: str, result: Any, expected: tuple[int, ...], kind: type) -> None:
    if not isinstance(result, kind) or tuple(getattr(result, "shape", ())) != expected:
        actual = f"{type(result).__name__} of the shape {tuple(getattr(result, 'shape', ()))}"
        raise InputError(
            f"{function} must return a {kind.__name__} of the shape {expected}, not a {actual}."
        )
