"""The contrastive method of Buchholz et al. (2023).

A classifier tells each environment from the reference. Its log-odds are a quadratic in the target,
plus the square of the target's structural residual, as they are for linear Gaussian mechanisms.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import ContrastiveSpec
from wscrl.data.kinds import Data
from wscrl.errors import InputError
from wscrl.methods.base import EnvironmentSizes, Phase, TrainedMethod
from wscrl.methods.unpaired.base import BalancedSampler, Projection, Unpaired

LEAK = 0.2  # The slope of the hidden units below zero.
# The weights of the penalties.
CENTRING = 0.1
SPARSITY = 1e-4
ACYCLICITY = 1e-5
RANK_ROWS = 2000


class Contrastive(Unpaired, TrainedMethod):
    """It needs to know which environments share a target, or else one for each variable."""

    validation_chunk = 10**6

    def __init__(self, spec: ContrastiveSpec, sizes: EnvironmentSizes) -> None:
        super().__init__(sizes)
        self.spec = spec
        n = sizes.variables
        count = sizes.environments - 1
        targets = sizes.targets[1:] if sizes.targets else [(i,) for i in range(count)]
        if {*targets} != {(i,) for i in range(n)}:
            raise InputError(
                f"contrastive needs one target in each environment, and has {count} environments "
                f"for {n} latents. Give their targets, or use the default method."
            )
        self.target = nn.Buffer(torch.tensor(targets)[:, 0])
        self.components = Projection(sizes.features, sizes.features)
        self.linear = nn.Linear(sizes.features, n, bias=False)
        self.net = nn.Sequential(
            nn.Linear(sizes.features, spec.width), nn.LeakyReLU(LEAK), nn.Linear(spec.width, n)
        )
        self.weights = nn.Parameter(torch.zeros(n, n))
        self.precisions = nn.Parameter(torch.ones(n))
        self.quadratics = nn.Parameter(torch.tensor([[0.0], [0.5], [1.0]]).repeat(1, count))
        self.is_linear = nn.Buffer(torch.tensor(False))
        self.phases = (Phase(1, 0, spec.steps, restarts=True),)

    def begin(self, data: Data, generator: torch.Generator) -> None:
        self.components.onto_components(cast(Tensor, data.x), 0.5, self.sizes.variables)
        # As in the paper, linear data get a linear encoder. Without shifts, a network folds them.
        rank = torch.linalg.matrix_rank(cast(Tensor, data.x)[:RANK_ROWS].double(), rtol=1e-6)
        self.is_linear.fill_(bool(rank <= self.sizes.variables < self.sizes.features))
        self.rows = BalancedSampler(type(data)(self.components(data.x), data[1]))

    def represent(self, x: Tensor) -> Tensor:
        return self._encode(self.components(x))[..., None]

    def loss(
        self, x: Tensor, environment: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        each = -(-self.spec.batch_size // self.sizes.environments)
        z = self._encode(self.rows.draw(each, generator))
        odds = self._log_odds(z)
        weights = self._edges()
        terms = {
            "telling": functional.softplus(odds[0]).mean()
            + functional.softplus(-odds[1:].diagonal(dim1=0, dim2=2)).mean(),
            "centring": CENTRING * z[0].mean(dim=0).square().sum(),
            "sparsity": SPARSITY * weights.abs().sum(),
            "cycles": ACYCLICITY * (weights.square().matrix_exp().trace() - len(weights)),
        }
        return {"total": torch.stack([*terms.values()]).sum(), **terms}

    def validation_loss(self, x: Tensor, environment: Tensor, generator: torch.Generator) -> Tensor:
        odds = self._log_odds(self.represent(x)[..., 0])
        is_reference = environment == 0
        own = odds[~is_reference].gather(1, environment[~is_reference, None] - 1)
        return (
            functional.softplus(odds[is_reference]).mean().nan_to_num()
            + functional.softplus(-own).mean().nan_to_num()
        )

    def _encode(self, components: Tensor) -> Tensor:
        return self.linear(components) + (0 if self.is_linear else self.net(components))

    def _edges(self) -> Tensor:
        return self.weights - torch.diag(self.weights.diagonal())

    def _log_odds(self, z: Tensor) -> Tensor:
        """Of each further environment against the reference, along the last axis."""
        constant, slope, curvature = self.quadratics
        own = z[..., self.target]
        residuals = (self.precisions * (z - z @ self._edges()))[..., self.target]
        return constant + slope * own + (residuals.square() - (curvature * own).square()) / 2
