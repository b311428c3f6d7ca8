"""Whether an environment of untouched rows changes a fit.

    python benchmarks/sham.py [lt_interventions_standard_v1.zip]

First on twenty drawn systems that drift, whose last run is a sham. Then, given the light tunnel's
archive, on its sensors: each twentieth of its reference run is in turn taken for a further run.
"""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wscrl.arrays import Floats, Integers
from wscrl.data.datasets.lifelike import drifting_runs
from wscrl.data.datasets.real import INPUTS, SENSORS, tunnel
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.fitting import fit
from wscrl.estimator.kinds.base import Options
from wscrl.evaluation.metrics.matching import correlations_of, graph_over_factors, mcc
from wscrl.pipeline.stages.fit_as_user import numbered
from wscrl.process import prepare_process

TRIALS = 20
SEED = 0
LEAST_MCC = 0.98
# Whether the sham got a variable, the count or the graph changed, and any variable did.
Outcome = tuple[bool, bool, bool]


def fitted(x: Floats, environment: Integers) -> Fitted:
    return fit(numbered(x, environment), Options(workers=1))


def outcome(plain: Fitted, shammed: Fitted, x: Floats) -> Outcome:
    z, other = plain.encode(x), shammed.encode(x)
    graph = graph_over_factors(shammed.adjacency, correlations_of(other, z))
    has_variable = bool([*shammed.targets.values()][-1])
    has_other_graph = z.shape != other.shape or (graph != plain.adjacency).any()
    return has_variable, has_other_graph, mcc(other, z) < LEAST_MCC


def report(title: str, outcomes: list[Outcome]) -> None:
    variables, graphs, codes = np.sum(outcomes, axis=0)
    print(
        f"{title}, of {len(outcomes)}: the sham got a variable in {variables}, the count or the "
        f"graph changed in {graphs}, and the MCC between both fits was under {LEAST_MCC} in {codes}"
    )


def drifting() -> Iterator[Outcome]:
    for draw in range(TRIALS):
        task = drifting_runs(np.random.default_rng([SEED, draw, *b"drift"]))
        is_real = task.environment < task.environment.max()
        plain = fitted(task.x[is_real], task.environment[is_real])
        yield outcome(plain, fitted(task.x, task.environment), task.test_x)


def tunnel_sensors(archive: bytes) -> Iterator[Outcome]:
    data = tunnel(archive, INPUTS)
    x = data.table[SENSORS].to_numpy()
    reference = np.flatnonzero(data.environment == 0)
    plain = fitted(x, data.environment)
    for rows in np.array_split(reference, TRIALS):
        environment = data.environment.copy()
        environment[rows] = environment.max() + 1
        yield outcome(plain, fitted(x, environment), x[reference])


if __name__ == "__main__":
    prepare_process()
    logging.disable(logging.WARNING)
    report("Drifting systems", [*drifting()])
    for path in sys.argv[1:]:
        report("The tunnel's sensors", [*tunnel_sensors(Path(path).read_bytes())])
