"""Which of a screen's genes are worth reading."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wscrl.arrays import Floats, Integers
from wscrl.io.screens.matrices import Matrix, row_slices
from wscrl.io.screens.screen import expression_of

MOST_GENES = 2000  # The field's usual number of highly variable ones.
# Of the cells. Once standardised, a rarer gene would make outliers of the few that show it.
LEAST_DETECTED = 0.01
MOST_CELLS = 20_000  # That give the statistics.
PEERS = 100  # The genes of a like mean, against whose variance a gene's is judged.


@dataclass(frozen=True)
class GeneStatistics:
    """One entry for each gene. `value_means` are of counts at the depth, the rest of expression."""

    detected: Floats
    means: Floats
    variances: Floats
    value_means: Floats

    @classmethod
    def of(cls, x: Matrix, rows: Integers, factors: Floats | None) -> Self:
        sample = rows[:: len(rows) // MOST_CELLS + 1]
        genes = np.arange(x.shape[1])
        sums = np.zeros((4, len(genes)))
        for part in row_slices(len(sample), len(genes)):
            logs = expression_of(x, sample[part], genes, factors, "x")
            values = logs if factors is None else np.expm1(logs)
            sums += [each.sum(axis=0, dtype=float) for each in (logs != 0, logs, logs**2, values)]
        detected, means, squares, value_means = sums / len(sample)
        return cls(detected, means, squares - means**2, value_means)

    def most_variable(self) -> Integers:
        """In their own order. The guides play no part, or inert ones would seem to act."""
        genes = np.flatnonzero(self.detected >= LEAST_DETECTED)
        if len(genes) <= MOST_GENES:
            return genes
        excess = np.zeros(len(self.means))
        for peers in np.array_split(genes[np.argsort(self.means[genes])], len(genes) // PEERS):
            excess[peers] = self.variances[peers] / max(np.median(self.variances[peers]), 1e-300)
        return np.sort(genes[np.argsort(-excess[genes])[:MOST_GENES]])
