"""Next step: an encoder learns to pick the true next row among others.

The pick is by a prior in which the variables are independent given the past and the action, less a
learned marginal. That needs neither a decoder nor a Jacobian, with which training stalls on strongly
curved data.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import NextStepSpec
from wscrl.methods.base import SeriesSizes
from wscrl.methods.sequential.base import SeriesNetwork, Waves
from wscrl.nn.mlp import mlp, zero_mlp

WIDTH = 64  # Of the prior's networks.
START_LOG_PRECISIONS = (1.0, 0.0)  # Of the usual regime, and of the intervened one.
START_LOG_ODDS = -1.0


class NextStep(SeriesNetwork):
    """Each variable's prior is two Gaussians, whose odds read the action."""

    whitening = 1.0

    def __init__(self, spec: NextStepSpec, sizes: SeriesSizes) -> None:
        super().__init__(spec, sizes)
        self.candidates = spec.candidates
        n = sizes.variables
        self.linear = nn.Linear(sizes.features, n, bias=False)
        self.net = zero_mlp([sizes.features, *spec.hidden, n])
        self.waves = Waves(sizes.actions)
        self.gates = zero_mlp([self.waves.width, WIDTH, WIDTH, n])
        inputs = sizes.lags * n + sizes.actions
        self.lines = nn.Linear(inputs, 2 * n)
        nn.init.zeros_(self.lines.weight)
        self.curves = zero_mlp([sizes.lags * n, WIDTH, WIDTH, n])
        self.log_precisions = nn.Parameter(torch.tensor(START_LOG_PRECISIONS)[:, None].repeat(1, n))
        self.marginal = mlp([n, WIDTH, WIDTH, 1], "silu")

    def represent(self, x: Tensor) -> Tensor:
        return self._encode(self.components(x))[..., None]

    def loss(
        self, x: Tensor, context: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        window, action = self.window(x, context)
        codes = self._encode(window)
        z, past = codes[:, 0], codes[:, 1:].flatten(1)
        # Each row meets those that follow it in the batch.
        rivals = torch.arange(len(z))[:, None] + torch.arange(min(len(z), self.candidates))
        rivals = (rivals % len(z)).to(z.device)
        marginal = self.marginal(z)[:, 0] - z.square().sum(dim=1) / 2
        scores = self._log_prior(z[rivals], past, action) - marginal[rivals]
        return {"total": -scores.log_softmax(dim=1)[:, 0].mean()}

    def _encode(self, components: Tensor) -> Tensor:
        return self.linear(components) + self.net(components)

    def _log_prior(self, z: Tensor, past: Tensor, action: Tensor) -> Tensor:
        """Of candidates (batch, candidates, n), up to a constant of each row."""
        usual, intervened = self.lines(torch.cat([past, action], dim=1)).chunk(2, dim=1)
        usual = usual + self.curves(past)
        log_odds = self.gates(self.waves(action)) + START_LOG_ODDS
        first, second = (
            (z - mean[:, None]).square() * (log_precision.exp() / 2)
            for mean, log_precision in zip((usual, intervened), self.log_precisions, strict=True)
        )
        return (functional.softplus(log_odds[:, None] + first - second) - first).sum(dim=2)
