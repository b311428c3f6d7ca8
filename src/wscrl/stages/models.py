"""What the stages that run a model share: its device, its data and its weights."""

import torch
from safetensors.torch import load, save

from wscrl.images.base import Pairs
from wscrl.images.reading import ImagePairs, read_images
from wscrl.methods.base import Method, Sizes, build_method
from wscrl.specs.datasets import RENDERED
from wscrl.specs.jobs import images_path, manifest_path
from wscrl.specs.methods import METHODS
from wscrl.storage.records import Record, Workspace
from wscrl.storage.runs import MODEL, NOISY
from wscrl.storage.shards import read_observations

PIXEL_NOISE = 2 / 255


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_splits(workspace: Workspace, dataset: str, device: torch.device) -> dict[str, Pairs]:
    """What a job's model reads: reduced codes, else images, else the dataset's own arrays."""
    source = next(iter(workspace.inputs_from("reduce")), None)
    if source is None and images_path(dataset) in workspace.inputs:
        return dict(load_images(workspace, dataset, device))
    if source is None:
        source = workspace.inputs[manifest_path(dataset)]
        if source.job["dataset"]["kind"] in RENDERED:
            raise RuntimeError(f"Without its images, {dataset} offers only its true factors.")
    splits: dict[str, Pairs] = {}
    for split in source.content["splits"]:
        arrays = read_observations(source, split)
        x, x_after = (torch.from_numpy(arrays[key]).to(device) for key in ("x", "x_after"))
        splits[split] = x, x_after
    return splits


def load_images(workspace: Workspace, dataset: str, device: torch.device) -> dict[str, ImagePairs]:
    """Every split, and the test split again with slight pixel noise."""
    record = workspace.inputs[images_path(dataset)]
    shards = [
        record.upstream(workspace.root, name)
        for name in record.inputs
        if name != manifest_path(dataset)
    ]
    splits = read_images(workspace.inputs[manifest_path(dataset)], shards, device)
    x, x_after = splits["test"]
    return splits | {NOISY: (x.noisy(PIXEL_NOISE, seed=0), x_after.noisy(PIXEL_NOISE, seed=1))}


def weights_of(method: torch.nn.Module) -> bytes:
    # Copies, because the optimiser makes all parameters views of one tensor.
    return save({name: tensor.cpu().clone() for name, tensor in method.state_dict().items()})


def load_method(fit: Record, device: torch.device) -> Method:
    """The trained model of a finished run."""
    name = fit.job["method"]
    spec = METHODS[name].spec.model_validate(fit.job["settings"])
    sizes = Sizes(*(fit.content[key] for key in ("features", "variables", "resolution")))
    method = build_method(name, spec, sizes, seed=0)
    method.load_state_dict(load(fit.read(MODEL)))
    return method.to(device)
