"""DCDI (Brouillard et al., 2020) with Gaussian conditionals and known, perfect interventions."""

import torch
from torch import Tensor
from torch.nn import functional

from wscrl.arrays import Adjacency
from wscrl.config.evaluation import DcdiSpec
from wscrl.methods.elcm.graphs import GumbelEdges
from wscrl.methods.elcm.mechanisms import Mechanisms
from wscrl.nn.adam import FlatAdam
from wscrl.nn.mlp import seeded
from wscrl.nn.whitening import standardised

FIRST_PENALTY = 0.02
PENALTY_GROWTH = 2.0
# A round must cut the constraint to this share, or the penalty grows.
ENOUGH_PROGRESS = 0.5
NO_CYCLE = 1e-6


def find_graph(z: Tensor, z_after: Tensor, target: Tensor, spec: DcdiSpec, seed: int) -> Adjacency:
    """Maximises the likelihood of all but the targets, under an augmented Lagrangian for cycles."""
    # One half of each pair, so that samples without an intervention do not outweigh the others.
    _, samples = standardised(z, z_after)
    return find_given(samples, functional.one_hot(target, z.shape[1] + 1)[:, 1:] > 0, spec, seed)


def find_given(samples: Tensor, hit: Tensor, spec: DcdiSpec, seed: int) -> Adjacency:
    """From standardised samples, and which of their entries were intervened on."""
    variables = samples.shape[1]
    generator = torch.Generator().manual_seed(seed)
    counted = ~hit
    with seeded(seed):
        mechanisms = Mechanisms(1, variables, spec.hidden, "silu", gated=True)
        graphs = GumbelEdges(variables)
    optimizer = FlatAdam([*mechanisms.parameters(), *graphs.parameters()], second_moment_decay=0.99)

    def constraint() -> Tensor:
        return graphs.probabilities()[0].double().matrix_exp().trace() - variables

    multiplier = 0.0
    penalty = FIRST_PENALTY
    earlier = torch.inf
    for _ in range(spec.rounds):
        for _ in range(spec.steps):
            rows = torch.randint(len(samples), (spec.batch_size,), generator=generator)
            batch = samples[rows][None]
            conditionals = mechanisms(batch, graphs.sample(len(rows), generator))
            loss = -(conditionals.log_density(batch) * counted[rows]).sum() / len(rows)
            loss = loss + spec.sparsity * graphs.probabilities().sum()
            cycles = constraint()
            lagrangian = loss + multiplier * cycles + penalty / 2 * cycles**2
            optimizer.minimise(lagrangian, spec.learning_rate)
        if (left := constraint().item()) < NO_CYCLE:
            break
        multiplier += penalty * left
        penalty *= PENALTY_GROWTH if left > ENOUGH_PROGRESS * earlier else 1
        earlier = left
    return graphs.likeliest()[0].bool().numpy()
