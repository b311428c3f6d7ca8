"""The one rule by which every published value and every claim is judged.

A score that is reached is reached, however briefly or unfinished the training. A miss counts
against the paper only at its full budget and design, and a wrong graph only if the graph finder
passes its control on the true variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Literal

from wscrl.report.collected import Collected

# Of one case, such as a dataset or a size.
Outcome = Literal["met", "missed", "not reached", "not run"]

HOLDS = "holds"
HOLDS_WHERE_TESTED = "holds where tested"
HOLDS_IN_PART = "holds in part"
DOES_NOT_HOLD = "does not hold"
NOT_REACHED = "not reached at this budget"
NOT_TESTED = "not tested"

# D.2 to D.4 take the median of three seeds, and D.5 draws three datasets of each size.
PAPER_SEEDS = 3
PAPER_DRAWS = 3
# One wrong edge in three datasets passes, and two do not.
MOST_CONTROL_ERRORS = 0.5


@dataclass(frozen=True)
class Finding:
    """The outcome of every case in a claim's range, what was run, and the evidence in words."""

    outcomes: Sequence[Outcome]
    covers: str
    evidence: str


NOTHING_RAN = Finding([], "", "No case of it ran.")


def outcome(is_reached: bool, miss_counts: bool) -> Outcome:
    if is_reached:
        return "met"
    return "missed" if miss_counts else "not reached"


def with_misses(covers: str, misses: Sequence[str]) -> str:
    """A verdict against the paper rests on the misses that count, not on all that was run."""
    return f"{covers}; counted against it: {', '.join(misses)}" if misses else covers


def verdict_on(outcomes: Sequence[Outcome]) -> str:
    if "missed" in outcomes:
        return HOLDS_IN_PART if "met" in outcomes else DOES_NOT_HOLD
    if "not reached" in outcomes:
        return NOT_REACHED
    if "met" not in outcomes:
        return NOT_TESTED
    return HOLDS_WHERE_TESTED if "not run" in outcomes else HOLDS


def decides(at_paper: str, at_other: str) -> bool:
    """Whether the verdict at the paper's settings stands above that of a cheaper preset."""
    is_final = at_paper in (HOLDS, HOLDS_IN_PART, DOES_NOT_HOLD)
    says_more = at_paper == HOLDS_WHERE_TESTED and at_other in (NOT_REACHED, NOT_TESTED)
    return is_final or says_more


def has_paper_settings(experiment: Collected, model: str) -> bool:
    """The paper gives slot attention no network or budget, so we cannot have matched them."""
    return experiment.record.job["departures"].get(model) == "none" and model != "slot-attention"


def control_passes(experiment: Collected, datasets: Sequence[str]) -> bool:
    """Whether ENCO finds these datasets' graphs when it is given their true variables."""
    errors = [experiment.controls[name]["shd"] for name in datasets if name in experiment.controls]
    return len(errors) == len(datasets) and mean(errors) <= MOST_CONTROL_ERRORS
