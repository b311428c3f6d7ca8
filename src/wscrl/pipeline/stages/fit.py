"""Train one method on one dataset with one seed, and encode the held-out splits."""

from dataclasses import asdict
from functools import partial
from itertools import takewhile
from typing import Any, cast

import torch
from safetensors.torch import save
from torch import Tensor

from wscrl import training
from wscrl.config.methods import METHODS, SlotSpec, source_of
from wscrl.data.kinds import Data, Images, Pairs, chunks, map_rows
from wscrl.io.store.layout import HISTORY, MODEL, NOISY, codes_file, history_file, manifest_path
from wscrl.methods.base import Method, Sizes, build_method, checked_codes, weights_of
from wscrl.pipeline.jobs.runs import FitJob
from wscrl.pipeline.stages.models import CPU, checkpoints_of, load_splits, training_device
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger
from wscrl.training.sweeps import check_comparable, part_of_the_loss


def run(job: FitJob, workspace: Workspace) -> None:
    entry = METHODS[job.method]
    device = training_device(workspace) if entry.trained else CPU
    spec, *further = map(entry.spec.model_validate, (job.settings, *job.sweep))
    data = load_splits(workspace, job.dataset, device, source_of(spec))
    if isinstance(spec, SlotSpec):
        data = {split: _shrunk(images, spec.resolution) for split, images in data.items()}
    x = data["train"].x
    manifest = workspace.inputs[manifest_path(job.dataset)].content
    variables = manifest.get("latents", len(manifest["variables"]))
    sizes = Sizes(x.shape[1], variables, x.resolution if isinstance(x, Images) else None)
    # A setting of `table_sweep` trains alone. The first is told the others, to check their losses.
    others, further = (further, []) if job.setting else ([], further)
    runs = []
    for number, each in enumerate((spec, *further)):
        if further:
            logger.info(f"settings {number + 1} of {len(further) + 1}")
        checkpoints = checkpoints_of(workspace, device, number)
        method = build_method(job.method, each, sizes, job.seed).to(device)
        check = partial(checked_codes, method, next(chunks(x, 7)), sizes)
        splits = data["train"], data["validation"]
        outcome = training.fit(method, each, *splits, job.seed, checkpoints, check)
        if further and not number:
            check_comparable(job.method, (spec, *further), sizes, method, data["validation"])
        runs.append((outcome, method, each, check))
    losses = [run[0].validation_loss for run in runs]
    outcome, method, spec, check = min(
        runs, key=lambda run: (run[0].diverged, run[0].validation_loss or 0)
    )
    swept: dict[str, Any] = {}
    if further:
        swept = {"settings": spec.model_dump(mode="json"), "sweep_losses": losses}
    if others:
        key = part_of_the_loss(job.method, (spec, *others), sizes, method, data["validation"])
        swept = {"part_of_the_loss": key}

    diverged = outcome.diverged
    if job.method != "raw":
        check()
    # Only graph finders and intervention accuracy read the other two.
    encoded = ("test", "validation", NOISY) if entry.has_finder else ("test",)
    for split in (split for split in encoded if split in data):
        codes = encode(method, data[split])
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
            **swept,
        }
    )
    checkpoints.discard()


def _shrunk(data: Data, resolution: int) -> Data:
    return type(data)(*(p.shrunk(resolution) if isinstance(p, Images) else p for p in data))


@torch.no_grad()
def encode(method: Method, data: Data) -> dict[str, Tensor]:
    codes = {"z": map_rows(method.represent, data.x)}
    if isinstance(data, Pairs):
        codes["z_after"] = map_rows(method.represent, data[1])
        inferred = (method.infer_targets(*halves) for halves in data.chunks(len(data.x)))
        parts = takewhile(lambda part: part is not None, inferred)
        if targets := [target for part in parts for target in cast(Tensor, part).tolist()]:
            codes["target"] = torch.tensor(targets)
    return {name: array.cpu() for name, array in codes.items()}
