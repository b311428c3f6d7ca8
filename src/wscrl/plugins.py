"""What a user's own method or dataset builds on."""

from wscrl.datasets.scm import LatentCausalModel
from wscrl.methods.base import Method, Phase, Sizes, TrainedMethod
from wscrl.plan.plugins import load_plugins
from wscrl.specs.methods import MethodSpec, TrainedSpec

__all__ = [
    "LatentCausalModel",
    "Method",
    "MethodSpec",
    "Phase",
    "Sizes",
    "TrainedMethod",
    "TrainedSpec",
    "load_plugins",
]
