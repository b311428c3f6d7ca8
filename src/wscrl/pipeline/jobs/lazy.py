"""The modules that only planning needs. A job never loads them, so no code hash covers them.

Use them only in a function that takes a `plan`, which the hash leaves out too.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["LazyModule", "code_hash", "costs", "planner"]


class LazyModule:
    def __init__(self, name: str) -> None:
        self._load = cache(lambda: import_module(name))

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._load(), attribute)


if TYPE_CHECKING:
    from wscrl.pipeline import code_hash, costs
    from wscrl.pipeline.jobs import planner
else:
    code_hash = LazyModule("wscrl.pipeline.code_hash")
    costs = LazyModule("wscrl.pipeline.costs")
    planner = LazyModule("wscrl.pipeline.jobs.planner")
