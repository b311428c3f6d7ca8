"""Which device a model runs on, and how."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

PLAIN_VARIABLE = "WSCRL_PLAIN_GPU"

_mixing = ContextVar("mixing", default=False)


def best_device() -> torch.device:
    # By default cuDNN rounds float32 to ten bits, which would reach validation and the codes.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def gpu_problem() -> str | None:
    """Why no GPU can be used, and the build that would serve. None if one can."""
    try:
        torch.ones(2, device="cuda").square().sum().item()  # An old card fails only in a kernel.
    except (AssertionError, RuntimeError) as error:
        built, cause = torch.version.cuda or "", str(error).strip().partition("\n")[0]
        other = "cuda" if built.startswith("12") else "cuda12"
        return (
            f"torch {torch.__version__} ({f'CUDA {built}' if built else 'a CPU build'}) cannot use "
            f"the GPU: {cause}\nThe build `cuda12` needs driver 525 and a card from before "
            "Blackwell, "
            f"and `cuda` needs driver 580 and a card after Volta. Try `WSCRL_HARDWARE={other} "
            "make -B env`."
        )
    return None


def gpu_name(device: torch.device) -> str:
    return f"cuda: {torch.cuda.get_device_name(device)}"


def is_tuned_gpu(device: torch.device) -> bool:
    """Whether to use CUDA graphs and mixed precision."""
    return device.type == "cuda" and os.environ.get(PLAIN_VARIABLE, "0") in ("", "0")


def supports_mixing(device: torch.device) -> bool:
    # Only bfloat16, which needs no loss scaling.
    return is_tuned_gpu(device) and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def mixed_precision(enabled: bool) -> Iterator[None]:
    """Inside it, `Convolutions` compute in bfloat16."""
    token = _mixing.set(enabled)
    try:
        yield
    finally:
        _mixing.reset(token)


class Convolutions(nn.Sequential):
    """The only layers that ever lose precision: densities and latents need all of float32."""

    def forward(self, planes: Tensor) -> Tensor:
        if not _mixing.get():
            return super().forward(planes)
        with torch.autocast(planes.device.type, torch.bfloat16):
            return super().forward(planes).float()
