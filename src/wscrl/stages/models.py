"""What the stages that run a model share: its device, its data and its weights."""

import torch
from safetensors.torch import load, save

from wscrl.methods.base import Method, build_method
from wscrl.specs.methods import METHODS
from wscrl.storage.records import Record
from wscrl.storage.runs import MODEL
from wscrl.storage.shards import read_observations


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_pairs(
    manifest: Record, split: str, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """A whole split's x and x_after, on the device."""
    arrays = read_observations(manifest, split)
    return torch.from_numpy(arrays["x"]).to(device), torch.from_numpy(arrays["x_after"]).to(device)


def weights_of(method: Method) -> bytes:
    # Copies, because the optimiser makes all parameters views of one tensor.
    return save({name: tensor.cpu().clone() for name, tensor in method.state_dict().items()})


def load_method(fit: Record, device: torch.device) -> Method:
    """The trained model of a finished run."""
    name = fit.job["method"]
    spec = METHODS[name].spec.model_validate(fit.job["settings"])
    method = build_method(name, spec, fit.content["features"], fit.content["variables"], seed=0)
    method.load_state_dict(load(fit.read(MODEL)))
    return method.to(device)
