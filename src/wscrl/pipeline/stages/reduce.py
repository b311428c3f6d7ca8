"""Condense a dataset's images into a few numbers each, without any label."""

from collections.abc import Callable
from typing import cast

import torch
from safetensors.torch import load
from torch import Tensor

from wscrl import training
from wscrl.config.methods import Source
from wscrl.config.scenes import Reduction
from wscrl.data.kinds import Data, Images, Pairs, map_rows, sample_of
from wscrl.errors import InputError
from wscrl.io.store.layout import HISTORY, MODEL, history_file, manifest_path
from wscrl.io.store.records import Record
from wscrl.methods.base import weights_of
from wscrl.methods.reducer import Reducer
from wscrl.pipeline.jobs.datasets import ReduceJob
from wscrl.pipeline.stages.models import checkpoints_of, load_images, training_device
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger


def run(job: ReduceJob, workspace: Workspace) -> None:
    device = training_device(workspace)
    checkpoints = checkpoints_of(workspace, device)
    images = load_images(workspace, job.dataset, device)
    first = cast(Images, images["train"].x)
    resolution = first.resolution
    variables = len(workspace.inputs[manifest_path(job.dataset)].content["variables"])
    reducer = Reducer(job.reduction, resolution, variables).to(device)
    reducer.fit_components(first)
    pairs = images
    stored = {}
    if reducer.pca:
        pairs = encode_all(reducer.pca.encode, pairs)
        if reducer.vae:
            stored["components"] = pairs
    if reducer.vae:
        splits = pairs["train"], pairs["validation"]
        outcome = training.fit(reducer.vae, job.reduction.vae, *splits, job.seed, checkpoints)
        workspace.write(HISTORY, history_file(outcome.history))
        if outcome.diverged:
            raise InputError("The reducing β-VAE diverged. Lower reduce.vae.learning_rate.")
        pairs = encode_all(reducer.vae.encode, pairs)
    workspace.write(MODEL, weights_of(reducer))
    entries: dict[str, dict[str, object]] = {split: {} for split in pairs}
    for kind, arrays in (stored | {"observations": pairs}).items():
        for split, halves in arrays.items():
            x, x_after = (sample_of(half).cpu().numpy() for half in halves)
            shards = workspace.write_shards(f"{split}-{kind}", {"x": x, "x_after": x_after})
            entries[split][kind] = shards
    workspace.finish({"resolution": resolution, "variables": variables, "splits": entries})
    checkpoints.discard()


@torch.no_grad()
def encode_all(encode: Callable[[Tensor], Tensor], splits: dict[str, Data]) -> dict[str, Data]:
    codes: dict[str, Data] = {}
    for split, (x, x_after) in splits.items():
        logger.info(f"encoding the {split} split")
        codes[split] = Pairs(map_rows(encode, x), map_rows(encode, x_after))
    return codes


def load_reducer(record: Record, reads: Source = "codes") -> Reducer:
    """The map between images and what a model reads."""
    spec = Reduction.model_validate(record.job["reduction"])
    reducer = Reducer(spec, record.content["resolution"], record.content["variables"])
    reducer.load_state_dict(load(record.read(MODEL)))
    if reads == "components" and reducer.pca:
        reducer.vae = None
    return reducer
