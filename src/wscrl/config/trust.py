"""Settings of the `trust` experiment."""

from typing import get_args

from pydantic import Field

from wscrl.config.base import Distinct, Seed
from wscrl.config.tasks import AwkwardFamily, AwkwardTask, Benchmark, TaskSpec

# These break an assumption, so a warning is due even if the variables and the graph are right.
BROKEN: tuple[AwkwardFamily, ...] = (
    *("confounder", "unintervened", "circle", "subjects"),
    *("log-no-action", "log-confounder"),
)


class Trust(Benchmark):
    """`wscrl fit` with default flags, on drawn systems that are awkward in one way each."""

    data_seed: Seed = 0
    """Draws the systems. The checks' thresholds were set on seeds from 100 up."""
    families: Distinct[AwkwardFamily] = get_args(AwkwardFamily)
    """The kinds of system."""
    systems: int = Field(10, ge=1, le=1000)
    """Systems of each family."""

    def datasets(self) -> list[TaskSpec]:
        return [
            AwkwardTask(family=family, draw=draw, seed=self.data_seed)
            for family in self.families
            for draw in range(self.systems)
        ]
