"""Layer the presets and the user's settings into one validated configuration."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from wscrl.config.base import describe, merge
from wscrl.config.experiments import ImageExperiment
from wscrl.config.plugins import PLUGINS, load_plugins
from wscrl.config.root import DEFAULT_PRESET, Config, Preset
from wscrl.errors import InputError

# Each preset's file holds only what differs from the one before it.
PRESET_LAYERS = ("paper", "laptop", "quick")


def load_config(presets: Path, overrides: Mapping[str, Any]) -> Config:
    """The preset that `overrides` names, with `overrides` on top."""
    preset = overrides.get("preset") or DEFAULT_PRESET
    if preset not in PRESET_LAYERS:
        raise InputError(f"Unknown preset {preset!r}; valid presets: {', '.join(get_args(Preset))}")
    names = PRESET_LAYERS[: PRESET_LAYERS.index(preset) + 1]
    layers = [yaml.safe_load((presets / f"{name}.yaml").read_bytes()) for name in names]
    defaults: dict[str, Any] = reduce(merge, layers, {})
    if _solves_elcm(overrides):
        # As in configurations from before `elcm-plus` had a name, and took the presets' `elcm`.
        preset_methods = defaults["causal3dident"]["per_method"]
        preset_methods["elcm"] = preset_methods["elcm-plus"]
    settings = merge(defaults, overrides)
    sources = settings.get("plugins", [])
    sources = [*map(str, sources)] if isinstance(sources, list | tuple) else [str(sources)]
    load_plugins(sources)
    try:
        return _with_plugins(Config.model_validate(settings | {"plugins": sources}))
    except ValidationError as error:
        raise InputError("\n  ".join(["Invalid configuration:", *describe(error)])) from None


def _solves_elcm(settings: Any) -> bool:
    for key in ("causal3dident", "per_method", "elcm", "solved_encoder"):
        settings = settings.get(key) if isinstance(settings, Mapping) else None
    return str(settings).lower() == "true"  # Nested values of --config arrive as text.


def _with_plugins(config: Config) -> Config:
    """Their methods join every experiment that has features, but for ILCM's limits."""
    plugins = [PLUGINS[source] for source in config.plugins]
    methods = [name for plugin in plugins for name in plugin.methods]
    changes: dict[str, Any] = {}
    for name, experiment in config.experiments().items():
        on_pixels = isinstance(experiment, ImageExperiment) and experiment.reduce.method == "none"
        if methods and name != "limits" and not on_pixels:
            joined = [*dict.fromkeys([*experiment.methods, *methods])]
            changes[name] = experiment.model_validate(experiment.model_dump() | {"methods": joined})
    datasets = {name: entry for plugin in plugins for name, entry in plugin.datasets.items()}
    changes["own"] = changes.get("own", config.own).with_plugins(datasets)
    return config.model_copy(update=changes)
