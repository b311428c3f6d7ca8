"""The floor that every learned representation should beat."""

from torch import Tensor

from wscrl.config.methods import MethodSpec
from wscrl.methods.base import Method, Sizes


class Raw(Method):
    """Each observed feature is taken for a causal variable."""

    def __init__(self, spec: MethodSpec, sizes: Sizes) -> None:
        super().__init__()

    def represent(self, x: Tensor) -> Tensor:
        return x[..., None]
