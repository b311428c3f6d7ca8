"""The network-free baseline: the mixing, read from the directions of the pairs' differences."""

from typing import cast

import torch
from torch import Tensor, nn

from wscrl.images.base import Pairs
from wscrl.methods.base import Method, Sizes
from wscrl.methods.lines import Lines, find_lines
from wscrl.methods.solving import fit_triangular
from wscrl.nets.jitter import Jitter
from wscrl.nets.triangular import Triangular
from wscrl.nets.whitening import SlowWhitening
from wscrl.specs.methods import MethodSpec

# More pairs than this for each variable sharpen nothing that a score would show.
PAIRS_PER_VARIABLE, MIN_PAIRS = 1000, 20_000
CHUNK = 2000


class PairLines(Method):
    """Observations → whitened → coordinates u → causal variables z.

    Attributes:
        probe: Turns a change of u into the evidence for each target.
    """

    def __init__(self, spec: MethodSpec, sizes: Sizes, networks: bool = False) -> None:
        super().__init__()
        features, variables = sizes.features, sizes.variables
        self.sizes, self.straight = sizes, False
        self.whitening = SlowWhitening(features)
        self.reading = nn.Parameter(torch.eye(features, variables))
        self.writing = nn.Parameter(torch.eye(variables, features))
        self.probe = nn.Buffer(torch.eye(variables))
        self.jitter = Jitter(variables)
        self.solution = Triangular(variables, networks)

    @torch.no_grad()
    def begin(self, pairs: Pairs, generator: torch.Generator) -> None:
        pair = self.first_of(pairs)
        self.whitening.fit(pair)
        self.take_lines(self.whitening(pair), generator)

    def take_lines(self, pair: Tensor, generator: torch.Generator) -> Lines:
        lines = find_lines(pair, self.sizes.variables, generator)
        deviations = (pair[0] @ lines.inverse.to(pair)).std(dim=0).clamp(min=1e-30)
        self.reading.copy_(lines.inverse / deviations)
        self.writing.copy_(lines.directions * deviations[:, None])
        self.probe.copy_(lines.probe * deviations[:, None])
        self.straight = lines.straight
        return lines

    @torch.no_grad()
    def conclude(self, pairs: Pairs, generator: torch.Generator) -> None:
        self.solve(self.first_of(pairs), 0, generator)

    def solve(
        self, pair: Tensor, net_steps: int, generator: torch.Generator, least_jitter: float = 0
    ) -> None:
        u = torch.cat([self.encode(part) for part in pair.split(CHUNK, dim=1)], dim=1)
        change, likeliest = (u[1] - u[0]) @ self.probe, self._likeliest(u)
        if self.straight:
            self.jitter.measure_on_lines(change, likeliest, self.probe)
        else:
            self.jitter.measure(change, likeliest, least_jitter)
        target = torch.where(self.jitter.explains(change), 0, likeliest + 1)
        fit_triangular(self.solution, u, target, net_steps, generator)

    def first_of(self, pairs: Pairs, multiple: int = 1) -> Tensor:
        """As many as are of use, shape (2, pairs, features)."""
        count = multiple * max(MIN_PAIRS, PAIRS_PER_VARIABLE * self.sizes.variables)
        return torch.stack([cast(Tensor, half)[:count] for half in pairs])

    def encode(self, x: Tensor) -> Tensor:
        return self.whitening(x) @ self.reading

    def decode(self, u: Tensor) -> Tensor:
        return self.whitening.undo(u @ self.writing)

    def represent(self, x: Tensor) -> Tensor:
        return self.solution(self.encode(x))[..., None]

    def observe(self, z: Tensor) -> Tensor:
        return self.decode(self.solution.inverse(z))

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        u = torch.stack([self.encode(x), self.encode(x_after)])
        still = self.jitter.explains((u[1] - u[0]) @ self.probe)
        return torch.where(still, 0, self._likeliest(u) + 1)

    def evidence(self, u: Tensor) -> Tensor:
        """For each target (batch, n), from coordinates (2, batch, n)."""
        return ((u[1] - u[0]) @ self.probe).abs()

    def _likeliest(self, u: Tensor) -> Tensor:
        return torch.cat([self.evidence(part).argmax(dim=1) for part in u.split(CHUNK, dim=1)])
