"""Mean shifts as a method: linear variables, each of which some environments move."""

from typing import ClassVar, cast

import torch
from torch import Tensor

from wscrl.config.base import DataKind
from wscrl.config.methods import MethodSpec
from wscrl.data.kinds import Data
from wscrl.errors import InputError
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.linear import LinearMethod
from wscrl.methods.unpaired.mean_shifts.shifts import Shifts
from wscrl.methods.unpaired.mean_shifts.solution import solve
from wscrl.nn.random_features import as_array


class MeanShifts(LinearMethod):
    kinds: ClassVar[tuple[DataKind, ...]] = ("environments",)
    sizes: EnvironmentSizes

    def __init__(self, spec: MethodSpec, sizes: EnvironmentSizes) -> None:
        super().__init__(sizes)

    def begin(self, data: Data, generator: torch.Generator) -> None:
        x, environment = cast(tuple[Tensor, Tensor], data)
        shifts = Shifts.of(as_array(x), environment.cpu().numpy())
        solution = solve(shifts, self.sizes.variables, self.sizes.given)
        if (found := solution.targets.shape[1]) != self.sizes.variables:
            raise InputError(
                f"mean-shifts needs an environment that shifts each variable's mean, and finds "
                f"{found} for {self.sizes.variables} latents."
            )
        self.set_encoder(shifts.mean, solution.variables, x)
