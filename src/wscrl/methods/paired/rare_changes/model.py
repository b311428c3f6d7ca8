"""Rare changes as a method: linear variables, each of which few pairs change, and then wholly."""

import numpy as np
import torch
from torch import Tensor, nn

from wscrl.arrays import Floats
from wscrl.config.methods import MethodSpec
from wscrl.data.kinds import Data
from wscrl.errors import InputError
from wscrl.methods.base import Sizes
from wscrl.methods.linear import LinearMethod
from wscrl.methods.paired.ilcm_plus.pair_lines import first_pairs
from wscrl.methods.paired.rare_changes.search import Search
from wscrl.methods.paired.rare_changes.solution import Solution, solve, targets_of
from wscrl.nn.random_features import as_array


class RareChanges(LinearMethod):
    """Its buffers are those of a `Solution`."""

    def __init__(self, spec: MethodSpec, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.noises = nn.Buffer(torch.zeros(sizes.features, sizes.variables))
        self.typical_changes = nn.Buffer(torch.zeros(sizes.variables))

    def begin(self, pairs: Data, generator: torch.Generator) -> None:
        x = first_pairs(pairs, self.sizes.variables)
        pair = as_array(x)
        mean = pair[0].mean(axis=0)
        search = Search(pair - mean, np.random.default_rng(generator.initial_seed()))
        directions = search.best(self.sizes.variables)
        if len(directions) < self.sizes.variables:
            raise InputError(
                f"rare-changes finds only {len(directions)} direction(s) that last within a pair, "
                f"which is too few for {self.sizes.variables} latents."
            )
        self.take(solve(pair - mean, directions), mean, x[0])

    def take(self, solution: Solution, mean: Floats, x: Tensor) -> None:
        """`solution` is of the features less `mean`, and x are some of those features."""
        self.set_encoder(mean, solution.variables, x)
        self.noises.copy_(torch.from_numpy(solution.noises))
        self.typical_changes.copy_(torch.from_numpy(solution.typical_changes))

    def infer_targets(self, x: Tensor, x_after: Tensor) -> Tensor:
        changes = as_array((x_after - x) @ self.noises)
        return torch.from_numpy(targets_of(changes, as_array(self.typical_changes))).to(x.device)
