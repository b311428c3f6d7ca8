"""The whole configuration of a run."""

import json
from typing import Any, Literal

from pydantic import Field

from wscrl.config.base import Distinct, Seed, Spec
from wscrl.config.comparison import Comparison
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
from wscrl.config.look import PresetPlace, StyleFile, Width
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
    """Python files, entry points or commands' YAML files, which join the experiments."""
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
    comparison: Comparison = Comparison()
    source: Literal["runs", "snapshot"] = "runs"
    """With `snapshot`, the committed results are drawn again, into results/redrawn/."""
    style: StyleFile | None = None
    """A matplotlib style file, for every figure."""
    width: Width | None = None
    """Of every figure: one `column` of a paper, its whole `page`, or inches."""
    preset_in: PresetPlace = "picture"
    """With `caption`, a figure names its preset only in its LaTeX caption and its metadata."""
    custom: dict[str, Any] = Field(default_factory=dict)
    """Yours, for your own rules. wscrl ignores it."""

    def experiments(self) -> dict[str, Experiment]:
        return {name: value for name, value in self if isinstance(value, Experiment)}

    def benchmarks(self) -> dict[str, Benchmark]:
        return {name: value for name, value in self if isinstance(value, Benchmark)}


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=2, ensure_ascii=False))
