"""ENCO (Lippe, Cohen and Gavves, 2022) for continuous variables.

An edge i → j is sampled with probability sigmoid(edge[i, j]) * sigmoid(orientation[i, j]),
where orientation is antisymmetric. Conditionals are fitted on observational data under
sampled graphs; the logits follow how much each edge helps on interventional data.
"""

from collections import deque
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from wscrl.arrays import Adjacency
from wscrl.config.evaluation import EncoSpec
from wscrl.evaluation.finders.conditionals import conditionals_for
from wscrl.nn.adam import FlatAdam
from wscrl.nn.mlp import seeded
from wscrl.nn.whitening import standardised
from wscrl.progress import Progress, logger

# An edge has settled once its probability stays within so narrow a band.
SETTLED_RANGE = 0.05


class Enco:
    """The state of one search."""

    def __init__(self, z: Tensor, spec: EncoSpec, seed: int) -> None:
        variables = z.shape[1]
        device = z.device
        self.spec = spec
        self.generator = torch.Generator(device).manual_seed(seed)
        with seeded(seed):
            self.conditionals = conditionals_for(z, spec)
        self.edge = torch.zeros(variables, variables, device=device)
        self.orientation = torch.zeros_like(self.edge)
        # The short memory of the edges' second moment is ENCO's own choice.
        self.edge_optimizer = FlatAdam([self.edge], second_moment_decay=0.9)
        self.orientation_optimizer = FlatAdam([self.orientation])

    def fit_conditionals(self, z: Tensor) -> None:
        """One step on observational samples, each under a graph of its own."""
        batch = z[self._rows(len(z), self.spec.model_batch_size)]
        self.conditionals.fit(batch, self._sample_graphs(len(batch)), self.spec.model_learning_rate)

    @torch.no_grad()
    def fit_graph(self, z_after: Tensor, intervened: Tensor) -> None:
        """One step on interventional samples, given their one-hot targets."""
        rows = self._rows(len(z_after), self.spec.graph_batch_size)
        graphs = self._sample_graphs(self.spec.graphs)
        losses = self.conditionals.under_each(z_after[rows], graphs)
        edge_gradient, orientation_gradient = logit_gradients(
            self.edge, self.orientation, graphs, losses, intervened[rows], self.spec.sparsity
        )
        self.edge_optimizer.step(edge_gradient, self.spec.edge_learning_rate)
        self.orientation_optimizer.step(orientation_gradient, self.spec.orientation_learning_rate)

    def adjacency(self) -> Adjacency:
        """The likeliest graph. It may hold cycles of three or more nodes."""
        return ((self.edge > 0) & (self.orientation > 0)).cpu().numpy()

    def probabilities(self) -> Tensor:
        """Of each edge, shape (n, n)."""
        return (self.edge.sigmoid() * self.orientation.sigmoid()).fill_diagonal_(0)

    def _rows(self, available: int, count: int) -> Tensor:
        return torch.randint(available, (count,), generator=self.generator, device=self.edge.device)

    def _sample_graphs(self, count: int) -> Tensor:
        probability = self.probabilities()
        shape = (count, *probability.shape)
        draws = torch.rand(shape, generator=self.generator, device=probability.device)
        return (draws < probability).float()


def logit_gradients(
    edge: Tensor,
    orientation: Tensor,
    graphs: Tensor,
    losses: Tensor,
    intervened: Tensor,
    sparsity: float,
) -> tuple[Tensor, Tensor]:
    """ENCO's estimators for the edge and the orientation logits.

    Args:
        edge: Logits, shape (n, n).
        orientation: Antisymmetric logits, shape (n, n).
        graphs: Sampled adjacencies, shape (graphs, n, n).
        losses: Negative log-likelihoods, shape (graphs, batch, n).
        intervened: One-hot targets, shape (batch, n).
        sparsity: The price of an edge.
    """
    with_edge = graphs.sum(dim=0)
    without_edge = (1 - graphs).sum(dim=0)
    contrast = graphs / with_edge.clamp(min=1) - (1 - graphs) / without_edge.clamp(min=1)
    # An edge that is in all of the graphs or in none has no estimate.
    comparable = (with_edge > 0) & (without_edge > 0)
    harm = torch.einsum("gij,gbj->bij", contrast, losses)

    # A variable's own intervention says nothing about its parents.
    edge_harm = ((harm + sparsity) * (1 - intervened)[:, None, :]).mean(dim=0) * comparable
    # Only an intervention on i tells i → j from j → i.
    direction_harm = (harm * intervened[:, :, None]).mean(dim=0) * comparable
    exists, points = edge.sigmoid(), orientation.sigmoid()
    one_way = points * (1 - points) * exists * direction_harm
    return exists * (1 - exists) * points * edge_harm, one_way - one_way.T


def find_graph(z: Tensor, z_after: Tensor, target: Tensor, spec: EncoSpec, seed: int) -> Adjacency:
    """The graph over the columns of z (pairs, n), given each pair's inferred target."""
    hit = functional.one_hot(target[target > 0] - 1, z.shape[1]) > 0
    return find_given(*standardised(z, z_after[target > 0]), hit, spec, seed)


def find_given(z: Tensor, z_after: Tensor, hit: Tensor, spec: EncoSpec, seed: int) -> Adjacency:
    """From standardised samples without and with interventions, and the entries that those hit."""
    search = Enco(z, spec, seed)
    intervened = hit.float()
    if len(z_after) == 0:
        return search.adjacency()  # Without interventions no edge can be oriented.
    for _ in range(spec.pretraining_epochs * spec.model_steps):
        search.fit_conditionals(z)
    most_epochs = max(spec.epochs, spec.most_epochs) if spec.settling_epochs else spec.epochs
    progress = Progress("ENCO epoch", most_epochs)
    recent = deque([search.probabilities()], maxlen=spec.settling_epochs + 1)
    for epoch in range(1, most_epochs + 1):
        for _ in range(spec.model_steps):
            search.fit_conditionals(z)
        for _ in range(spec.graph_steps):
            search.fit_graph(z_after, intervened)
        progress.update(epoch)
        recent.append(search.probabilities())
        if epoch >= max(spec.epochs, spec.settling_epochs) and has_settled(recent):
            logger.info(f"ENCO stopped after {epoch} epochs")
            break
    return search.adjacency()


def has_settled(probabilities: Iterable[Tensor]) -> bool:
    lowest, highest = torch.stack([*probabilities]).aminmax(dim=0)
    return bool((highest - lowest).max() < SETTLED_RANGE)
