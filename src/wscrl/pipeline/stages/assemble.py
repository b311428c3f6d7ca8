"""Vouch for a dataset's rendered shards as a whole, and keep a few pairs to look at."""

import torch
from safetensors.torch import save

from wscrl.data.images import read_images
from wscrl.data.kinds import map_rows
from wscrl.io.store.layout import PICTURED_PAIRS, PICTURES, manifest_path
from wscrl.nn.conv import as_pixels
from wscrl.pipeline.jobs.datasets import AssembleJob
from wscrl.pipeline.workspace import Workspace


def run(job: AssembleJob, workspace: Workspace) -> None:
    shards = workspace.inputs_from("render")
    manifest = workspace.inputs[manifest_path(job.dataset)]
    test = read_images(manifest, shards, torch.device("cpu"))["test"]
    x, x_after = (map_rows(as_pixels, half[:PICTURED_PAIRS]) for half in test)
    workspace.write(PICTURES, save({"x": x, "x_after": x_after}))
    workspace.finish({"resolution": test[0].resolution})
