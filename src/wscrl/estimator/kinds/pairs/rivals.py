"""Whether a later fit of pairs replaces the best one so far."""

from typing import cast

from wscrl.estimator.kinds.pairs.checks import Checked
from wscrl.estimator.kinds.pairs.rare_changes import Rare

# The less misfit that a fit with fewer variables needs, since those are the clearest anyway. It was
# tuned with the constants of `rare-changes`.
MARGIN = 0.25


def rare_beats(new: Checked, best: Checked) -> bool:
    """By clearer variables, unless it lacks some that are there, or else by more sound ones."""
    gain = best.checks.misfit - new.checks.misfit
    if new.latents >= best.latents:
        return gain > 0 or new.repeatable > best.latents
    is_best_sound = best.checks.passed and best.repeatable == best.latents
    return gain > MARGIN and not (is_best_sound or cast(Rare, new).lacks_some)


def networks_beat(new: Checked, best: Checked) -> bool:
    is_nearer = new.checks.worst_ratio < best.checks.worst_ratio
    if isinstance(best, Rare):  # It is not meant to meet the bounds behind that ratio.
        is_clearer = is_nearer and new.checks.misfit < best.checks.misfit
        return new.latents >= best.latents and (new.checks.passed or is_clearer)
    return is_nearer
