"""The whole configuration of a run."""

import json
from typing import Any, Literal

from pydantic import Field

from wscrl.config.base import Distinct, Seed, Spec
from wscrl.config.environments import EnvironmentsSpec, Real
from wscrl.config.evaluation import Discovery
from wscrl.config.experiments import (
    Causal3DIdent,
    CausalCircuit,
    CircuitCodes,
    Departures,
    Experiment,
    Frontier,
    Limits,
    Own,
    Scaling,
    Toy,
)
from wscrl.config.sequences import Sequences
from wscrl.config.sortability import Sortability
from wscrl.config.tasks import Benchmark
from wscrl.config.trust import Trust

Preset = Literal["quick", "laptop", "paper"]
DEFAULT_PRESET: Preset = "quick"


class Config(Spec):
    """Settings of the wscrl workflow."""

    preset: Preset = DEFAULT_PRESET
    """The settings to start from, and the folder under results/."""
    seeds: Distinct[Seed] = (0, 1, 2)
    """Every trained method runs once per seed."""
    plugins: tuple[str, ...] = ()
    """Python files or entry points, whose methods and datasets join the experiments."""
    toy: Toy = Toy()
    causal3dident: Causal3DIdent = Causal3DIdent.model_construct()
    causalcircuit: CausalCircuit = CausalCircuit.model_construct()
    circuit_codes: CircuitCodes = CircuitCodes.model_construct()
    scaling: Scaling = Scaling()
    limits: Limits = Limits()
    frontier: Frontier = Frontier()
    own: Own = Own()
    departures: Departures = Departures()
    trust: Trust = Trust()
    environments: EnvironmentsSpec = EnvironmentsSpec()
    real: Real = Real()
    sequences: Sequences = Sequences()
    discovery: Discovery = Discovery()
    sortability: Sortability = Sortability()
    custom: dict[str, Any] = Field(default_factory=dict)
    """Yours, for your own rules. wscrl ignores it."""

    def experiments(self) -> dict[str, Experiment]:
        return {name: value for name, value in self if isinstance(value, Experiment)}

    def benchmarks(self) -> dict[str, Benchmark]:
        return {name: value for name, value in self if isinstance(value, Benchmark)}


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=2, ensure_ascii=False))
