"""What a user's own method or dataset builds on."""

from wscrl.config.methods import MethodSpec, TrainedSpec
from wscrl.config.plugins import load_plugins
from wscrl.data.datasets.scm import LatentCausalModel
from wscrl.methods.base import EnvironmentSizes, Method, Phase, SeriesSizes, Sizes, TrainedMethod

__all__ = [
    "EnvironmentSizes",
    "LatentCausalModel",
    "Method",
    "MethodSpec",
    "Phase",
    "SeriesSizes",
    "Sizes",
    "TrainedMethod",
    "TrainedSpec",
    "load_plugins",
]
