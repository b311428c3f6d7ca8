"""Whether an edge is instant or takes one row, which only its effect's own interventions can tell.

If z = ρ z' + b c + noise, with a prime for the row before, then z − b c follows ρ b c' and not
c. The two read alike while the mechanism holds. An intervention frees just one of them from c.
"""

from dataclasses import dataclass

import numpy as np

from wscrl.arrays import Floats
from wscrl.methods.sequential.mechanisms import Mechanism, Mechanisms
from wscrl.methods.sequential.steps import ridge_solution

LEAST_PERSISTENCE = 0.15  # With less, an instant edge leaves no lagged one behind.
LEAST_STRAIGHT = 0.7  # The share of an edge's effect that is a line. No curve has a rival.
LEAST_SHARE = 0.08  # Of the cause. Two readings that differ by less are the same variable.


@dataclass(frozen=True)
class Rival:
    """The other reading of an edge, in which the effect also holds `share` of the cause.

    It has no odds if no action ever replaces the effect's mechanism.
    """

    cause: int
    effect: int
    share: float
    log_odds: float | None


def rivals_of(mechanisms: Mechanisms) -> list[Rival]:
    rivals = []
    for j, is_gated in enumerate(mechanisms.is_gated):
        mechanism, weights = mechanisms.each[j], mechanisms.posterior[:, j]
        persistence, _ = _line(mechanism, mechanisms.values, mechanisms.n + j)
        inputs = mechanisms.replacing_inputs(j)
        left = mechanisms.z - inputs @ ridge_solution(inputs, mechanisms.z, weights)
        moments = left.T * weights @ left
        for i in set(range(mechanisms.n)) - {j} if persistence > LEAST_PERSISTENCE else ():
            (instant, _), (lagged, _) = lines = [
                _line(mechanism, mechanisms.values, term) for term in mechanisms.terms_of(i)[:2]
            ]
            is_instant = abs(instant) > abs(lagged)
            share = -instant if is_instant else lagged / persistence
            if abs(share) > LEAST_SHARE and lines[not is_instant][1] > LEAST_STRAIGHT:
                other = moments[j, j] + 2 * share * moments[i, j] + share**2 * moments[i, i]
                log_odds = weights.sum() / 2 * np.log(moments[j, j] / other) if is_gated else None
                rivals.append(Rival(i, j, share, log_odds))
    return rivals


def _line(mechanism: Mechanism, values: Floats, term: int) -> tuple[float, float]:
    """The slope of what a term adds, and the share of that which the slope explains."""
    if term not in mechanism.term_of:
        return 0.0, 0.0
    (spread, joint), (_, added) = np.cov(values[:, term], mechanism.part_of(term))
    return joint / spread, joint**2 / spread / added
