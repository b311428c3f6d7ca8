"""Layer the presets and the user's settings into one validated configuration."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from difflib import get_close_matches
from functools import cache, reduce
from pathlib import Path
from typing import Any, cast, get_args

import yaml
from pydantic import ValidationError

from wscrl.config.base import DataKind, merge
from wscrl.config.experiments import ImageExperiment
from wscrl.config.methods import ABLATIONS, DEPARTURE_ABLATIONS, METHODS, model_of
from wscrl.config.plugins import PLUGINS, load_plugins
from wscrl.config.root import DEFAULT_PRESET, Config, Preset
from wscrl.errors import InputError, describe

# Each preset's file holds only what differs from the one before it.
PRESET_LAYERS = ("paper", "laptop", "quick")
ON_IMAGES = {"reads", "channels", "stem_stride", "coordinates"}
# The benchmarks whose methods can be set, and the kind of plug-in that joins them.
BENCHMARK_KINDS = {"environments": "environments", "real": "environments", "sequences": "series"}
RUN_BY_OTHER_TARGETS = {"elcm", "elcm-plus", "ilcm-plus", *ABLATIONS, *DEPARTURE_ABLATIONS}


def load_config(presets: Path, overrides: Mapping[str, Any], whole: bool = False) -> Config:
    """The preset that `overrides` names, with `overrides` on top; or if `whole`, those alone."""
    preset = overrides.get("preset") or DEFAULT_PRESET
    if preset not in PRESET_LAYERS:
        raise InputError(f"Unknown preset {preset!r}; valid presets: {', '.join(get_args(Preset))}")
    names = PRESET_LAYERS[: PRESET_LAYERS.index(preset) + 1]
    layers = [deepcopy(_parsed((presets / f"{name}.yaml").read_bytes())) for name in names]
    if preset == "quick" and overrides.get("seeds") is not None:
        for section in layers[-1].values():  # Whoever names seeds expects a run with each.
            section.pop("most_seeds", None)
    defaults: dict[str, Any] = reduce(merge, layers, {})
    settings = merge({} if whole else defaults, overrides)
    sources = settings.get("plugins", [])
    sources = [*map(str, sources)] if isinstance(sources, list | tuple) else [str(sources)]
    load_plugins(sources)
    try:
        return _with_plugins(Config.model_validate(settings | {"plugins": sources}))
    except ValidationError as error:
        raise InputError("\n  ".join(["Invalid configuration:", *describe(error)])) from None


@cache
def _parsed(preset: bytes) -> dict[str, Any]:
    """Every plan reads each preset three times, which took most of a small one's time."""
    return yaml.safe_load(preset)


def ignored_settings(config: Config, overrides: Mapping[str, Any]) -> Iterator[str]:
    """Keys that the user set, and that do not reach a method as they would expect."""
    compared = {model_of(name) for name in config.comparison.methods if name in _reported_names()}
    peers = compared | {method for each in config.sequences.peers.values() for method in each}
    for name in BENCHMARK_KINDS:
        named = (overrides.get(name) or {}).get("per_method") or {}
        for method in sorted({*named} - {*getattr(config, name).methods} - peers):
            yield f"{name}.per_method.{method} is ignored: it is not in {name}.methods."
    for source, reason in config.real.missing().items():
        yield f"The tasks on {source} in real.tasks are left out. {reason}"
    for name, experiment in config.experiments().items():
        given = overrides.get(name) or {}
        trained = [method for method in experiment.methods if METHODS[method].trained]
        run = {*experiment.methods, *compared, *RUN_BY_OTHER_TARGETS}
        for method in (m for m in experiment.methods if "pairs" not in METHODS[m].kinds):
            yield f"{method} in {name}.methods is ignored: it takes no pairs."
        for method in sorted({*(given.get("per_method") or {})} - run):
            yield f"{name}.per_method.{method} is ignored: it is not in {name}.methods."
        for key, value in (given.get("training") or {}).items():
            if value is None:
                continue
            having = [method for method in trained if key in METHODS[method].spec.model_fields]
            if key in ON_IMAGES and not isinstance(experiment, ImageExperiment):
                having = []
            if not having:
                yield f"{name}.training.{key} is ignored: no method uses it on these data."
            for method in having:
                is_own = key in ((given.get("per_method") or {}).get(method) or {})
                taken = getattr(experiment.method_spec(method), key)
                if not is_own and taken != getattr(experiment.training, key):
                    yield (
                        f"{method} ignores {name}.training.{key}. "
                        f"Set {name}.per_method.{method}.{key} for it."
                    )


def _reported_names() -> set[str]:
    return {*METHODS, *(name for entry in METHODS.values() for name in entry.finders)}


def refuse_dotted_key(assignment: str) -> None:
    """With the same assignment as it must be written, and the nearest valid keys."""
    dotted, _, value = assignment.partition("=")
    if "." not in dotted:
        return
    keys = []
    spec = cast(Any, Config)
    for key in dotted.split("."):
        fields = getattr(spec, "model_fields", {})
        keys.append([*get_close_matches(key.lower(), fields, n=1), key][0])
        spec = fields[keys[-1]].annotation if keys[-1] in fields else None
    nested = reduce(lambda inner, key: f"{{{key}: {inner}}}", keys[:0:-1], value)
    raise InputError(f'--config takes no dotted key such as {dotted}. Write "{keys[0]}={nested}".')


def _with_plugins(config: Config) -> Config:
    """Their methods join every experiment that has features, but for ILCM's limits."""
    plugins = [PLUGINS[source] for source in config.plugins]
    offered = [name for plugin in plugins for name in plugin.methods]
    of_kind = {
        kind: [m for m in offered if kind in METHODS[m].kinds] for kind in get_args(DataKind)
    }
    methods = of_kind["pairs"]
    changes: dict[str, Any] = {}
    for name, kind in BENCHMARK_KINDS.items():
        benchmark = getattr(config, name)
        every = tuple(dict.fromkeys([*benchmark.methods, *of_kind[kind]]))
        changes[name] = benchmark.model_copy(update={"methods": every})
    for name, experiment in config.experiments().items():
        on_pixels = isinstance(experiment, ImageExperiment) and experiment.reduce.method == "none"
        if methods and name != "limits" and not on_pixels:
            joined = [*dict.fromkeys([*experiment.methods, *methods])]
            changes[name] = experiment.model_validate(experiment.model_dump() | {"methods": joined})
    datasets = {name: entry for plugin in plugins for name, entry in plugin.datasets.items()}
    changes["own"] = changes.get("own", config.own).with_plugins(datasets)
    return config.model_copy(update=changes)
