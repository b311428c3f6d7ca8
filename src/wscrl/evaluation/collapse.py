"""Whether a trained ILCM has collapsed, from held-out pairs and without any truth.

Two things hold of the true variables. An intervention changes the noise of its target alone, and
the target's new value does not depend on the other variables. A collapsed run breaks one of them.
"""

import torch
from torch import Tensor

# Both bounds lie between the sound and the collapsed runs of the toy's tuning seeds.
MOST_OFF_TARGET_CHANGE = 0.05
MOST_POST_INTERVENTION_R2 = 0.1
# With fewer pairs for each coefficient, the adjusted R² is itself too noisy to pass that bound.
PAIRS_PER_COEFFICIENT = 10
LEAST_PAIRS = 200


def off_target_change(e: Tensor, e_after: Tensor, target: Tensor) -> float:
    """The mean |Δe| of the variables besides the target, in deviations of e (pairs, n)."""
    variables = torch.arange(1, e.shape[1] + 1)
    is_other = (target[:, None] > 0) & (target[:, None] != variables)
    return float(((e_after - e).abs() / e.std(dim=0))[is_other].mean())


def post_intervention_r2(z: Tensor, z_after: Tensor, target: Tensor) -> float:
    """The most variance of a target's new value that the others and their sizes explain."""
    shares = [0.0]
    for variable in range(z.shape[1]):
        rows = target == variable + 1
        others = z[rows][:, torch.arange(z.shape[1]) != variable].double()
        inputs = torch.cat([others, others.abs(), others.new_ones(len(others), 1)], dim=1)
        count, coefficients = inputs.shape
        if count < max(LEAST_PAIRS, PAIRS_PER_COEFFICIENT * coefficients):
            continue
        new = z_after[rows, variable].double()
        residuals = new - inputs @ (torch.linalg.pinv(inputs) @ new)
        shares.append(float(1 - residuals.square().sum() / (count - coefficients) / new.var()))
    return max(shares)


def has_collapsed(e: Tensor, e_after: Tensor, z: Tensor, z_after: Tensor, target: Tensor) -> bool:
    """Also if it infers no intervention at all, or some latent is constant."""
    keeps_the_rest = off_target_change(e, e_after, target) <= MOST_OFF_TARGET_CHANGE
    return not (
        keeps_the_rest and post_intervention_r2(z, z_after, target) <= MOST_POST_INTERVENTION_R2
    )
