"""The loss of ILCM-plus: each coordinate moves under its own target, and under few others."""

import torch
from torch import Tensor

# Of a coordinate's variance: an own change below this counts as none.
OWN_FLOOR = 0.02
RIDGE = 1e-4
# Of a coordinate's own squared change.
FAINT = 0.05
SINKHORN_ROUNDS = 3


def penalty_weights(log_sizes: Tensor, extra: float) -> Tensor:
    """What it costs that target t moves coordinate j, per unit of the movement's logarithm.

    At one weight for all, a coordinate takes in a little of other variables, to be less noisy. So
    faint movements cost more, and so do those whose reverse is there too.
    """
    shares = (2 * (log_sizes - log_sizes.diagonal())).exp().clamp(max=1)
    shares = shares - torch.diag(shares.diagonal())
    faint = shares / shares.quantile(0.3, dim=0).clamp(min=1e-6) * (-shares / FAINT).exp()
    return faint.clamp(1, 1 + extra) + extra * shares.T


def invariance_loss(
    squares: Tensor, posterior: Tensor, variances: Tensor, log_sizes: Tensor, weights: Tensor
) -> Tensor:
    """Each coordinate's log size under all targets, less that under its own, summed.

    The second part is the log-determinant of a triangular encoder, by finite differences. Unlike a
    covariance's, it rules out coordinates that are nonlinear copies of each other.

    Args:
        squares: Squared changes (batch, n).
        posterior: Weights (batch, targets), whose rows sum to 0 for a pair that did not move.
        log_sizes: The present sizes (targets, n), around which the logarithm is linearised.
    """
    moved = (posterior @ (weights * (-2 * log_sizes).exp()) * squares).mean(dim=0)
    own = (posterior * (squares + OWN_FLOOR * variances).log()).sum(dim=0)
    own = own / posterior.sum(dim=0).clamp(min=1e-6)
    return weights.mean(dim=0) @ ((moved + 1e-8).log() - own) / 2


def redundancy(u: Tensor) -> Tensor:
    """The Gaussian total correlation of the columns."""
    centred = u - u.mean(dim=0)
    ridge = RIDGE * torch.eye(u.shape[1], device=u.device)
    covariance = torch.addmm(ridge, centred.T, centred, alpha=1 / len(u))
    root = torch.linalg.cholesky_ex(covariance).L
    return (covariance.diagonal().log() / 2 - root.diagonal().log()).sum()


def non_gaussianity(u: Tensor) -> Tensor:
    """The columns' squared Wasserstein distances from a standard Gaussian, summed."""
    quantiles = torch.special.ndtri((torch.arange(len(u), device=u.device) + 0.5) / len(u))
    return (u.T.sort(dim=1).values - quantiles).square().mean(dim=1).sum()


def balance_targets(log_posterior: Tensor, weights: Tensor) -> Tensor:
    """Sinkhorn's rounds towards equally frequent targets, so that none is left without pairs."""
    for _ in range(SINKHORN_ROUNDS):
        shares = (log_posterior + (weights + 1e-9).log()).logsumexp(dim=0)
        log_posterior = (log_posterior - shares).log_softmax(dim=1)
    return log_posterior
