"""When a code moves, and whether that makes it a variable of its own.

An intervention redraws its variable, so that the halves of that pair differ as much as those of
two unrelated pairs. Every test therefore sets the true pairs beside shuffled ones. Sizes are in the
code's deviations. The bounds were tuned on the unsealed sources of `real`, with seeds from 100 up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from wscrl.arrays import Booleans, Floats, Integers

FAR = 1.3  # About a third of all redraws move further than this, and little noise does.
NEAR = FAR / 2
MOVED = (0.3, 1.0)  # The range of the least change that counts as a move.
NOISE_MARGIN = 3.0  # Within that range it is so many median changes.
CLIPPED = 0.02  # The share at either end, so that a few strange rows cannot pass for a variable.
LEAST_FAR_MOVES = 10

LEAST_REACH = 0.38
LEAST_OWN = 0.5
LEAST_LASTING = 0.35
LEAST_ODDS = 2.6

Verdict = Literal["variable", "nuisance", "mixture", "side effect"]


@dataclass(frozen=True)
class Moves:
    """How far one code changes in each true pair, and in each shuffled one."""

    values: Floats
    sizes: Floats
    shuffled: Floats

    @classmethod
    def of(cls, code: Floats, partners: Integers) -> Self:
        """From the code's values (2, pairs), and a permutation of the pairs."""
        code = code.clip(*np.quantile(code[0], [CLIPPED, 1 - CLIPPED]))
        before, after = values = code / max(code[0].std(), 1e-30)
        return cls(values, np.abs(after - before), np.abs(after[partners] - before))

    @property
    def change(self) -> float:
        """In true pairs, as a share of that in shuffled ones."""
        return float(self.sizes.mean() / max(self.shuffled.mean(), 1e-30))

    @cached_property
    def least_move(self) -> float:
        return float(np.clip(NOISE_MARGIN * np.median(self.sizes), *MOVED))

    @cached_property
    def is_far(self) -> Booleans:
        return self.sizes > FAR

    @cached_property
    def has_moved(self) -> Booleans:
        return self.sizes > self.least_move

    def rate(self, rows: Booleans, size: float) -> float:
        """The share of these pairs that redraw it, as changes beyond this size suggest."""
        return _share(self.sizes[rows] > size) / max(_share(self.shuffled > size), 1e-9)

    def memory(self, rows: Booleans, known: Sequence[Self]) -> float:
        """The correlation of its halves in these pairs, beyond what the known codes explain."""
        given = np.concatenate([np.ones((1, len(rows))), *(each.values for each in known)]).T[rows]
        values = self.values[:, rows].T
        left = values - given @ np.linalg.lstsq(given, values, rcond=None)[0]
        return float(2 * left.prod(axis=1).sum() / max(np.square(left).sum(), 1e-30))


def verdict_on(new: Moves, known: Sequence[Moves]) -> Verdict:
    """What a code is, beside the variables that are known already.

    A nuisance is never redrawn. A side effect is a further trace of known variables, or noise. A
    mixture moves with a known code even more often than a second trace of it would, so that the
    two may be two variables mixed.
    """
    is_quiet = quiet_pairs(known, len(new.sizes))
    if new.is_far.sum() < LEAST_FAR_MOVES:
        return "nuisance"
    if (new.is_far & is_quiet).sum() < LEAST_FAR_MOVES:
        return "side effect"
    odds = min((_odds_of_moving_alone(new, each, known) for each in known), default=np.inf)
    if odds < 1:
        return "mixture"
    # Noise dies out between near and far, and redraws do not.
    if new.rate(is_quiet, FAR) < LEAST_REACH * new.rate(is_quiet, NEAR):
        return "nuisance"
    has_own_moves = _share(new.is_far[is_quiet]) > LEAST_OWN * _share(new.is_far)
    least_lasting = LEAST_LASTING * max(new.memory(is_quiet, ()), 0.05)
    outlasts_others = all(new.memory(each.is_far, known) > least_lasting for each in known)
    is_variable = has_own_moves and outlasts_others and odds > LEAST_ODDS
    return "variable" if is_variable else "side effect"


def _odds_of_moving_alone(new: Moves, other: Moves, known: Sequence[Moves]) -> float:
    """Against moving with the other, over the same odds in shuffled pairs.

    They are 1 for two traces of one variable, since a redraw is just like a shuffle to both.
    """
    rest_is_quiet = quiet_pairs([each for each in known if each is not other], len(new.sizes))
    is_far = new.is_far & rest_is_quiet
    alone = (is_far & ~other.has_moved).sum()
    together = (is_far & other.is_far).sum() + 1
    is_far_by_chance = new.shuffled > FAR
    alone_by_chance = (is_far_by_chance & (other.shuffled <= other.least_move)).sum() + 1
    together_by_chance = (is_far_by_chance & (other.shuffled > FAR)).sum() + 1
    return float(alone / together * together_by_chance / alone_by_chance)


def quiet_pairs(codes: Sequence[Moves], pairs: int) -> Booleans:
    return ~np.any([np.zeros(pairs, bool), *(each.has_moved for each in codes)], axis=0)


def erased(codes: Floats, column: int) -> Floats:
    """From codes (2, pairs, n) of a variable's own pairs, the slopes that make the variable.

    Its new value is independent of all that came before. So what its noise loses is predicted by
    the old value of the whole variable, with its parents' share.
    """
    old = codes[0] - codes[0].mean(axis=0)
    return np.linalg.lstsq(old, codes[0, :, column] - codes[1, :, column], rcond=None)[0]


def _share(mask: Booleans) -> float:
    return float(mask.sum() / max(len(mask), 1))
