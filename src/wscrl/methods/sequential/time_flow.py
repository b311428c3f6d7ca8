"""Time flow: an invertible encoder of sharp hinges, fitted by the exact likelihood of a series.

The likelihood straightens the data long before it turns them right, so the last rotation is that of
FastICA on the innovations. It needs no actions, but innovations that are not Gaussian.
"""

from warnings import catch_warnings, simplefilter

import torch
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn

from wscrl.config.methods import TimeFlowSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import SeriesSizes
from wscrl.methods.sequential.base import SeriesNetwork
from wscrl.nn.gaussian import Gaussian, standard_log_density
from wscrl.nn.mlp import zero_mlp

SPREAD = 2  # The principal components that it reads for each variable.
THICKNESS = 0.02  # Noise on spare components, or it would spend itself on making them flat.
LEAST_ROUNDNESS = 1e-3  # The squared width of a hinge's corner.
ROTATION_ROWS = 20_000


class TimeFlow(SeriesNetwork):
    """The variables are the flow's first outputs. The rest, and earlier rows, are Gaussian."""

    whitening = 1.0

    def __init__(self, spec: TimeFlowSpec, sizes: SeriesSizes) -> None:
        super().__init__(spec, sizes)
        n = sizes.variables
        self.size = size = min(sizes.features - len(sizes.stale), SPREAD * n)
        rotations = [torch.linalg.qr(torch.randn(size, size)).Q for _ in range(spec.layers)]
        # The last undoes the others, so that it starts with the leading components.
        undoing = torch.linalg.multi_dot([torch.eye(size), *rotations]).T
        self.turns = nn.Parameter(torch.stack([*rotations, undoing]))
        self.hinges = nn.Parameter(torch.zeros(spec.layers, 3, size))
        self.shift = nn.Parameter(torch.zeros(size))
        self.prior = zero_mlp([sizes.lags * n + sizes.actions, spec.width, spec.width, 2 * n])
        self.rotation = nn.Buffer(torch.eye(n))

    def represent(self, x: Tensor) -> Tensor:
        codes, _ = self._flow(self.components(x)[:, : self.size])
        return (codes[:, : self.sizes.variables] @ self.rotation)[..., None]

    def loss(
        self, x: Tensor, context: Tensor, step: int, generator: torch.Generator
    ) -> dict[str, Tensor]:
        codes, prior, log_determinant = self._predicted(x, context, generator)
        n = self.sizes.variables
        total = prior.log_density(codes[:, 0, :n]).sum()
        total += (
            standard_log_density(codes[:, 0, n:]).sum() + standard_log_density(codes[:, 1:]).sum()
        )
        return {"total": -total / len(x) - codes.shape[1] * log_determinant}

    @torch.no_grad()
    def conclude(self, series: Data, generator: torch.Generator) -> None:
        codes, prior, _ = self._predicted(*series.batch(ROTATION_ROWS, generator, 0), None)
        innovations = (codes[:, 0, : self.sizes.variables] - prior.mean).double().cpu().numpy()
        with catch_warnings():
            simplefilter("ignore", ConvergenceWarning)  # It cannot converge on Gaussian sources.
            unmixing = torch.from_numpy(FastICA(random_state=0).fit(innovations).components_.T)
        self.rotation.copy_(unmixing / unmixing.norm(dim=0))
        super().conclude(series, generator)

    def _predicted(
        self, x: Tensor, context: Tensor, generator: torch.Generator | None
    ) -> tuple[Tensor, Gaussian, Tensor]:
        """The window's codes, the prior of its latest variables, and a row's log-determinant."""
        window, action = self.window(x, context)
        inputs = window[..., : self.size].flatten(0, 1)
        if generator and self.size > self.sizes.variables:
            inputs = Gaussian(inputs, inputs.new_tensor(THICKNESS)).sample(generator)
        codes, log_determinant = self._flow(inputs)
        codes = codes.unflatten(0, window.shape[:2])
        past = codes[:, 1:, : self.sizes.variables].flatten(1)
        mean, log_std = self.prior(torch.cat([past, action], dim=1)).chunk(2, dim=1)
        return codes, Gaussian(mean, log_std.exp()), log_determinant

    def _flow(self, x: Tensor) -> tuple[Tensor, Tensor]:
        total = torch.linalg.slogdet(self.turns)[1].sum()
        for turn, (strength, corner, rounding) in zip(self.turns, self.hinges, strict=False):
            x = x @ turn - corner
            distance = (x.square() + (3 * rounding - 1).exp() + LEAST_ROUNDNESS).sqrt()
            total = total + (strength.tanh() * x / distance).log1p().sum() / len(x)
            x = x + strength.tanh() * distance
        return x @ self.turns[-1] + self.shift, total
