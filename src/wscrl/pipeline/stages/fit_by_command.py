"""Fit by a plug-in's own program, which gets the observations as files and writes its codes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import torch
from safetensors.numpy import save

from wscrl.arrays import Adjacency
from wscrl.config.commands import Command
from wscrl.config.methods import METHODS
from wscrl.data.features import Features
from wscrl.errors import InterfaceError
from wscrl.estimator.defaults import ENCO_ON_CODES
from wscrl.evaluation.finders.choice import graph_of_codes
from wscrl.io.command_files import read_codes_of, read_lags_of, write_task
from wscrl.io.store.layout import HISTORY, MODEL, codes_file, manifest_path
from wscrl.io.store.shards import Arrays, scored_split
from wscrl.pipeline.conda_commands import run_command
from wscrl.pipeline.jobs.runs import FitJob
from wscrl.pipeline.stages.models import arrays_of
from wscrl.pipeline.workspace import Workspace

HALVES = ("x", "x_after")
FINDER_PAIRS = 10_000


def run(job: FitJob, workspace: Workspace) -> None:
    entry = METHODS[job.method]
    if job.sweep and not job.setting:
        raise InterfaceError(f"{job.method} is a command, and has no loss to choose a setting by.")
    manifest = workspace.inputs[manifest_path(job.dataset)]
    kind = manifest.content.get("kind", "pairs")
    variables = manifest.content.get("latents", len(manifest.content["variables"]))
    splits = _as_features(arrays_of(workspace, job.dataset))
    encoded = {"test": splits[scored_split(manifest)]}
    has_finder = entry.has_finder and kind == "pairs"
    if has_finder:  # A task has no validation split.
        first = {key: array[:FINDER_PAIRS] for key, array in splits["train"].items()}
        encoded["validation"] = first if job.as_user else splits["validation"]
    keys = HALVES if kind == "pairs" else HALVES[:1]
    test = {
        key: np.concatenate([each.get(key, each["x"]) for each in encoded.values()]) for key in keys
    }
    settings = {"kind": kind, "variables": variables, "seed": job.seed, "settings": job.settings}

    with TemporaryDirectory(prefix="wscrl-") as name:
        write_task(folder := Path(name), splits["train"], test, settings)
        run_command(cast(Command, entry.command), folder)
        codes = read_codes_of(folder, len(test["x"]), variables, has_finder)
        lags = read_lags_of(folder, variables, kind == "series")
    if has_finder and lags is not None:
        raise InterfaceError(f"{job.method} has a finder and writes a graph. Keep one of them.")

    diverged = not all(np.isfinite(array).all() for array in codes.values())
    codes |= {"features": test["x"]} if job.as_user else {}
    start = 0
    for split, arrays in encoded.items():
        rows = slice(start, start := start + len(arrays["x"]))
        part = {key: np.ascontiguousarray(array[rows]) for key, array in codes.items()}
        workspace.write(codes_file(split), save(part))
        if split == "validation" and job.as_user and not diverged:
            lags = np.where(_found_graph(entry.own_finder, part, job.seed), 0, -1)
    workspace.write(MODEL, save({}))
    workspace.write(HISTORY, b"")
    content: dict[str, Any] = {"diverged": diverged, "validation_loss": None}
    if job.as_user:  # Every run on a task has a graph, and says what it doubts.
        content |= {"solver": job.method, "encoder": None, "warnings": [], "checks": []}
        lags = np.full((variables, variables), -1) if lags is None else lags
    if lags is not None:
        content |= {"graph": (lags >= 0).astype(int).tolist(), "lags": lags.clip(min=0).tolist()}
    workspace.finish(content)


def _found_graph(finder: str | None, codes: Arrays, seed: int) -> Adjacency:
    """A run on a task has no job of its own for that."""
    z, z_after = (torch.from_numpy(codes[key][..., 0]) for key in ("z", "z_after"))
    target = torch.from_numpy(codes["target"])
    return graph_of_codes(finder, z, z_after, target, ENCO_ON_CODES, seed)


def _as_features(splits: dict[str, Arrays]) -> dict[str, Arrays]:
    """Images become the principal components that the other methods start from."""
    if (x := splits["train"]["x"]).ndim == 2:
        return splits
    features = Features(x.shape[1:])
    features.fit(x[np.random.default_rng(0).permutation(len(x))])
    return {
        name: {key: features.encode(a).numpy() if key in HALVES else a for key, a in split.items()}
        for name, split in splits.items()
    }
