"""ILCM-H (C.5): read the graph off the learned solution functions."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

import torch
from torch import Tensor

from wscrl.arrays import Adjacency
from wscrl.config.evaluation import HeuristicSpec
from wscrl.config.methods import Mask
from wscrl.nn.gaussian import Gaussian
from wscrl.nn.solution import SolutionFunctions, greedy_order, masked, standardised_mse


@dataclass(frozen=True)
class ImplicitMechanisms:
    """The causal mechanisms f_i(e_i; z) of Eq. 22, acyclic along `order`.

    Attributes:
        filler: What stands in for the noise of variables later in the order, shape (n,).
    """

    solution: SolutionFunctions
    order: list[int]
    filler: Tensor

    @classmethod
    def of(
        cls, solution: SolutionFunctions, e: Tensor, generator: torch.Generator, mask: Mask
    ) -> Self:
        """Ordered by their dependence on typical encodings (samples, n)."""
        order = greedy_order(solution.ancestry(e, generator, mask))
        return cls(solution, order, e.median(dim=0).values)

    def solve(self, e: Tensor) -> Tensor:
        """Causal variables from noise, both (batch, n)."""
        known = self.filler.expand_as(e).clone()
        z = torch.empty_like(e)
        for i in self.order:
            shift, scale = self.affine(i, known)
            z[:, i] = (e[:, i] - shift) / scale
            known[:, i] = e[:, i]
        return z

    def noise_of(self, z: Tensor, before: int | None = None) -> Tensor:
        """The inverse of `solve`; if a variable is given, only for those before it."""
        e = self.filler.expand_as(z).clone()
        for i in takewhile(lambda i: i != before, self.order):
            shift, scale = self.affine(i, e)
            e[:, i] = shift + scale * z[:, i]
        return e

    def apply(self, e: Tensor, z: Tensor) -> Tensor:
        """f_i(e_i; z) for every i: each mechanism reads its ancestors' values from z."""
        implied = self.filler.expand_as(e).clone()
        outputs = torch.empty_like(e)
        for i in self.order:
            shift, scale = self.affine(i, implied)
            outputs[:, i] = (e[:, i] - shift) / scale
            implied[:, i] = shift + scale * z[:, i]
        return outputs

    def affine(self, variable: int, e: Tensor) -> Gaussian:
        shift, scale = self.solution.conditional(e, variable)
        return Gaussian(shift[:, 0], scale[:, 0])


@torch.no_grad()
def paternity(
    solution: SolutionFunctions, e: Tensor, generator: torch.Generator, mask: Mask = "shuffle"
) -> Tensor:
    """How much f_j depends on z_i (Eq. 23), shape (n, n); 0 unless i precedes j."""
    mechanisms = ImplicitMechanisms.of(solution, e, generator, mask)
    order = mechanisms.order
    z = mechanisms.solve(e)
    scores = torch.zeros(len(order), len(order), device=e.device)
    for position, i in enumerate(order):
        later = order[position + 1 :]
        changed = mechanisms.apply(e, masked(z, i, mask, generator))
        scores[i, later] = standardised_mse(z, changed)[later]
    # In deep graphs a shuffled value can make later mechanisms overflow: unbounded dependence.
    return scores.nan_to_num(nan=torch.inf)


def find_graph(
    solution: SolutionFunctions, e: Tensor, spec: HeuristicSpec, generator: torch.Generator
) -> Adjacency:
    """The edges whose paternity passes the threshold (Eq. 24), from encodings (samples, n)."""
    return (paternity(solution, e, generator, spec.mask) > spec.min_paternity).cpu().numpy()


@dataclass(frozen=True)
class ExplicitMechanisms:
    """Eq. 22's mechanisms, with every variable that is no parent held at its median.

    C.4 takes the edges from the solution's Jacobian, but that gives ancestors, not parents.
    """

    implicit: ImplicitMechanisms
    parents: Tensor
    medians: Tensor

    @classmethod
    def of(cls, solution: SolutionFunctions, e: Tensor, spec: HeuristicSpec) -> Self:
        """From encodings (samples, n) of typical observations."""
        implicit = ImplicitMechanisms.of(solution, e, torch.Generator().manual_seed(0), spec.mask)
        scores = paternity(solution, e, torch.Generator().manual_seed(0), spec.mask)
        parents = scores > spec.min_paternity
        return cls(implicit, parents, implicit.solve(e).median(dim=0).values)

    def solve(self, noise: Tensor, held: Mapping[int, Tensor]) -> Tensor:
        z = torch.zeros_like(noise)
        for i in self.implicit.order:
            shift, scale = self._affine(i, z)
            z[:, i] = held.get(i, shift + scale * noise[:, i])
        return z

    def abduct(self, z: Tensor) -> Tensor:
        """The noise that gives these variables."""
        noise = torch.empty_like(z)
        for i in range(z.shape[1]):
            shift, scale = self._affine(i, z)
            noise[:, i] = (z[:, i] - shift) / scale
        return noise

    def _affine(self, variable: int, z: Tensor) -> tuple[Tensor, Tensor]:
        """z_i = shift + scale ε_i, where the solution function has e_i = shift' + scale' z_i."""
        parents_only = torch.where(self.parents[:, variable], z, self.medians)
        e = self.implicit.noise_of(parents_only, before=variable)
        shift, scale = self.implicit.affine(variable, e)
        return -shift / scale, 1 / scale
