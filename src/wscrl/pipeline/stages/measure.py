"""Score every method, or every graph finder, on one real task."""

from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.sortability import SortingMethod
from wscrl.data.datasets import real
from wscrl.data.datasets.environments import TEST_SAMPLES, TUNNEL_EDGES, Task
from wscrl.estimator.discovery import find_graph
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.graphs import member_of
from wscrl.io.graphs.graph_file import read_graph
from wscrl.io.targets_file import Targets
from wscrl.pipeline.jobs.studies import MeasureJob
from wscrl.pipeline.stages.contest import Row, floors, tried
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger
from wscrl.sorting.criteria import sortabilities
from wscrl.sorting.moments import Moments
from wscrl.sorting.sortnregress import sortnregress

FINDERS = ("pc", "boss", "gies", "dcdi", "enco")


def run(job: MeasureJob, workspace: Workspace) -> None:
    n, (files,) = len(real.INPUTS), workspace.inputs.values()
    if job.task == "images":
        true = np.array([[(i, j) in TUNNEL_EDGES for j in range(n)] for i in range(n)])
        arrays = load(files.read(real.PHOTOGRAPHS))
        rows = _methods(
            job,
            arrays["x"],
            arrays["environment"],
            arrays["z"],
            true,
            np.eye(n + 1, dtype=bool)[:, 1:],
        )
    elif job.task == "sensors":
        data, true = real.tunnel(files.read(real.TUNNEL), real.INPUTS), np.zeros((n, n), bool)
        x, z = (data.table[names].to_numpy() for names in (real.SENSORS, real.INPUTS))
        rows = _methods(job, x, data.environment, z, true, data.hit[:, :n])
    elif job.task == "tunnel-graph":
        data = real.tunnel(files.read(real.TUNNEL), [*real.INPUTS, *real.LEDS])
        rows = _finders(job, data, true := data.adjacency(real.TUNNEL_EDGES))
    else:
        data, graph = (
            real.sachs(files.read(real.SACHS)),
            read_graph(files.path.with_name(real.SACHS_GRAPH)),
        )
        rows = _finders(job, data, true := data.adjacency(graph.edges))
    workspace.finish(
        {
            "rows": [row | {"edges": int(true.sum())} for row in rows],
            "credit": real.CREDITS[job.task],
        }
    )


def _methods(
    job: MeasureJob,
    x: NDArray[Any],
    environment: Integers,
    z: Floats,
    true: Adjacency,
    hit: Adjacency,
) -> Iterator[Row]:
    """Scored on rows of the reference that no fit sees. Only our own method is told no targets."""
    test = np.random.default_rng(0).permutation(np.flatnonzero(environment == 0))[:TEST_SAMPLES]
    kept = ~np.isin(np.arange(len(x)), test)
    task = Task(x[kept], environment[kept], z[kept], x[test], z[test], true)
    targets = Targets(real.INPUTS, tuple(tuple(np.flatnonzero(row).tolist()) for row in hit))
    for method, settings in job.settings.items():
        yield tried(
            method, settings, task, targets=None if method == "invariant-noise" else targets
        )
    yield from floors(task)


def _finders(job: MeasureJob, data: real.Measurements, true: Adjacency) -> Iterator[Row]:
    x, rng = data.table.to_numpy(), np.random.default_rng(job.seed)
    reference = Moments(x[data.environment == 0])
    graphs = {
        method: sortnregress(reference, method, job.seed) != 0 for method in get_args(SortingMethod)
    }
    for method in FINDERS:
        logger.info(f"running {method}")
        found = find_graph(method, x, data.environment, data.hit, (job.enco, job.dcdi), job.seed)
        graphs[method] = found if method in ("dcdi", "enco") else member_of(found, rng)
    audit = sortabilities(reference, true)
    for method, graph in (graphs | {"empty": np.zeros_like(true)}).items():
        yield {
            "method": method,
            "shd": shd(true, graph),
            "sid": sid(true, graph),
            "found": int(graph.sum()),
            **audit,
        }
