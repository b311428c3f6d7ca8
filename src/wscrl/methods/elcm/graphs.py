"""The graphs that a search considers: a list, or one of E.2's differentiable distributions."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from wscrl.config.methods import Search, check_exhaustive
from wscrl.graphs import all_dags

# Logits must cross several units in the steps in which weights move by a fraction of one.
LOGIT_SCALE = 5.0
WARM_UP_SHARE = 0.3
CYCLE_PENALTY = 20.0


class Graphs(nn.Module, ABC):
    """`candidates` SCMs are trained side by side."""

    candidates = 1

    @abstractmethod
    def sample(self, batch: int, generator: torch.Generator) -> Tensor:
        """Adjacencies of 0 and 1, shape (candidates, batch or 1, n, n)."""

    @abstractmethod
    def probabilities(self) -> Tensor:
        """Of each edge, shape (candidates, n, n)."""

    def forward(
        self, batch: int, generator: torch.Generator, edge_penalty: float, progress: float
    ) -> tuple[Tensor, Tensor]:
        """A sample and the penalty. At first they pass no gradient, and only mechanisms learn."""
        searched = (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE)
        with torch.set_grad_enabled(torch.is_grad_enabled() and searched >= 0):
            return self.sample(batch, generator), self.penalty(edge_penalty, max(0, searched))

    def penalty(self, edge_penalty: float, progress: float) -> Tensor:
        """For each candidate. The penalty on cycles grows as the search goes from 0 to 1."""
        edges = self.probabilities()
        return edge_penalty * edges.sum(dim=(1, 2)) + CYCLE_PENALTY * progress**2 * cyclicity(edges)

    def likeliest(self) -> Tensor:
        """DAGs (candidates, n, n) of the likely edges, less the least likely of any cycle."""
        edges = self.probabilities().detach()
        dags = np.zeros(edges.shape, dtype=bool)
        for dag, chances in zip(dags, edges.cpu().numpy(), strict=True):
            reaches = np.eye(len(dag), dtype=bool)
            likely = np.argwhere(chances > 0.5).tolist()
            for i, j in sorted(likely, key=lambda edge: -chances[tuple(edge)]):
                if not reaches[j, i]:
                    dag[i, j] = True
                    reaches |= reaches[:, [i]] & reaches[[j]]
        return torch.from_numpy(dags).to(edges)


class EveryDag(Graphs):
    def __init__(self, variables: int, labelled: bool) -> None:
        super().__init__()
        check_exhaustive(variables)
        dags = torch.from_numpy(np.stack(all_dags(variables, labelled))).float()
        self.dags = nn.Buffer(dags, persistent=False)
        self.candidates = len(dags)

    def sample(self, batch: int, generator: torch.Generator) -> Tensor:
        return self.dags[:, None]

    def probabilities(self) -> Tensor:
        return self.dags


class GumbelEdges(Graphs):
    """Each directed edge exists on its own (Brouillard et al., 2020)."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.edges = nn.Parameter(torch.zeros(variables, variables))
        self.allowed = nn.Buffer(1 - torch.eye(variables), persistent=False)

    def sample(self, batch: int, generator: torch.Generator) -> Tensor:
        logits = LOGIT_SCALE * self.edges
        return (hard_sigmoid(logits + logistic(batch, logits, generator)) * self.allowed)[None]

    def probabilities(self) -> Tensor:
        return ((LOGIT_SCALE * self.edges).sigmoid() * self.allowed)[None]


class OrientedEdges(GumbelEdges):
    """Each pair has an edge or none, and that edge a direction (Lippe et al., 2022)."""

    def __init__(self, variables: int) -> None:
        super().__init__(variables)
        self.directions = nn.Parameter(torch.zeros(variables, variables))

    def sample(self, batch: int, generator: torch.Generator) -> Tensor:
        exists = super().sample(batch, generator).triu(1)
        logits = LOGIT_SCALE * self.directions
        forward = hard_sigmoid(logits + logistic(batch, logits, generator))
        return exists * forward + (exists * (1 - forward)).mT

    def probabilities(self) -> Tensor:
        exists = super().probabilities().triu(1)
        forward = (LOGIT_SCALE * self.directions).sigmoid()
        return exists * forward + (exists * (1 - forward)).mT


class PermutedEdges(GumbelEdges):
    """Edges that follow a random order, which is drawn by sorting noisy scores."""

    def __init__(self, variables: int) -> None:
        super().__init__(variables)
        self.scores = nn.Parameter(torch.zeros(variables))

    def sample(self, batch: int, generator: torch.Generator) -> Tensor:
        noisy = LOGIT_SCALE * self.scores - (-uniform(batch, self.scores, generator).log()).log()
        return super().sample(batch, generator) * hard_sigmoid(noisy[:, :, None] - noisy[:, None])

    def probabilities(self) -> Tensor:
        precedes = (LOGIT_SCALE * (self.scores[:, None] - self.scores)).sigmoid()
        return super().probabilities() * precedes

    def penalty(self, edge_penalty: float, progress: float) -> Tensor:
        """No sample has a cycle."""
        return super().penalty(edge_penalty, progress=0)


def graphs_for(search: Search, variables: int, labelled: bool) -> Graphs:
    if search == "exhaustive":
        return EveryDag(variables, labelled)
    kinds = {"gumbel": GumbelEdges, "oriented": OrientedEdges, "permutation": PermutedEdges}
    return kinds[search](variables)


def cyclicity(edges: Tensor) -> Tensor:
    """tr((1 + A / n)ⁿ) - n, which is 0 just if there is no cycle. Shape (candidates,)."""
    n = edges.shape[-1]
    walks = torch.linalg.matrix_power(torch.eye(n, device=edges.device) + edges / n, n)
    return walks.diagonal(dim1=1, dim2=2).sum(dim=1) - n


def uniform(batch: int, like: Tensor, generator: torch.Generator) -> Tensor:
    draws = torch.rand((batch, *like.shape), generator=generator, device=like.device)
    return draws.clamp(1e-6, 1 - 1e-6)


def logistic(batch: int, like: Tensor, generator: torch.Generator) -> Tensor:
    return uniform(batch, like, generator).logit()


def hard_sigmoid(logits: Tensor) -> Tensor:
    """0 or 1 in value, with the sigmoid's gradient."""
    soft = logits.sigmoid()
    return (logits > 0) + (soft - soft.detach())
