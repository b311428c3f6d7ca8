"""Fit one method to unpaired environments, and judge it by the truth."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast
from warnings import catch_warnings, simplefilter

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

from wscrl.arrays import Floats
from wscrl.config.environments import FLOORS, WITH_PAIRS
from wscrl.config.methods import METHODS
from wscrl.data.datasets.environments import TEST_SAMPLES, Task, draw_task
from wscrl.data.features import Features
from wscrl.data.kinds import Images, Observations, chunks
from wscrl.errors import InputError
from wscrl.estimator import fitting
from wscrl.estimator.fitted import Fitted
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.evaluation.metrics.matching import graph_over_factors, mcc
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.pair_files import UserPairs
from wscrl.io.store.layout import manifest_path
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.io.targets_file import Targets
from wscrl.pipeline.jobs.studies import ContestJob
from wscrl.pipeline.stages.models import CPU, load_splits
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import Progress

FLOOR_ROWS, MOST_PAIRS = 20_000, 15_000
Row = dict[str, Any]


def run(job: ContestJob, workspace: Workspace) -> None:
    progress, rows = Progress("system", job.systems), []
    for number in range(job.systems):
        if job.drawn:
            task = draw_task(*job.drawn, job.samples, job.seed, number)
        else:
            task, pairs = _without_pairing(job, workspace)
        if job.entrant == FLOORS:
            scored = [*floors(task)]
        elif job.entrant == WITH_PAIRS:
            fit = partial(fitting.fit, pairs, latents=len(task.adjacency), restarts=1)
            scored = [_row(WITH_PAIRS, fit, task)]
        else:
            scored = [tried(job.entrant, job.settings, task, is_told=not job.drawn)]
        rows += [{"system": number, "edges": int(task.adjacency.sum()), **row} for row in scored]
        progress.update(number + 1)
    workspace.finish({"rows": rows})


def tried(
    method: str,
    settings: Sequence[Row],
    task: Task,
    is_told: bool = False,
    targets: Targets | None = None,
) -> Row:
    """The fit sees observations and environments. Only our own method is not told the count."""
    titles = [str(e) for e in range(task.environment.max() + 1)]
    latents = len(task.adjacency) if is_told or method != "invariant-noise" else None
    specs = [*map(METHODS[method].spec.model_validate, settings)]
    data = UserEnvironments(task.x, task.environment, titles)
    return _row(
        method,
        partial(fitting.fit, data, method, latents, targets=targets, specs=specs),
        task,
    )


def _row(method: str, fit: Callable[..., Fitted], task: Task) -> Row:
    """A refusal scores as no variables and no edges would."""
    try:
        fitted = fit(workers=1)
    except InputError as error:
        return {
            "method": method,
            "mcc": 0.0,
            "shd": int(task.adjacency.sum()),
            "warnings": [str(error)],
        }
    z, n = fitted.encode(task.test_x), len(task.adjacency)
    correlations = np.nan_to_num(np.abs(np.corrcoef(z.T, task.test_z.T)[:-n, -n:]))
    graph = graph_over_factors(fitted.scm.parents.numpy(), correlations)
    return {
        "method": method,
        "encoder": getattr(fitted.spec, "encoder", None),
        "latents": z.shape[1],
        "mcc": mcc(z, task.test_z),
        "worst": float(correlations.max(axis=0).min()),
        "shd": shd(task.adjacency, graph),
        "sid": sid(task.adjacency, graph),
        "warnings": fitted.warnings,
    }


def floors(task: Task) -> Iterator[Row]:
    """FastICA sees all environments. The supervised fit sees the reference's true variables."""
    rows, n = np.random.default_rng(0).permutation(len(task.x))[:FLOOR_ROWS], len(task.adjacency)
    (features := Features(task.x.shape[1:])).fit(task.x[rows])
    reference = np.flatnonzero(task.environment == 0)[:FLOOR_ROWS]
    pooled, x, test = (
        features.encode(each).double().numpy()
        for each in (task.x[rows], task.x[reference], task.test_x)
    )
    with catch_warnings():
        simplefilter("ignore", ConvergenceWarning)  # It cannot converge on Gaussian sources.
        independent = FastICA(n, random_state=0).fit(pooled).transform(test)
    supervised = LinearRegression().fit(x, task.z[reference]).predict(test)
    for method, z in (("raw", test), ("fastica", independent), ("supervised", supervised)):
        yield {"method": method, "mcc": mcc(z, task.test_z)}
    empty = np.zeros_like(task.adjacency)
    yield {"method": "empty", "shd": shd(task.adjacency, empty), "sid": sid(task.adjacency, empty)}


def _without_pairing(job: ContestJob, workspace: Workspace) -> tuple[Task, UserPairs]:
    """The second halves, by their targets; and as many observations again as pairs."""
    manifest = workspace.inputs[manifest_path(job.case)]
    splits, true = load_splits(workspace, job.case, CPU), true_graph(manifest)
    count = min((len(true) + 1) * job.samples, 2 * MOST_PAIRS, len(splits["train"].x))
    truth, test_z = read_truth(manifest, "train"), read_truth(manifest, "test")["z"][:TEST_SAMPLES]
    x, after = _plain(splits["train"].x[: count // 2]), _plain(splits["train"][1][:count])
    test = _plain(splits["test"].x[:TEST_SAMPLES])
    task = Task(after, truth["target"][:count], truth["z_after"][:count], test, test_z, true)
    return task, UserPairs(x, after[: len(x)])


def _plain(x: Observations) -> NDArray[Any]:
    """As a user would hold them: images in eight bits, and at most 64 pixels a side."""
    if not isinstance(x, Images):
        return cast(Floats, x.numpy())
    side = max(size for size in range(1, 65) if x.resolution % size == 0)
    parts = [(255 * part).round().byte().numpy() for part in chunks(x.shrunk(side), 1000)]
    return np.concatenate(parts).reshape(-1, side, side, 3)
