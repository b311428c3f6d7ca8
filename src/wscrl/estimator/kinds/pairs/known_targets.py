"""What follows if the user knows each pair's target: the count, the names, and a further check."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from wscrl.arrays import Integers
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.kinds.base import Options
from wscrl.estimator.kinds.pairs.checks import MIN_TARGETED
from wscrl.io.targets_file import Targets
from wscrl.methods.base import Method

MOST_PAIRS = 20_000
LEAST_SHARE = 0.7  # Of the pairs in which a model sees a variable move, that do target it.


def with_their_count(options: Options) -> Options:
    if not options.targets:
        return options
    count = len(options.targets.variables)
    if count < 2:
        raise InputError("The targets name only one variable, and at least two are needed.")
    if options.latents not in (None, count):
        raise InputError(f"The targets name {count} variables, not {options.latents}.")
    return replace(options, latents=count)


@dataclass(frozen=True)
class KnownTargets:
    """`target` is 0 for no intervention, and i + 1 for `variables[i]`."""

    variables: list[str]
    target: Integers

    @classmethod
    def of(cls, targets: Targets, rows: Integers) -> Self:
        """For these of the user's pairs."""
        target = np.array([each[0] + 1 if each else 0 for each in targets.of])[rows]
        counts = np.bincount(target, minlength=len(targets.variables) + 1)[1:]
        if counts.min() < MIN_TARGETED:
            raise InputError(
                f"Only {counts.min()} pair(s) target {targets.variables[counts.argmin()]!r}, and "
                f"{MIN_TARGETED} are needed. Is the name misspelt?"
            )
        return cls(targets.variables, target)

    def matched(self, model: Method, pair: Tensor) -> tuple[dict[str, str], list[Check]]:
        """The names of a model's variables, and whether it sees the targets that were given."""
        if (inferred := model.infer_targets(*pair[:, :MOST_PAIRS])) is None:
            return {}, []
        counts = np.zeros((len(self.variables) + 1,) * 2)
        np.add.at(counts, (inferred.numpy(), self.target[:MOST_PAIRS]), 1)
        shares = counts[1:, 1:] / counts[1:].sum(axis=1, keepdims=True).clip(min=1)
        own, given = linear_sum_assignment(shares, maximize=True)
        names = {f"z{i}": self.variables[k] for i, k in zip(own, given, strict=True)}
        right = shares[own, given]
        others = np.flatnonzero(right < LEAST_SHARE).tolist()
        return names, [Check("other_targets", others, right.min(), LEAST_SHARE)] if others else []
