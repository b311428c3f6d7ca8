"""The modules that only planning needs. A job never loads them, so no code hash covers them."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["LazyModule", "code_hash", "costs", "planner"]


class LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        module = sys.modules.get(self._name) or import_module(self._name)
        return getattr(module, attribute)


if TYPE_CHECKING:
    from wscrl.pipeline import code_hash, costs
    from wscrl.pipeline.jobs import planner
else:
    code_hash = LazyModule("wscrl.pipeline.code_hash")
    costs = LazyModule("wscrl.pipeline.costs")
    planner = LazyModule("wscrl.pipeline.jobs.planner")
