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
from wscrl.methods.unpaired.mean_shifts.solution import solve, why_unfit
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
        if reason := why_unfit(shifts, solution, self.sizes.variables):
            raise InputError(reason)
        self.set_encoder(shifts.mean, solution.variables, x)
