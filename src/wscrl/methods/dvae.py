"""The disentanglement VAE baseline (D.1)."""

from wscrl.config.methods import IlcmSpec
from wscrl.methods.base import Sizes
from wscrl.methods.ilcm import Ilcm


class Dvae(Ilcm):
    """ILCM with a trivial graph: no solution function reads another variable."""

    has_kernel = True

    def __init__(self, spec: IlcmSpec, sizes: Sizes) -> None:
        super().__init__(spec, sizes)
        self.solution.context.zero_()
