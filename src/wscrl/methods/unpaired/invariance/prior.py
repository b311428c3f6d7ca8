"""A linear Gaussian causal model of a flow's outputs, to be trained together with the flow."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wscrl.arrays import Adjacency, Floats
from wscrl.methods.unpaired.invariance.moments import Moments


class ScmPrior(nn.Module):
    """Each variable has one mechanism in all environments that spare it, and its own in any other.

    A mechanism is a row that maps (1, z) to the variable's standard noise. It may read any
    variable, so a wrong order at the start can be undone. A target keeps slopes of its own, since
    an intervention may be soft.
    """

    def __init__(self, environments: int, n: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(n))
        self.unmixing = nn.Buffer(torch.eye(n))
        self.targets = nn.Buffer(torch.zeros(environments, n, dtype=torch.bool))
        # Apart from `unmixing`, so that Adam's steps are in the units of the variables.
        self.correction = nn.Parameter(torch.eye(n))
        self.shared = nn.Parameter(torch.zeros(n, n + 1))
        self.intervened = nn.Parameter(torch.zeros(environments, n, n + 1))

    @torch.no_grad()
    def start_from(self, moments: Moments, unmixing: Floats, targets: Adjacency) -> None:
        """`moments` are those of the outputs u, and u @ `unmixing` is in causal order."""
        roots = np.linalg.cholesky(moments.mapped(unmixing).products)
        mechanisms = np.linalg.inv(roots)[:, 1:]
        shared = mechanisms.mean(axis=0, where=~targets[..., None])
        self.mean.copy_(torch.from_numpy(moments.means[0]))
        self.unmixing.copy_(torch.from_numpy(unmixing))
        self.targets.copy_(torch.from_numpy(targets))
        self.shared.copy_(torch.from_numpy(shared))
        self.intervened.copy_(torch.from_numpy(mechanisms))

    def forward(self, u: Tensor) -> Tensor:
        """Log-densities (batch, environments) of (batch, n), without the term n log(2π) / 2."""
        unmixing = self.unmixing @ self.correction
        z = (u - self.mean) @ unmixing
        mechanisms = torch.where(self.targets[..., None], self.intervened, self.shared)
        noises = mechanisms @ functional.pad(z, (1, 0), value=1).T
        stretch = torch.linalg.slogdet(mechanisms[..., 1:] @ unmixing.T)[1]
        return stretch - noises.square().sum(dim=1).T / 2
