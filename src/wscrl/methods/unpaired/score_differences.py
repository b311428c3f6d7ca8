"""The linear method of Varıcı et al. (2025), for Gaussian scores and hard interventions.

An intervention changes the score only along its target and that target's parents.
"""

from typing import cast

import numpy as np
import torch
from scipy.linalg import null_space, qr
from torch import Tensor

from wscrl.config.methods import MethodSpec
from wscrl.data.kinds import Data
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.unpaired.base import Projection, Unpaired
from wscrl.methods.unpaired.invariance.moments import Moments
from wscrl.nn.solution import greedy_order


class ScoreDifferences(Unpaired):
    """Among more environments than variables, it takes those that differ most from each other."""

    def __init__(self, spec: MethodSpec, sizes: EnvironmentSizes) -> None:
        super().__init__(sizes)
        self.unmixing = Projection(sizes.features, sizes.variables)

    def begin(self, data: Data, generator: torch.Generator) -> None:
        given = Moments.of(*(cast(Tensor, part).cpu().numpy() for part in data))
        n = self.sizes.variables
        axes = np.linalg.eigh(given.covariances.sum(axis=0))[1][:, -n:]
        moments = given.mapped(axes)
        precisions = np.linalg.inv(moments.covariances)
        slopes = precisions[1:] - precisions[0]
        shifts = np.einsum("eij,ej->ei", precisions[1:], moments.means[1:])
        # The second moments of each difference of scores, over the reference.
        squares = slopes @ moments.covariances[0] @ slopes + shifts[:, :, None] * shifts[:, None]
        rows = np.linalg.eigh(squares)[1][..., -1]
        rows /= np.sqrt(np.einsum("ei,ij,ej->e", rows, moments.covariances[0], rows))[:, None]
        chosen = qr((rows @ np.linalg.cholesky(moments.covariances[0])).T, pivoting=True)[2][:n]
        encoder = np.r_[rows[chosen], null_space(rows[chosen] @ moments.covariances[0]).T][:n]
        decoder = np.linalg.pinv(encoder)
        # A variable's score changes under its own and its descendants' environments.
        sizes = np.einsum("ij,eik,kj->je", decoder, squares[chosen], decoder)[: len(chosen)]
        ancestry = torch.from_numpy(sizes / sizes.diagonal()).fill_diagonal_(0)
        order = greedy_order(ancestry)
        for place, i in enumerate(order):
            earlier = encoder[order[:place]]
            after = moments.covariances[chosen[i] + 1]
            slopes = np.linalg.pinv(earlier @ after @ earlier.T) @ (earlier @ after @ encoder[i])
            encoder[i] -= slopes @ earlier
        self.unmixing.mean.copy_(torch.from_numpy(given.means[0]))
        self.unmixing.matrix.copy_(torch.from_numpy(axes @ encoder.T))

    def represent(self, x: Tensor) -> Tensor:
        return self.unmixing(x)[..., None]
