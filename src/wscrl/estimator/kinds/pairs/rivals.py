"""Whether a later fit of pairs replaces the best one so far."""

from typing import cast

from wscrl.estimator.kinds.pairs.checks import Checked
from wscrl.estimator.kinds.pairs.rare_changes import Rare

# The less misfit that `rare-changes` needs to replace a sound fit, or one with more variables. Its
# own is measured on pairs that it has seen. This was tuned with that method's constants.
MARGIN = 0.25


def rare_beats(new: Checked, best: Checked) -> bool:
    """By clearer variables, unless it lacks some that are there, or else by more sound ones."""
    rare = cast(Rare, new)
    gain = best.checks.misfit - rare.checks.misfit
    is_best_sound = best.checks.passed and best.repeatable == best.latents
    if rare.repeatable > best.latents:
        return True
    if rare.latents < best.latents:
        return gain > MARGIN and not (is_best_sound or rare.lacks_some)
    if is_best_sound:
        return gain > MARGIN and (rare.is_sound or rare.latents > best.latents)
    return gain > 0


def networks_beat(new: Checked, best: Checked) -> bool:
    is_nearer = new.checks.worst_ratio < best.checks.worst_ratio
    if isinstance(best, Rare):  # It is not meant to meet the bounds behind that ratio.
        is_clearer = is_nearer and new.checks.misfit < best.checks.misfit
        return new.latents >= best.latents and (new.checks.passed or is_clearer)
    return is_nearer
