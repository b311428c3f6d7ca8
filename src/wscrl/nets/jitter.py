"""Telling pairs without an intervention from the others."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

SHORT_SHARE, ROUNDS = 0.2, 4
CLEAR, MIN_CLEAR, MOST_OVERLAP = 6.0, 50, 0.99
# If this share of the pairs is identical, there is no observation noise.
IDENTICAL_SHARE = 0.002
MEDIAN_SIZE = 0.6745  # Of a standard Gaussian.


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

    def measure_on_lines(self, change: Tensor, likeliest: Tensor, probe: Tensor) -> None:
        """From what clear interventions leave off their lines, however rare those are."""
        along = change.gather(1, likeliest[:, None])
        clear = (along[:, 0].abs() > CLEAR).nonzero()[:, 0]
        if len(clear) < MIN_CLEAR or (along == 0).float().mean() >= IDENTICAL_SHARE:
            self.measure(change, likeliest, 0)
            return
        rows = clear[along[clear, 0].abs().argsort()[: max(MIN_CLEAR, len(clear) // 3)]]
        overlap = (probe / probe.diagonal()[:, None])[likeliest[rows]]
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
