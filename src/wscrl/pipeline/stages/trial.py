"""Draw awkward systems, fit each as `wscrl fit` does, and judge the fit by the truth."""

from typing import Any

import numpy as np

from wscrl.data.datasets.awkward import System, draw_system
from wscrl.errors import InputError
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.fitting import fit
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.evaluation.metrics.matching import graph_over_factors, mcc
from wscrl.io.pair_files import checked_pairs
from wscrl.pipeline.jobs.studies import TrialJob
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import Progress

LEAST_MCC, MANY_EDGES, EDGES_PER_ERROR = 0.95, 8, 20


def run(job: TrialJob, workspace: Workspace) -> None:
    progress, rows = Progress("system", job.stop - job.start), []
    for number in range(job.start, job.stop):
        rows.append(
            {
                "family": job.family,
                "system": number,
                **tried(draw_system(job.family, job.seed, number)),
            }
        )
        progress.update(len(rows))
    workspace.finish({"rows": rows})


def tried(system: System) -> dict[str, Any]:
    """The fit sees the observations alone. A refusal counts as wrong and warned."""
    facts = {
        "variables": len(system.adjacency),
        "pairs": len(system.x),
        "edges": int(system.adjacency.sum()),
    }
    try:
        fitted = fit(checked_pairs(system.x, system.x_after), workers=1)
    except InputError as error:
        return facts | {"right": False, "warnings": [str(error)]}
    return facts | judged(fitted, system)


def judged(fitted: Fitted, system: System) -> dict[str, Any]:
    """Right means the right count, an MCC of 0.95, and the graph, but for one edge in twenty."""
    z, n = fitted.encode(system.x), len(system.adjacency)
    correlations = np.nan_to_num(np.abs(np.corrcoef(z.T, system.z.T)[:-n, -n:]))
    errors = shd(system.adjacency, graph_over_factors(fitted.scm.parents.numpy(), correlations))
    score, edges = mcc(z, system.z), int(system.adjacency.sum())
    allowed = max(int(edges >= MANY_EDGES), edges // EDGES_PER_ERROR)
    return {
        "latents": z.shape[1],
        "solver": fitted.solver,
        "mcc": score,
        "raw_mcc": mcc(fitted.features.encode(system.x).numpy(), system.z),
        "shd": errors,
        "right": bool(z.shape[1] == n and score >= LEAST_MCC and errors <= allowed),
        "warnings": fitted.warnings,
    }
