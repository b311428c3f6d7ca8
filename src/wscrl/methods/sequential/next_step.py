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

# These were tuned on the strong mixing and the Voronoi frames of `sequences`, with seed 100.
WIDTH = 64  # Of the prior's networks.
START_LOG_PRECISIONS = (2.0, 0.0)  # Of the usual regime, and of the intervened one.
START_LOG_ODDS = -1.5
GATE_GAIN = 3.0  # So that the gates are sharp before the encoder has settled.
STEP_PLACES = (-1.5, -0.9, -0.3, 0.3, 0.9, 1.5)  # Of the soft steps that make up a cause's curve.
EDGE_PRICE = 0.01
# For this share of the steps a row has one target at most, and mechanisms are sums of curves.
# Otherwise two latents often settle on one variable.
SINGLE_SHARE = 0.6


class NextStep(SeriesNetwork):
    """Each variable's prior is two Gaussians, whose odds read the action."""

    whitening = 1.0

    def __init__(self, spec: NextStepSpec, sizes: SeriesSizes) -> None:
        super().__init__(spec, sizes)
        self.spec = spec
        n = sizes.variables
        past = sizes.lags * n
        self.linear = nn.Linear(sizes.features, n, bias=False)
        self.net = zero_mlp([sizes.features, *spec.hidden, n])
        self.marginal = mlp([n, WIDTH, WIDTH, 1], "silu")
        self.waves = Waves(sizes.actions)
        self.gates = zero_mlp([self.waves.width, WIDTH, WIDTH, n])
        self.step_places = nn.Buffer(torch.tensor(STEP_PLACES), persistent=False)
        self.lines = nn.Parameter(torch.eye(past, n) / 2)
        self.curves = nn.Parameter(torch.zeros(past, len(STEP_PLACES), n))
        self.interactions = zero_mlp([past, WIDTH, n])
        self.means = nn.Linear(1 + sizes.actions, 2 * n, bias=False)
        nn.init.zeros_(self.means.weight)
        self.kept = nn.Parameter(torch.zeros(n))
        self.log_precisions = nn.Parameter(torch.tensor(START_LOG_PRECISIONS)[:, None].repeat(1, n))

    def represent(self, x: Tensor) -> Tensor:
        return self._encode(self.components(x))[..., None]

    def loss(
        self, x: Tensor, context: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        window, action = self.window(x, context)
        codes = self._encode(window)
        z, past = codes[:, 0], codes[:, 1:].flatten(1)
        # Each row meets those that follow it in the batch.
        rivals = torch.arange(len(z))[:, None] + torch.arange(min(len(z), self.spec.candidates))
        rivals = (rivals % len(z)).to(z.device)
        marginal = self.marginal(z)[:, 0] - z.square().sum(dim=1) / 2
        is_early = step < SINGLE_SHARE * self.spec.steps
        scores = self._log_prior(z[rivals], past, action, is_early) - marginal[rivals]
        picking = -scores.log_softmax(dim=1)[:, 0].mean()
        of_others = self.lines.square() * (1 - torch.eye(*self.lines.shape, device=z.device))
        edges = EDGE_PRICE * (self.curves.square().sum(dim=1) + of_others + 1e-6).sqrt().sum()
        return {"total": picking + edges, "picking": picking, "edges": edges}

    def _encode(self, components: Tensor) -> Tensor:
        return self.linear(components) + self.net(components)

    def _log_prior(self, z: Tensor, past: Tensor, action: Tensor, is_early: bool) -> Tensor:
        """Of candidates (batch, candidates, n), up to a constant of each row."""
        usual, intervened = self.means(functional.pad(action, (1, 0), value=1)).chunk(2, dim=1)
        steps = (1.5 * (past[..., None] - self.step_places)).tanh()
        usual = usual + past @ self.lines + steps.flatten(1) @ self.curves.flatten(0, 1)
        if not is_early and self.spec.interactions:
            usual = usual + self.interactions(past)
        first, second = (
            ((z - mean[:, None]).square() * log_precision.exp() - log_precision) / 2
            for mean, log_precision in zip(
                (usual, intervened + self.kept * usual), self.log_precisions, strict=True
            )
        )
        log_odds = GATE_GAIN * self.gates(self.waves(action)) + START_LOG_ODDS
        evidence = log_odds[:, None] + first - second
        if is_early:
            evidence = evidence.logsumexp(dim=2, keepdim=True)
        return functional.softplus(evidence).sum(dim=2) - first.sum(dim=2)
