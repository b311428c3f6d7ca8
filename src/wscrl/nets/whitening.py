"""A fixed affine map that decorrelates observations."""

import torch
from torch import Tensor, nn


class Whitening(nn.Module):
    """The identity until `fit` is called."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(features))
        self.matrix = nn.Buffer(torch.eye(features))

    def fit(self, x: Tensor) -> None:
        """Give x, shape (samples, features), zero mean and unit covariance."""
        # Variances of deep linear SCMs span too many orders of magnitude for float32.
        x = x.double()
        variances, axes = torch.linalg.eigh(x.T.cov())
        self.mean.copy_(x.mean(dim=0))
        self.matrix.copy_(axes * variances.clamp(min=1e-12 * variances[-1]).rsqrt())

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.matrix

    def undo(self, whitened: Tensor) -> Tensor:
        return whitened @ self.matrix.inverse() + self.mean


class Centring(nn.Module):
    """Whitening's stand-in for pixels: the mean image is removed, and one scale serves all."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(features))
        self.scale = nn.Buffer(torch.ones(()))

    def fit(self, x: Tensor) -> None:
        self.mean.copy_(x.mean(dim=0))
        self.scale.copy_(x.var(dim=0).mean().sqrt())

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.scale

    def undo(self, centred: Tensor) -> Tensor:
        return centred * self.scale + self.mean
