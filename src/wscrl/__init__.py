"""Weakly supervised causal representation learning and sortability, reproduced end to end.

The supported interface is the functions in `__all__`, the `wscrl` command, the workflow's targets
and its configuration keys. The modules of this package are internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wscrl.api import (
        discover,
        expected_log_weight,
        plot_sortability,
        simulate,
        sortability,
        sortability_interval,
    )

__version__ = "0.1.0"
__all__ = [
    "discover",
    "expected_log_weight",
    "plot_sortability",
    "simulate",
    "sortability",
    "sortability_interval",
]


def __getattr__(name: str) -> Any:
    """On first use, so that `wscrl --help` loads no numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'wscrl' has no attribute {name!r}")
    return getattr(importlib.import_module("wscrl.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
