"""The modules that only planning needs. A job never loads them, so no code hash covers them.

Use them only in a function that takes a `plan`, which the hash leaves out too.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["code_hash", "collections", "costs", "outputs", "planner"]


class LazyModule:
    def __init__(self, name: str) -> None:
        self._load = cache(lambda: import_module(name))

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._load(), attribute)


if TYPE_CHECKING:
    from wscrl.pipeline import code_hash, costs
    from wscrl.pipeline.jobs import collections, planner
    from wscrl.report import outputs
else:
    code_hash = LazyModule("wscrl.pipeline.code_hash")
    collections = LazyModule("wscrl.pipeline.jobs.collections")
    costs = LazyModule("wscrl.pipeline.costs")
    outputs = LazyModule("wscrl.report.outputs")
    planner = LazyModule("wscrl.pipeline.jobs.planner")
