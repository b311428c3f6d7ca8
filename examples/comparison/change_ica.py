"""A linear method as a plug-in, with a graph of its own.

One intervention changes one variable's noise, so ICA of the pairs' changes finds the noises. Where
a variable is the target, what its new noise holds of the others is its causes' part.
"""

import torch
from sklearn.decomposition import FastICA
from torch import Tensor, nn

from wscrl.plugins import Method, MethodSpec, Sizes

STILL = 0.05  # A smaller change of every noise is no intervention.


class Settings(MethodSpec):
    least_effect: float = 0.1


class ChangeIca(Method):
    name = "change-ica"
    settings = Settings

    def __init__(self, spec: Settings, sizes: Sizes) -> None:
        super().__init__()
        self.least_effect = spec.least_effect
        self.unmixing = nn.Buffer(torch.zeros(sizes.features, sizes.variables))
        self.from_noises = nn.Buffer(torch.eye(sizes.variables))

    def begin(self, pairs: tuple[Tensor, Tensor], generator: torch.Generator) -> None:
        x, x_after = pairs
        ica = FastICA(len(self.from_noises), random_state=generator.initial_seed())
        self.unmixing.copy_(torch.from_numpy(ica.fit((x_after - x).numpy()).components_.T))
        noises, target = x_after @ self.unmixing, self.infer_targets(x, x_after)
        for i, own in enumerate(torch.eye(len(self.from_noises), dtype=torch.bool)):
            hit = noises[target == i + 1] - noises[target == i + 1].mean(dim=0)
            self.from_noises[~own, i] = -hit[:, ~own].pinverse() @ hit[:, i]

    def represent(self, x: Tensor) -> Tensor:
        return (x @ self.unmixing @ self.from_noises)[..., None]

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        largest, variable = ((x_after - x) @ self.unmixing).abs().max(dim=1)
        return torch.where(largest > STILL, variable + 1, 0)

    def learned_graph(self) -> Tensor:
        ancestors = (self.from_noises.abs() > self.least_effect).sum(dim=0)
        is_earlier = ancestors[:, None] < ancestors  # This keeps out cycles.
        return (self.from_noises.inverse().abs() > self.least_effect) & is_earlier
