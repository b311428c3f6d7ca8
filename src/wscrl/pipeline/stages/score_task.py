"""Compare one run on a task with the truth, after matching variables by their correlation."""

import pkgutil
from collections.abc import Iterator
from typing import Any

import numpy as np

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.methods import METHODS
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.evaluation.metrics.matching import correlations_of, graph_over_factors, matched_r2, mcc
from wscrl.io.store.layout import manifest_path, read_codes
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Arrays, read_observations, scored_split
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.pipeline.jobs.runs import ScoreJob
from wscrl.pipeline.workspace import Workspace
from wscrl.sorting.criteria import sortabilities
from wscrl.sorting.moments import Moments

Row = dict[str, Any]


def run(job: ScoreJob, workspace: Workspace) -> None:
    manifest = workspace.inputs[manifest_path(job.dataset)]
    true = true_graph(manifest)
    if fit := workspace.inputs.get(job.record_of("fit")):
        rows = [{"method": job.method, **_of_fit(fit, manifest)}]
    elif discovery := workspace.inputs.get(job.record_of("discover")):
        rows = [*_of_finders(discovery, manifest)]
    else:
        splits = (
            read_observations(manifest, split) | read_truth(manifest, split)
            for split in ("train", "test")
        )
        rows = [*pkgutil.resolve_name(METHODS[job.method].implementation)(*splits, true)]
    workspace.finish({"rows": [row | {"edges": int(true.sum())} for row in rows]})


def _of_fit(fit: Record, manifest: Record) -> Row:
    """A refusal scores as no variables and no edges would."""
    true = true_graph(manifest)
    if fit.content["diverged"]:
        return {"mcc": 0.0, "shd": int(true.sum()), "warnings": fit.content["warnings"]}
    factors = read_truth(manifest, scored_split(manifest))["z"]
    codes = read_codes(fit, "test")
    scores = scores_of(fit.content, codes, factors, true)
    if "lags" in manifest.content:
        scores |= series_scores(fit.content, codes, factors, np.array(manifest.content["lags"]))
    return scores


def series_scores(summary: Row, codes: Arrays, factors: Floats, lags: Integers) -> Row:
    """Two variables may act on each other, so each direction is an edge of its own.

    `lags` are the true ones, and negative where there is no edge.
    """
    z = codes["z"][..., 0]
    correlations = correlations_of(z, factors)
    graph, found = np.array(summary["graph"], dtype=bool), np.array(summary["lags"])
    with_lag = [
        graph_over_factors(graph & (found == lag), correlations) & (lags == lag)
        for lag in range(lags.max() + 1)
    ]
    return {
        "r2": matched_r2(z, factors),
        "shd": int((graph_over_factors(graph, correlations) != (lags >= 0)).sum()),
        "sid": None,
        "right_lags": int(np.sum(with_lag)),
    }


def scores_of(summary: Row, codes: Arrays, factors: Floats, true: Adjacency) -> Row:
    """`summary` is the content of a fit's record."""
    z = codes["z"][..., 0]
    n = len(true)
    correlations = np.nan_to_num(np.abs(np.corrcoef(z.T, factors.T)[:-n, -n:]))
    graph = graph_over_factors(np.array(summary["graph"], dtype=bool), correlations)
    floor = {"raw_mcc": mcc(codes["features"], factors)} if "features" in codes else {}
    return {
        **{key: summary[key] for key in ("solver", "encoder", "warnings")},
        "latents": z.shape[1],
        "mcc": mcc(z, factors),
        "worst": float(correlations.max(axis=0).min()),
        "shd": shd(true, graph),
        "sid": sid(true, graph),
        **floor,
    }


def _of_finders(discovery: Record, manifest: Record) -> Iterator[Row]:
    true = true_graph(manifest)
    data = read_observations(manifest, "train")
    audit = sortabilities(Moments(data["x"][data["environment"] == 0]), true)
    for method, found in (discovery.content["graphs"] | {"empty": np.zeros_like(true)}).items():
        graph = np.array(found, dtype=bool)
        distances = {"shd": shd(true, graph), "sid": sid(true, graph)}
        yield {"method": method, **distances, "found": int(graph.sum()), **audit}
