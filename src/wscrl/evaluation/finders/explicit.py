"""ELCM's four graph searches (E.2) on given variables, with no autoencoder around them."""

import math

import torch
from torch import Tensor

from wscrl.arrays import Adjacency
from wscrl.config.evaluation import SearchSpec
from wscrl.config.methods import Search
from wscrl.methods.elcm.graphs import graphs_for
from wscrl.methods.elcm.mechanisms import Mechanisms, pair_log_density
from wscrl.nn.adam import FlatAdam, cosine_rate
from wscrl.nn.mlp import seeded
from wscrl.nn.whitening import standardised

HELD_OUT_SHARE = 0.2
MAX_GRADIENT_NORM = 10.0


def find_graph(
    z: Tensor, z_after: Tensor, search: Search, spec: SearchSpec, seed: int
) -> Adjacency:
    """It needs no targets: the prior sums over them."""
    pairs = torch.stack(standardised(z, z_after))[None]
    held_out, fitted = pairs.tensor_split([math.ceil(HELD_OUT_SHARE * len(z))], dim=2)
    generator = torch.Generator().manual_seed(seed)
    with seeded(seed):
        graphs = graphs_for(search, z.shape[1], labelled=True)
        mechanisms = Mechanisms(
            graphs.candidates, z.shape[1], spec.hidden, "silu", gated=search != "exhaustive"
        )
    optimizer = FlatAdam([*mechanisms.parameters(), *graphs.parameters()])

    def losses(batch: Tensor, adjacencies: Tensor) -> Tensor:
        joint = pair_log_density(mechanisms, batch, adjacencies, spec.thickness)
        return -joint.logsumexp(dim=-1).mean(dim=1)

    for step in range(spec.steps):
        rows = torch.randint(fitted.shape[2], (spec.batch_size,), generator=generator)
        progress = step / spec.steps
        adjacencies, penalty = graphs(len(rows), generator, spec.edge_penalty, progress)
        loss = losses(fitted[:, :, rows], adjacencies) + penalty
        rate = cosine_rate(spec.learning_rate, step, spec.steps)
        optimizer.minimise(loss.mean(), rate, MAX_GRADIENT_NORM)
    with torch.no_grad():
        dags = graphs.likeliest()
        best = (losses(held_out, dags[:, None]) + spec.edge_penalty * dags.sum(dim=(1, 2))).argmin()
    return dags[best].bool().numpy()
