"""The map of C.4: from solution functions to mechanisms that read only their parents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from wscrl.discovery.heuristic import ImplicitMechanisms, paternity
from wscrl.nets.solution import SolutionFunctions
from wscrl.specs.evaluation import HeuristicSpec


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
        affine = (self._affine(i, z) for i in range(z.shape[1]))
        return torch.stack(
            [(z[:, i] - shift) / scale for i, (shift, scale) in enumerate(affine)], 1
        )

    def _affine(self, variable: int, z: Tensor) -> tuple[Tensor, Tensor]:
        """z_i = shift + scale ε_i, where the solution function has e_i = shift' + scale' z_i."""
        e = self.implicit.noise_of(
            torch.where(self.parents[:, variable], z, self.medians), before=variable
        )
        shift, scale = self.implicit.affine(variable, e)
        return -shift / scale, 1 / scale
