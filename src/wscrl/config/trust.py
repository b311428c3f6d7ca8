"""Settings of the `trust` experiment."""

from typing import Literal, get_args

from pydantic import Field

from wscrl.config.base import Distinct, Seed, Spec

Family = Literal[
    "exact",
    "noisy",
    "nonlinear-sensors",
    "nonlinear-mechanisms",
    "discrete",
    "two-targets",
    "faint",
    "flicker",
    "uneven",
    "small-objects",
    "dense",
    "large",
    "confounder",
    "unintervened",
    "circle",
]
# These break an assumption, so a warning is due even if the variables and the graph are right.
BROKEN: tuple[Family, ...] = ("confounder", "unintervened", "circle")


class Trust(Spec):
    """`wscrl fit` with default flags, on drawn systems that are awkward in one way each."""

    data_seed: Seed = 0
    """Draws the systems. The checks' thresholds were set on seeds from 100 up."""
    families: Distinct[Family] = get_args(Family)
    """The kinds of system."""
    systems: int = Field(10, ge=1, le=1000)
    """Systems of each family."""
