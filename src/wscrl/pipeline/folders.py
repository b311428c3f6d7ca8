"""From a user's arguments to results folders and the plans behind them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import chdir
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from wscrl.checkout import CHECKOUT, PRESETS
from wscrl.config.base import merge
from wscrl.config.loading import refuse_dotted_key
from wscrl.config.root import Config
from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.plan import Plan

FORMAT_VERSION = 1
FILE = "settings.json"


def write_settings(root: Path, config: Config) -> None:
    fields = {"format_version": FORMAT_VERSION, "config": config.model_dump(mode="json")}
    write_atomically(root / FILE, (json.dumps(fields, indent=1) + "\n").encode())


def read_settings(root: Path) -> dict[str, Any] | None:
    path = root / FILE
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] <= FORMAT_VERSION:
            return dict(fields["config"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Delete it; the next run writes it again.") from None
    raise InputError(f"{path} is from a newer release of wscrl. Upgrade wscrl.")


SIGNS_OF_RESULTS = (FILE, "summary.json", "data", "rendered", "runs", "logs")


def results_folders(given: Path) -> list[Path]:
    """A preset's folder, or all such folders in `results/` or in a working directory."""
    if not given.is_dir():
        raise InputError(f"{given} is not a folder. Name one such as results/quick.")
    for candidates in (sorted(given.glob("results/*")), [given], sorted(given.glob("*"))):
        if found := [path for path in candidates if _holds_results(path)]:
            return found
    raise InputError(f"{given} holds no results of wscrl. Name a folder such as results/quick.")


def _holds_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in SIGNS_OF_RESULTS)


def given_settings(files: Sequence[Path], assignments: Sequence[str]) -> dict[str, Any]:
    """Layered as Snakemake does: config/config.yaml, each `--configfile`, then `--config`."""
    layers = [
        _parsed(path.read_bytes(), path) for path in (CHECKOUT / "config/config.yaml", *files)
    ]
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--config takes KEY=VALUE, not {assignment!r}.")
        refuse_dotted_key(assignment)
        layers.append(_parsed(f"{key}: {value}".encode(), f"--config {assignment}"))
    return reduce(merge, layers, {})


def _parsed(text: bytes, source: object) -> Mapping[str, Any]:
    try:
        settings = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from None
    if not isinstance(settings, Mapping):
        raise InputError(f"{source} must hold keys and values, such as `preset: laptop`.")
    return settings


def planned_jobs(root: Path, settings: Mapping[str, Any] | None) -> list[Job] | None:
    """The jobs under the given settings, else under those of the folder's latest run."""
    if whole := not settings:
        settings = read_settings(root)
        # Looking at a folder must not run code that the folder names.
        if settings is None or ".py" in str(settings.get("plugins")).lower():
            return None
    if (PRESETS / f"{root.resolve().name}.yaml").exists():
        settings = {**settings, "preset": root.resolve().name}
    # A folder of meshes is named from the working directory of the run.
    with chdir(root.absolute().parent.parent):
        return Plan(PRESETS, settings, whole=whole).all_jobs()
