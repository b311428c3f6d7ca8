"""The network-free baseline: the mixing, read from the directions of the pairs' differences."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.config.methods import MethodSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import Method, Sizes
from wscrl.methods.paired.ilcm_plus.lines import Lines, find_lines
from wscrl.methods.paired.ilcm_plus.solving import fit_triangular
from wscrl.methods.paired.ilcm_plus.triangular import Triangular
from wscrl.migrations.weights import rename_tensors
from wscrl.nn.whitening import SlowWhitening

SHORT_SHARE = 0.2  # The shortest changes, from which the noise is first measured.
ROUNDS = 4
CLEAR = 6.0  # In deviations of the noise: a longer change is surely an intervention.
MIN_CLEAR = 50  # With fewer of those, the noise is measured on short changes.
MOST_OVERLAP = 0.99  # A line that is nearly the pair's own shows none of its noise.
# If this share of the pairs is identical, there is no observation noise.
IDENTICAL_SHARE = 0.002
MEDIAN_SIZE = 0.6745  # Of a standard Gaussian.
# Of a coordinate's deviation. New observations may be a little noisier than the training data.
LEAST_JITTER = 0.005


class Jitter(nn.Module):
    """How far coordinates move by observation noise alone."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.deviations = nn.Buffer(torch.zeros(variables))

    def measure(self, change: Tensor, likeliest: Tensor, least: float) -> None:
        """Off the target among the shortest changes, then among all that this noise explains."""
        on_target = functional.one_hot(likeliest, len(self.deviations)) > 0
        scales = change.square().mean(dim=0).sqrt().clamp(min=1e-30)
        lengths = (change / scales).abs().amax(dim=1)
        if (lengths == 0).float().mean() >= IDENTICAL_SHARE:
            self.deviations.fill_(least)
            return
        short = lengths.argsort()[: math.ceil(SHORT_SHARE * len(change))]
        self._take(change.masked_fill(on_target, math.nan)[short], least)
        # If most pairs have no intervention, the shortest understate the noise.
        for _ in range(ROUNDS):
            if (still := self.explains(change)).sum() > len(short):
                self._take(change[still], least)

    def measure_on_lines(self, change: Tensor, likeliest: Tensor, evidence_map: Tensor) -> None:
        """From what clear interventions leave off their lines, however rare those are."""
        along = change.gather(1, likeliest[:, None])
        clear = (along[:, 0].abs() > CLEAR).nonzero()[:, 0]
        if len(clear) < MIN_CLEAR or (along == 0).float().mean() >= IDENTICAL_SHARE:
            self.measure(change, likeliest, 0)
            return
        rows = clear[along[clear, 0].abs().argsort()[: max(MIN_CLEAR, len(clear) // 3)]]
        overlap = (evidence_map / evidence_map.diagonal()[:, None])[likeliest[rows]]
        left = (change[rows] - along[rows] * overlap) / (1 - overlap**2).sqrt()
        # The evidence is in units of the noise, so one deviation serves every line.
        self._take(left[overlap.abs() < MOST_OVERLAP][:, None], 0)

    def _take(self, noise: Tensor, least: float) -> None:
        typical = noise.abs().nanmedian(dim=0).values if len(noise) else noise.new_ones(1)
        self.deviations.copy_((typical.nan_to_num() / MEDIAN_SIZE).clamp(min=least))

    def explains(self, change: Tensor) -> Tensor:
        """Whether noise alone explains each change."""
        bound = math.sqrt(2 * math.log(30 * len(self.deviations))) * self.deviations
        return (change.abs() <= bound).all(dim=1)


# More pairs than this for each variable sharpen nothing that a score would show.
PAIRS_PER_VARIABLE = 1000
MIN_PAIRS = 20_000
CHUNK = 2000


def first_pairs(pairs: Data, variables: int, multiple: int = 1) -> Tensor:
    """As many as are of use, shape (2, pairs, features)."""
    count = multiple * max(MIN_PAIRS, PAIRS_PER_VARIABLE * variables)
    return torch.stack([cast(Tensor, half)[:count] for half in pairs])


class PairLines(Method):
    """Observations → whitened → coordinates u → causal variables z.

    Attributes:
        evidence_map: Turns a change of u into the evidence for each target.
    """

    def __init__(self, spec: MethodSpec, sizes: Sizes, networks: bool = False) -> None:
        super().__init__()
        features, variables = sizes.features, sizes.variables
        self.sizes, self.linear = sizes, False
        self.whitening = SlowWhitening(features)
        self.unmixing = nn.Parameter(torch.eye(features, variables))
        self.mixing = nn.Parameter(torch.eye(variables, features))
        self.evidence_map = nn.Buffer(torch.eye(variables))
        self.jitter = Jitter(variables)
        self.solution = Triangular(variables, networks)
        self.register_load_state_dict_pre_hook(rename_tensors)

    @torch.no_grad()
    def begin(self, pairs: Data, generator: torch.Generator) -> None:
        pair = first_pairs(pairs, self.sizes.variables)
        self.whitening.fit(pair)
        self.take_lines(self.whitening(pair), generator)

    def take_lines(self, pair: Tensor, generator: torch.Generator) -> Lines:
        lines = find_lines(pair, self.sizes.variables, generator)
        deviations = (pair[0] @ lines.inverse.to(pair)).std(dim=0).clamp(min=1e-30)
        self.unmixing.copy_(lines.inverse / deviations)
        self.mixing.copy_(lines.directions * deviations[:, None])
        self.evidence_map.copy_(lines.evidence_map * deviations[:, None])
        self.linear = lines.linear
        return lines

    @torch.no_grad()
    def conclude(self, pairs: Data, generator: torch.Generator) -> None:
        self.solve(first_pairs(pairs, self.sizes.variables), 0, generator)

    def solve(
        self, pair: Tensor, net_steps: int, generator: torch.Generator, least_jitter: float = 0
    ) -> None:
        u = torch.cat([self.encode(part) for part in pair.split(CHUNK, dim=1)], dim=1)
        change = (u[1] - u[0]) @ self.evidence_map
        likeliest = self._likeliest(u)
        if self.linear:
            self.jitter.measure_on_lines(change, likeliest, self.evidence_map)
        else:
            self.jitter.measure(change, likeliest, least_jitter)
        target = torch.where(self.jitter.explains(change), 0, likeliest + 1)
        fit_triangular(self.solution, u, target, net_steps, generator)

    def encode(self, x: Tensor) -> Tensor:
        return self.whitening(x) @ self.unmixing

    def decode(self, u: Tensor) -> Tensor:
        return self.whitening.undo(u @ self.mixing)

    def represent(self, x: Tensor) -> Tensor:
        return self.solution(self.encode(x))[..., None]

    def observe(self, z: Tensor) -> Tensor:
        return self.decode(self.solution.inverse(z))

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        u = torch.stack([self.encode(x), self.encode(x_after)])
        still = self.jitter.explains((u[1] - u[0]) @ self.evidence_map)
        return torch.where(still, 0, self._likeliest(u) + 1)

    def evidence(self, u: Tensor) -> Tensor:
        """For each target (batch, n), from coordinates (2, batch, n)."""
        return ((u[1] - u[0]) @ self.evidence_map).abs()

    def _likeliest(self, u: Tensor) -> Tensor:
        return torch.cat([self.evidence(part).argmax(dim=1) for part in u.split(CHUNK, dim=1)])
