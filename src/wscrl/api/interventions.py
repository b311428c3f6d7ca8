"""Checks of what users ask of a causal model."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wscrl.errors import InputError

Interventions = Mapping[str | int, Any]


def held_values(do: Interventions, names: Sequence[str]) -> dict[int, Tensor]:
    """By column."""
    if not isinstance(do, Mapping):
        raise InputError(f"An intervention is a mapping such as {{'z0': 1.5}}, not {do!r}.")
    held = {}
    for key, value in do.items():
        if key not in [*names, *range(len(names))]:
            raise InputError(f"There is no variable {key!r}; they are {', '.join(names)}.")
        column = names.index(key) if isinstance(key, str) else int(key)
        held[column] = checked_rows(f"The value of {key}", np.atleast_1d(value), ())
    return held


def check_lengths(held: Mapping[int, Tensor], samples: int) -> None:
    for column, values in held.items():
        if len(values) not in (1, samples):
            raise InputError(f"z{column} has {len(values)} values for {samples} samples.")


def fresh_noise(count: int, variables: int, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(whole("seed", seed, 0))
    return torch.randn(whole("count", count, 1), variables, generator=generator)


def whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def checked_rows(name: str, values: Any, shape: tuple[int, ...]) -> Tensor:
    try:
        array = np.array(values, dtype=np.float32)
    except (ValueError, TypeError):
        raise InputError(f"{name} must hold numbers.") from None
    if array.shape[1:] != shape or not math.prod(array.shape[:1] or (0,)):
        wanted = ", ".join(map(str, ("samples", *shape)))
        raise InputError(f"{name} must have the shape ({wanted}), not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite.")
    return torch.from_numpy(array)
