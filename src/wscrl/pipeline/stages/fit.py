"""Train one method on one dataset with one seed, and encode the held-out splits."""

from dataclasses import asdict
from typing import cast

import torch
from safetensors.torch import save
from torch import Tensor

from wscrl.config.methods import METHODS, SlotSpec, TrainedSpec, source_of
from wscrl.data.images import ImagePairs
from wscrl.data.kinds import Images, Pairs, chunks, map_rows
from wscrl.io.layout import HISTORY, MODEL, NOISY, codes_file, history_file, manifest_path
from wscrl.methods.base import Method, Sizes, TrainedMethod, build_method, checked_codes, weights_of
from wscrl.pipeline.jobs import FitJob
from wscrl.pipeline.stages.models import CPU, checkpoints_of, load_splits, training_device
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger
from wscrl.training.trainer import Outcome, train


def run(job: FitJob, workspace: Workspace) -> None:
    entry = METHODS[job.method]
    device = training_device(workspace) if entry.trained else CPU
    checkpoints = checkpoints_of(workspace, device)
    spec = entry.spec.model_validate(job.settings)
    pairs = load_splits(workspace, job.dataset, device, source_of(spec))
    if isinstance(spec, SlotSpec):
        pairs = {split: shrunk(images, spec.resolution) for split, images in pairs.items()}
    x = pairs["train"][0]
    manifest = workspace.inputs[manifest_path(job.dataset)].content
    variables = manifest.get("latents", len(manifest["variables"]))
    sizes = Sizes(x.shape[1], variables, x.resolution if isinstance(x, Images) else None)
    method = build_method(job.method, spec, sizes, job.seed).to(device)
    method.prepare(x)
    generator = torch.Generator(device).manual_seed(job.seed)
    method.begin(pairs["train"], generator)

    outcome, diverged = Outcome(history=[], validation_loss=None), False
    if isinstance(method, TrainedMethod):
        checked_codes(method, next(chunks(x, 7)), sizes)
        settings = cast(TrainedSpec, spec)
        outcome = train(
            method, settings, pairs["train"], pairs["validation"], job.seed, checkpoints
        )
        diverged = outcome.validation_loss is None
    if not diverged:
        method.conclude(pairs["train"], generator)
    if job.method != "raw":
        checked_codes(method, next(chunks(x, 7)), sizes)
    # Only graph finders and intervention accuracy read the other two.
    splits = ("test", "validation", NOISY) if entry.has_finder else ("test",)
    for split in (split for split in splits if split in pairs):
        codes = encode(method, pairs[split])
        diverged |= not all(array.isfinite().all() for array in codes.values())
        workspace.write(codes_file(split), save(codes))
    if diverged:
        logger.warning("diverged; the run is recorded as such and ranks last")

    workspace.write(MODEL, weights_of(method))
    workspace.write(HISTORY, history_file(outcome.history))
    workspace.finish(
        {
            "diverged": diverged,
            "validation_loss": None if diverged else outcome.validation_loss,
            **asdict(sizes),
            "device": device.type,
        }
    )
    checkpoints.discard()


def shrunk(pairs: Pairs, resolution: int) -> Pairs:
    x, x_after = cast(ImagePairs, pairs)
    return x.shrunk(resolution), x_after.shrunk(resolution)


@torch.no_grad()
def encode(method: Method, pairs: Pairs) -> dict[str, Tensor]:
    x, x_after = pairs
    codes = {"z": map_rows(method.represent, x), "z_after": map_rows(method.represent, x_after)}
    targets = []
    for halves in zip(chunks(x, len(x)), chunks(x_after, len(x)), strict=True):
        if (target := method.infer_targets(*halves)) is None:
            break
        targets += target.tolist()
    else:
        codes["target"] = torch.tensor(targets)
    return {name: array.cpu() for name, array in codes.items()}
