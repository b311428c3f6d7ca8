"""GIES (Hauser and Bühlmann, 2012), from the `gies` library. Its model is linear and Gaussian."""

import gies
import numpy as np
from torch import Tensor

from wscrl.arrays import Adjacency
from wscrl.graphs import member_of
from wscrl.nn.whitening import standardised


def find_graph(z: Tensor, z_after: Tensor, target: Tensor, seed: int) -> Adjacency:
    """A random DAG of the class that it finds, which is one DAG if all variables were targets."""
    z, z_after = standardised(z.double(), z_after.double())
    variables = z.shape[1]
    seen = [i for i in range(variables) if (target == i + 1).sum() > variables]
    regimes = [z.numpy(), *(z_after[target == i + 1].numpy() for i in seen)]
    partial, _ = gies.fit_bic(regimes, [[], *([i] for i in seen)])
    return member_of(partial != 0, np.random.default_rng(seed))
