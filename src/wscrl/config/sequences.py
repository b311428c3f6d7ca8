"""Settings of the `sequences` experiment."""

from typing import Annotated, Any, Self, get_args

from pydantic import Field, model_validator

from wscrl.config.base import Distinct, Seed, sweep
from wscrl.config.datasets import VariableCount
from wscrl.config.environments import TUNNEL_VARIABLES, check_methods
from wscrl.config.experiments import MethodName
from wscrl.config.methods import AUTO, METHODS, MethodSpec
from wscrl.config.tasks import Benchmark, SeriesFamily, SeriesTask, TaskSpec

TITLES: dict[SeriesFamily, str] = {
    "linear": "Linear",
    "strong": "Strong mixing",
    "dead-times": "Dead times",
    "tdrl": "TDRL's benchmark",
    "voronoi": "Voronoi frames",
    "tunnel": "Tunnel sensors",
}
SERIES_FLOORS = "series-floors"
ROWS = 20_000
# Those of the published benchmarks.
OTHER_ROWS: dict[SeriesFamily, int] = {"tdrl": 300_000, "voronoi": 150_000}


class Sequences(Benchmark):
    """Time series with actions."""

    data_seed: Seed = 0
    """Draws the systems. Tune on seeds from 100 up."""
    sizes: dict[SeriesFamily, tuple[VariableCount, ...]] = Field(default_factory=dict)
    """For each family, the numbers of variables. `tunnel` runs if `real.folder` holds its file."""
    systems: int = Field(5, ge=1, le=100)
    """Systems of each family and size."""
    rows: dict[SeriesFamily, Annotated[int, Field(ge=4000, le=10**6)]] = Field(default_factory=dict)
    """Of each family's logs. By default 20,000, or as many as a published benchmark has."""
    methods: Distinct[MethodName] = (AUTO,)
    """The methods to run on every family."""
    peers: dict[SeriesFamily, tuple[MethodName, ...]] = Field(default_factory=dict)
    """Further methods for some families."""
    per_method: dict[MethodName, dict[str, Any]] = Field(default_factory=dict)
    """Each method's settings."""

    def datasets(self) -> list[TaskSpec]:
        rows = OTHER_ROWS | self.rows
        return [
            SeriesTask(
                family=family,
                variables=n,
                rows=rows.get(family, ROWS),
                draw=draw,
                seed=self.data_seed,
            )
            for family in get_args(SeriesFamily)
            for n in sorted({*self.sizes.get(family, ())})
            for draw in range(self.systems)
        ]

    def methods_on(self, task: TaskSpec) -> tuple[str, ...]:
        peers = self.peers.get(task.family, ()) if isinstance(task, SeriesTask) else ()
        return tuple(dict.fromkeys([*self.methods, *peers, SERIES_FLOORS]))

    def specs_on(self, task: TaskSpec, method: str) -> list[MethodSpec]:
        return sweep(METHODS[method].spec, self.per_method.get(method, {}))

    @model_validator(mode="after")
    def _check(self) -> Self:
        peers = [method for each in self.peers.values() for method in each]
        check_methods([*self.methods, *peers], self.per_method, "series")
        if {*self.sizes.get("tunnel", ())} - {TUNNEL_VARIABLES}:
            raise ValueError(f"sizes.tunnel takes only {TUNNEL_VARIABLES}")
        return self
