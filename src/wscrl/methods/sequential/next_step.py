"""Next step: an encoder learns to pick the true next row among others.

The pick is by a prior in which the variables are independent given the past and the action, less a
learned marginal. That needs neither a decoder nor a Jacobian, with which training stalls on
strongly curved data.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import NextStepSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import SeriesSizes
from wscrl.methods.sequential.base import SeriesNetwork, Waves
from wscrl.methods.sequential.regimes import Regimes
from wscrl.methods.sequential.steps import Steps
from wscrl.nn.adam import FlatAdam
from wscrl.nn.mlp import mlp, zero_mlp

# These were tuned on the strong mixing and the Voronoi frames of `sequences`, with seed 100.
WIDTH = 64  # Of the prior's networks.
START_LOG_PRECISIONS = (1.5, 0.0)  # Of the usual regime, and of the intervened one.
START_LOG_ODDS = -1.5
GATE_GAIN = 3.0  # So that the gates are sharp before the encoder has settled.
STEP_PLACES = (-1.5, -0.9, -0.3, 0.3, 0.9, 1.5)  # Of the soft steps that make up a cause's curve.
EDGE_PRICE = 170.0
# Of the squared weights that let causes interact, for each row, so that only long logs use them.
INTERACTION_PRICE = 20.0
# The gates start from the regimes of so many rows, in so many steps, and doubt them this much.
REGIME_ROWS = 40_000
GATE_STEPS = 200
GATE_DOUBT = 0.05


class NextStep(SeriesNetwork):
    """Each variable's prior is two Gaussians, whose odds read the action."""

    whitening = 1.0

    def __init__(self, spec: NextStepSpec, sizes: SeriesSizes) -> None:
        super().__init__(spec, sizes)
        self.spec = spec
        self.rows = 1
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
        self.interactions = zero_mlp([past, WIDTH, WIDTH, n])
        self.means = nn.Linear(1 + sizes.actions, 2 * n, bias=False)
        nn.init.zeros_(self.means.weight)
        self.kept = nn.Parameter(torch.zeros(n))
        self.log_precisions = nn.Parameter(torch.tensor(START_LOG_PRECISIONS)[:, None].repeat(1, n))

    def begin(self, series: Data, generator: torch.Generator) -> None:
        """Give each latent a regime of its own, or two of them often settle on one variable."""
        self.rows = len(series.x)
        steps = Steps.of(series, self.sizes)[:: -(-len(series.x) // REGIME_ROWS)]
        if not (regimes := Regimes(steps)).count:
            return
        device = series.x.device
        regime = torch.from_numpy(regimes.of_rows(self.sizes.variables)).to(device)
        action = torch.from_numpy(steps.action).float().to(device)
        optimizer = FlatAdam(self.gates.parameters())
        for _ in range(GATE_STEPS):
            rows = torch.randint(
                len(regime), (self.spec.batch_size,), generator=generator, device=device
            )
            logits = functional.pad(self._log_odds(action[rows]), (1, 0))
            loss = functional.cross_entropy(logits, regime[rows], label_smoothing=GATE_DOUBT)
            optimizer.minimise(loss, self.spec.learning_rate)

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
        scores = self._log_prior(z[rivals], past, action) - marginal[rivals]
        picking = -scores.log_softmax(dim=1)[:, 0].mean()
        of_others = self.lines.square() * (1 - torch.eye(*self.lines.shape, device=z.device))
        edges = EDGE_PRICE * (self.curves.square().sum(dim=1) + of_others + 1e-6).sqrt().sum()
        weights = sum(each.square().sum() for each in self.interactions.parameters())
        edges = (edges + INTERACTION_PRICE * weights) / self.rows
        return {"total": picking + edges, "picking": picking, "edges": edges}

    def _encode(self, components: Tensor) -> Tensor:
        return self.linear(components) + self.net(components)

    def _log_odds(self, action: Tensor) -> Tensor:
        return GATE_GAIN * self.gates(self.waves(action)) + START_LOG_ODDS

    def _log_prior(self, z: Tensor, past: Tensor, action: Tensor) -> Tensor:
        """Of candidates (batch, candidates, n), up to a constant of each row."""
        usual, intervened = self.means(functional.pad(action, (1, 0), value=1)).chunk(2, dim=1)
        steps = (1.5 * (past[..., None] - self.step_places)).tanh()
        usual = usual + past @ self.lines + steps.flatten(1) @ self.curves.flatten(0, 1)
        usual = usual + self.interactions(past)
        first, second = (
            ((z - mean[:, None]).square() * log_precision.exp() - log_precision) / 2
            for mean, log_precision in zip(
                (usual, intervened + self.kept * usual), self.log_precisions, strict=True
            )
        )
        evidence = self._log_odds(action)[:, None] + first - second
        return functional.softplus(evidence).sum(dim=2) - first.sum(dim=2)
