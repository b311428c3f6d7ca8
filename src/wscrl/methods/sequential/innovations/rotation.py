"""The rotation that makes innovations independent, given the actions.

An intervention changes the size of one variable's innovation, or shifts one variable alone. So each
code should be large in few rows, and be shifted by few actions.
"""

import numpy as np

from wscrl.arrays import Floats
from wscrl.methods.sequential.gates import Gates, evidence_for, first_guess, variances_of

SHIFT_SIZE = 3.0  # In deviations of the innovations. All clear shifts count alike.
SHIFT_WEIGHT = 0.3  # Of all shifts together, beside that of the rows.
LEAST_CURVATURE = 0.05  # Keeps a step finite between two codes that nothing tells apart.
LONGEST_STEP = 0.5
SETTLED = 2e-3


def unmixing_of(innovations: Floats, shifts: Floats, gates: Gates, rounds: int) -> Floats:
    """By Pham's pairwise Newton steps, from the codes as they are.

    Args:
        innovations: Shape (rows, n).
        shifts: Each is the direction in which an action moves the next row, shape (any, n).
    """
    n = innovations.shape[1]
    covariance = innovations.T @ innovations / len(innovations)
    lengths = np.sqrt((shifts * np.linalg.solve(covariance, shifts.T).T).sum(axis=1))
    shifts = SHIFT_SIZE * shifts / lengths[:, None]
    unmixing = np.diag(covariance.diagonal() ** -0.5)
    posterior = first_guess(np.abs(gates.growth_of(innovations)))
    for _ in range(rounds):
        codes = innovations @ unmixing
        posterior = gates.posterior(posterior, evidence_for(codes, codes, posterior))
        weights = posterior / variances_of(codes, posterior)
        weights += (1 - posterior) / variances_of(codes, 1 - posterior)
        slopes = codes.T @ (weights * codes) / len(codes)
        curvatures = (codes**2).T @ weights / len(codes)
        for shift in shifts @ unmixing:
            moments = unmixing.T @ covariance @ unmixing + np.outer(shift, shift)
            shares = SHIFT_WEIGHT / len(shifts) / moments.diagonal()
            slopes += moments * shares
            curvatures += np.outer(moments.diagonal(), shares)
        slopes, curvatures = slopes / slopes.diagonal(), curvatures / slopes.diagonal()
        determinants = (curvatures * curvatures.T - 1).clip(min=LEAST_CURVATURE)
        step = (curvatures.T * slopes - slopes.T) / determinants * (1 - np.eye(n))
        length = float(np.linalg.norm(step, 2))
        unmixing = unmixing @ (np.eye(n) - step * min(1, LONGEST_STEP / max(length, 1e-12)))
        unmixing /= np.sqrt((unmixing * (covariance @ unmixing)).sum(axis=0))
        if np.abs(step).max() < SETTLED:
            break
    return unmixing
