"""Which seed stands for a method."""

import math

RULE = (
    "the median by validation loss; ties break by seed, "
    "an even count takes the lower, and diverged runs rank last"
)


def rank(losses: dict[int, float | None]) -> list[int]:
    """Seeds from best to worst. A loss of None ranks last."""
    keys = [(math.inf if loss is None else loss, seed) for seed, loss in losses.items()]
    return [seed for _, seed in sorted(keys)]


def median_seed(losses: dict[int, float | None]) -> int:
    return rank(losses)[(len(losses) - 1) // 2]
