"""What the stages that run a model share: its device, its data and its weights."""

import os

import numpy as np
import torch
from safetensors.torch import load

from wscrl.config.base import fingerprint
from wscrl.config.methods import METHODS, Source
from wscrl.config.tasks import stored_spec
from wscrl.data.images import read_images
from wscrl.data.kinds import KINDS, Data, Images, Pairs
from wscrl.errors import InputError
from wscrl.io.store.layout import MODEL, NOISY, images_path, manifest_path
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Arrays, read_observations, read_shards
from wscrl.methods.base import Method, Sizes, build_method
from wscrl.native.library import kernel
from wscrl.nn.device import best_device, gpu_name, gpu_problem
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger
from wscrl.training.checkpoints import DEFAULT_SECONDS, Checkpoints

INTERVAL_VARIABLE = "WSCRL_CHECKPOINT_SECONDS"
PIXEL_NOISE = 2 / 255
CPU = torch.device("cpu")


def training_device(workspace: Workspace) -> torch.device:
    """The GPU if there is one. The job's record will name it."""
    device = best_device()
    # Whoever asks for the CPU build by name wants it, whatever Slurm hands out.
    is_given = os.environ.get("SLURM_STEP_GPUS") and os.environ.get("WSCRL_HARDWARE") != "cpu"
    if (is_given or device.type == "cuda") and (problem := gpu_problem()):
        raise InputError(problem)
    if device.type == "cuda":
        workspace.device = gpu_name(device)
    elif not kernel("ilcm"):
        workspace.device += ", without the C kernels"
    logger.info(f"running on {workspace.device}")
    return device


def resume_key(workspace: Workspace, device: torch.device, part: int = 0) -> str:
    """Of the settings, the code, the inputs and how the device draws and rounds."""
    inputs = [record.checksum for record in workspace.inputs.values()]
    arithmetic = device.type, device.type == "cpu" and bool(kernel("ilcm"))
    return fingerprint(repr([workspace.job.model_dump_json(), inputs, arithmetic, part]))


def checkpoints_of(workspace: Workspace, device: torch.device, part: int = 0) -> Checkpoints:
    key = resume_key(workspace, device, part)
    interval = os.environ.get(INTERVAL_VARIABLE) or DEFAULT_SECONDS
    try:
        return Checkpoints(workspace.path.parent, key, float(interval))
    except ValueError:
        raise InputError(f"{INTERVAL_VARIABLE} must be a number, not {interval!r}.") from None


def load_splits(
    workspace: Workspace, dataset: str, device: torch.device, reads: Source = "codes"
) -> dict[str, Data]:
    """What a job's model reads: a reduction, else images, else the dataset's own arrays."""
    source = next(iter(workspace.inputs_from("reduce")), None)
    if source is None and images_path(dataset) in workspace.inputs:
        return load_images(workspace, dataset, device)
    if source is None:
        source = workspace.inputs[manifest_path(dataset)]
        if stored_spec(source.job["dataset"]).rendered:
            raise RuntimeError(f"Without its images, {dataset} offers only its true factors.")
    kind = KINDS[source.content.get("kind", "pairs")]
    splits = {}
    for split, entries in source.content["splits"].items():
        # A reduction of only one stage has nothing but its observations.
        arrays = read_shards(source, entries.get(reads, entries["observations"]))
        splits[split] = kind(*(torch.from_numpy(arrays[key]).to(device) for key in kind.keys))
    return splits


def arrays_of(workspace: Workspace, dataset: str) -> dict[str, Arrays]:
    """The observations of each split, as a user would hold them."""
    manifest = workspace.inputs[manifest_path(dataset)]
    if manifest.content.get("kind") == "series":  # Only the fit gives its rows their contexts.
        return {name: read_observations(manifest, name) for name in manifest.content["splits"]}
    return {
        name: {key: np.asarray(part) for key, part in zip(data.keys, data, strict=True)}
        for name, data in load_splits(workspace, dataset, CPU).items()
    }


def load_images(workspace: Workspace, dataset: str, device: torch.device) -> dict[str, Data]:
    """Every split, and the test split again with slight pixel noise."""
    manifest = workspace.inputs[manifest_path(dataset)]
    splits = images_of(manifest, workspace.inputs[images_path(dataset)], device, workspace.threads)
    x, x_after = splits["test"]
    splits[NOISY] = x.noisy(PIXEL_NOISE, seed=0), x_after.noisy(PIXEL_NOISE, seed=1)
    return {split: Pairs(*halves) for split, halves in splits.items()}


def images_of(
    manifest: Record, images: Record, device: torch.device = CPU, threads: int = 1
) -> dict[str, tuple[Images, Images]]:
    """Both halves of each split, from the shards that the record `images` vouches for."""
    root = images.path.parents[2]
    shards = [images.upstream(root, name) for name in images.inputs if name.startswith("rendered/")]
    return read_images(manifest, shards, device, threads)


def load_method(fit: Record) -> Method:
    """The trained model of a finished run, on the CPU wherever it was trained."""
    if fit.job.get("as_user"):
        raise InputError(
            f"{fit.path.parent} is a model as `wscrl fit` writes it. Open it with `wscrl apply` or "
            "CausalRepresentation.load."
        )
    name = fit.job["method"]
    if fit.job.get("by_command"):
        raise InputError(f"{name} is a command, which leaves no model.")
    spec = METHODS[name].spec.model_validate(fit.content.get("settings", fit.job["settings"]))
    sizes = Sizes(*(fit.content[key] for key in ("features", "variables", "resolution")))
    method = build_method(name, spec, sizes, seed=0)
    method.load_state_dict(load(fit.read(MODEL)))
    return method
