"""Tensors that earlier releases stored under other names, or not at all.

Each function changes a state dict in place, as torch's hooks before loading must.
"""

from typing import Any

# Of `pair-lines` and `ilcm-plus`: each earlier name, and the present one.
RENAMED = {
    "reading": "unmixing",
    "writing": "mixing",
    "probe": "evidence_map",
    "ruler": "change_metric",
    "curved": "nonlinear",
}


def rename_tensors(module: Any, state: dict[str, Any], prefix: str, *_: Any) -> None:
    for earlier, present in RENAMED.items():
        if prefix + earlier in state:
            state[prefix + present] = state.pop(prefix + earlier)


def add_intervened_gaussians(module: Any, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """An ELCM that was stored without them had N(0, 1), whose mean and log deviation are 0."""
    state.setdefault(f"{prefix}after", module.after.new_zeros(module.after.shape))
