"""Settings of a user's own datasets, and the limits on their size."""

import os
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wscrl.config.base import Spec
from wscrl.errors import InputError

MAX_LATENTS = 100
MIN_PAIRS = 200  # So that 30 are held out.
MIN_PAIRS_PER_TARGET = 30  # As many as the checks ask of each variable.
# It names folders, wildcards and Slurm jobs.
NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$"


class Source(Spec):
    """Pairs in files."""

    files: Annotated[
        tuple[str, ...],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
        Field(min_length=1, max_length=2),
        AfterValidator(lambda files: tuple(map(os.path.expanduser, files))),
    ]
    """One .npz, or two tables or two image folders: before, then after."""
    latents: int = Field(ge=2, le=MAX_LATENTS)
    """The number of causal variables."""
    columns: tuple[str, ...] = ()
    """Read only these columns of the tables."""
    ignore: tuple[str, ...] = ()
    """Skip these columns."""
    drop_incomplete: bool = False
    """Leave out the pairs with a missing cell."""

    @model_validator(mode="before")
    @classmethod
    def _name_what_is_missing(cls, values: object) -> Self | object:
        if (
            isinstance(values, dict)
            and values.keys() <= cls.model_fields.keys()
            and not values.keys() >= {"files", "latents"}
        ):
            raise ValueError("give both files and latents")
        return values


def check_sizes(pairs: int, features: int, latents: int) -> None:
    if not 2 <= latents <= MAX_LATENTS:
        raise InputError(f"The number of latents must be from 2 to {MAX_LATENTS}, not {latents}.")
    if latents > features:
        raise InputError(f"There are more latents ({latents}) than features ({features}).")
    if pairs < (needed := max(MIN_PAIRS, MIN_PAIRS_PER_TARGET * (latents + 1))):
        raise InputError(f"{pairs} pairs are too few: {latents} latents need at least {needed}.")
