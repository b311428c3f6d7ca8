"""Weakly supervised causal representation learning and sortability, reproduced end to end.

The supported interface is the names in `__all__` and in `wscrl.plugins`, the `wscrl` command, the
workflow's targets and its configuration keys. The other modules of this package are internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wscrl.estimator.representation import CausalRepresentation
    from wscrl.pipeline.trained_scm import Scm, load_scm
    from wscrl.sorting.api import (
        discover,
        expected_log_weight,
        plot_sortability,
        simulate,
        sortability,
        sortability_interval,
    )

__version__ = "0.1.0"
__all__ = [
    "CausalRepresentation",
    "Scm",
    "discover",
    "expected_log_weight",
    "load_scm",
    "plot_sortability",
    "simulate",
    "sortability",
    "sortability_interval",
]
_MODULES = {
    "CausalRepresentation": "estimator.representation",
    "Scm": "pipeline.trained_scm",
    "load_scm": "pipeline.trained_scm",
}


def __getattr__(name: str) -> Any:
    """On first use, so that `wscrl --help` loads no numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'wscrl' has no attribute {name!r}")
    module = _MODULES.get(name, "sorting.api")
    return getattr(importlib.import_module(f"wscrl.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
