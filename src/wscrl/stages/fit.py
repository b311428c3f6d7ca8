"""Train one method on one dataset with one seed, and encode the held-out splits."""

import json
from typing import cast

import torch
from safetensors.torch import save
from torch import Tensor

from wscrl.methods.base import Method, TrainedMethod, build_method
from wscrl.progress import logger
from wscrl.specs.jobs import FitJob, manifest_path
from wscrl.specs.methods import METHODS, VaeSpec
from wscrl.stages.models import best_device, load_pairs, weights_of
from wscrl.storage.records import Workspace
from wscrl.storage.runs import HISTORY, MODEL, codes_file
from wscrl.training.trainer import Outcome, train


def run(job: FitJob, workspace: Workspace) -> None:
    manifest = workspace.inputs[manifest_path(job.dataset)]
    device = best_device()
    logger.info(f"running on {device.type}")
    pairs = {split: load_pairs(manifest, split, device) for split in manifest.content["splits"]}
    features, variables = pairs["train"][0].shape[1], len(manifest.content["variables"])
    spec = METHODS[job.method].spec.model_validate(job.settings)
    method = build_method(job.method, spec, features, variables, job.seed).to(device)
    method.prepare(pairs["train"][0])

    outcome, diverged = Outcome(history=[], validation_loss=None), False
    if isinstance(method, TrainedMethod):
        outcome = train(method, cast(VaeSpec, spec), pairs["train"], pairs["validation"], job.seed)
        diverged = outcome.validation_loss is None
    for split in ("validation", "test"):
        codes = encode(method, *pairs[split])
        diverged |= not all(array.isfinite().all() for array in codes.values())
        workspace.write(codes_file(split), save(codes))
    if diverged:
        logger.warning("diverged; the run is recorded as such and ranks last")

    workspace.write(MODEL, weights_of(method))
    workspace.write(HISTORY, "".join(json.dumps(row) + "\n" for row in outcome.history).encode())
    workspace.finish(
        {
            "diverged": diverged,
            "validation_loss": None if diverged else outcome.validation_loss,
            "features": features,
            "variables": variables,
            "device": device.type,
        }
    )


@torch.no_grad()
def encode(method: Method, x: Tensor, x_after: Tensor) -> dict[str, Tensor]:
    codes = {"z": method.represent(x), "z_after": method.represent(x_after)}
    if (target := method.infer_targets(x, x_after)) is not None:
        codes["target"] = target
    return {name: array.cpu().contiguous() for name, array in codes.items()}
