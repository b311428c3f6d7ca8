"""Layer the presets and the user's settings into one validated configuration."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from wscrl.errors import InputError
from wscrl.specs.base import describe, merge
from wscrl.specs.config import DEFAULT_PRESET, Config, Preset

# Each preset's file holds only what differs from the one before it.
PRESET_LAYERS = ("paper", "laptop", "quick")


def load_config(presets: Path, overrides: Mapping[str, Any]) -> Config:
    """The preset that `overrides` names, with `overrides` on top."""
    preset = overrides.get("preset") or DEFAULT_PRESET
    if preset not in PRESET_LAYERS:
        raise InputError(f"Unknown preset {preset!r}; valid presets: {', '.join(get_args(Preset))}")
    names = PRESET_LAYERS[: PRESET_LAYERS.index(preset) + 1]
    layers = [yaml.safe_load((presets / f"{name}.yaml").read_bytes()) for name in names]
    try:
        return Config.model_validate(reduce(merge, [*layers, overrides], {}))
    except ValidationError as error:
        raise InputError("\n  ".join(["Invalid configuration:", *describe(error)])) from None
