"""Principal components, as an encoder and its inverse."""

import torch
from torch import Tensor, nn


class Pca(nn.Module):
    """Codes have a mean variance of 1."""

    def __init__(self, features: int, components: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(features))
        self.axes = nn.Buffer(torch.zeros(features, components))
        self.scales = nn.Buffer(torch.ones(components))

    def fit(self, x: Tensor, whitening: float) -> None:
        """`whitening` runs from 0, which keeps distances, to 1, which equalises variances."""
        components = len(self.scales)
        self.mean.copy_(x.mean(dim=0))
        with torch.random.fork_rng():
            torch.manual_seed(0)
            _, sizes, axes = torch.svd_lowrank(x - self.mean, q=components + 10, niter=3)
        stds = sizes[:components].clamp(min=1e-6 * float(sizes[0])) / len(x) ** 0.5
        scales = stds**-whitening
        self.axes.copy_(axes[:, :components])
        self.scales.copy_(scales / (scales * stds).square().mean().sqrt())

    def encode(self, x: Tensor) -> Tensor:
        return (x - self.mean) @ self.axes * self.scales

    def decode(self, codes: Tensor) -> Tensor:
        return (codes / self.scales) @ self.axes.T + self.mean
