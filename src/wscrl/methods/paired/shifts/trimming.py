"""Lines that only the pairs on them decide.

A second target, or a discrete effect that jumps, takes a pair off every line. Least squares would
tilt the lines towards such pairs.
"""

import numpy as np

from wscrl.arrays import Floats, Integers

ROUNDS = 10
FREEDOM = 3.0  # Of Student's t, whose heavy tails take the pairs that lie off every line.
# Of the changes' variance. It keeps the noise's covariance invertible on exact data.
FLOOR = 1e-7


def fit_robust_lines(changes: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Refined directions (n, n), and the map from a change to each line's evidence.

    It is EM for lines with Student noise. The evidence is in deviations of that noise.
    """
    n = len(directions)
    weights = np.ones(len(changes))
    floor = FLOOR * np.square(changes).mean() * np.eye(n)
    precision = np.linalg.pinv(changes.T @ changes / len(changes))
    for done in range(ROUNDS + 1):
        lengths = np.sqrt(np.einsum("ij,ij->i", directions @ precision, directions)).clip(min=1e-30)
        evidence_map = precision @ directions.T / lengths
        evidence = changes @ evidence_map
        chosen = likeliest(evidence)
        along = evidence[np.arange(len(changes)), chosen] / lengths[chosen]
        residuals = changes - along[:, None] * directions[chosen]
        if done == ROUNDS:
            break
        if done:
            distances = np.einsum("pi,pi->p", residuals @ precision, residuals)
            weights = (FREEDOM + n - 1) / (FREEDOM + distances)
        # Noise along a pair's own line leaves no residual.
        shares = np.bincount(chosen, minlength=n) / len(chosen) * bool(done)
        unseen = directions.T * (shares / lengths**2) @ directions
        covariance = residuals.T * weights @ residuals / weights.sum()
        precision = np.linalg.inv(covariance + unseen + floor)
        if done:
            members = (chosen[:, None] == np.arange(n)) * (weights * along)[:, None]
            # A line without pairs stays where it is.
            totals = members.T @ along + 1e-9
            directions = (members.T @ changes + 1e-9 * directions) / totals[:, None]
    return directions, evidence_map


def likeliest(evidence: Floats) -> Integers:
    return np.abs(evidence).argmax(axis=1)
