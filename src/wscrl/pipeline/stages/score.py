"""Compare one run with the truth, on the test split."""

from typing import Any

import numpy as np

from wscrl.arrays import Floats
from wscrl.config.evaluation import MOST_EXACT_VARIABLES
from wscrl.errors import InputError
from wscrl.evaluation.metrics.dci import dci
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.evaluation.metrics.matching import (
    graph_over_factors,
    intervention_accuracy,
    match_latents,
    mcc,
)
from wscrl.io.store.layout import NOISY, codes_file, manifest_path, read_codes
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Arrays
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.pipeline.jobs.runs import ScoreJob
from wscrl.pipeline.workspace import Workspace


def run(job: ScoreJob, workspace: Workspace) -> None:
    fit = workspace.inputs.get(job.record_of("fit"))
    if fit and fit.content["diverged"]:
        workspace.finish({"metrics": {}, "graphs": {}, "latent_of": None})
        return
    manifest = workspace.inputs[manifest_path(job.dataset)]
    truth = read_truth(manifest, "test")
    codes = read_codes(fit, "test") if fit else true_noise(job.dataset, truth)
    metrics, importance = {}, None
    if job.dci and "z" in truth:  # A user's dataset may lack any part of the truth.
        z = codes["z"].reshape(len(codes["z"]), -1)
        scores = dci(
            z,
            truth["z"],
            job.dci.fit_samples,
            codes["z"].shape[2],
            manifest.content.get("variable_of"),
            binned=job.dci.binned or truth["z"].shape[1] > MOST_EXACT_VARIABLES,
        )
        metrics = scores.by_name() | {"mcc": mcc(z, truth["z"])}
        importance = scores.importance
    if "target" in codes and "target" in truth:
        metrics["intervention_accuracy"] = intervention_accuracy(codes["target"], truth["target"])
    if fit and codes_file(NOISY) in fit.files and "target" in codes:
        inferred = read_codes(fit, NOISY)["target"]
        metrics["noisy_intervention_accuracy"] = intervention_accuracy(inferred, truth["target"])

    graphs: dict[str, Any] = {}
    checks = {}
    if fit and "graph" in fit.content:  # Who fits as a user gets the graph with the model.
        graphs[job.method] = _judged(fit.content["graph"], importance, manifest)
    for discovery in workspace.inputs_from("discover"):
        if "collapsed" in discovery.content:
            checks["collapsed"] = discovery.content["collapsed"]
        for name, learned in discovery.content["graphs"].items():
            graphs[name] = _judged(learned, importance, manifest)
    latent_of = [] if importance is None else match_latents(importance).tolist()
    matched = latent_of if len(latent_of) == len(manifest.content["variables"]) else None
    workspace.finish({"metrics": metrics, "graphs": graphs, "latent_of": matched, **checks})


def true_noise(dataset: str, truth: Arrays) -> Arrays:
    """The codes of a perfect dVAE, which finds the noise and no causal structure."""
    if "noise" not in truth:
        raise InputError(f"{dataset} does not keep its noise. Take true-noise out of its methods.")
    return {"z": truth["noise"][..., None]}


def _judged(found: list[list[int]], importance: Floats | None, manifest: Record) -> dict[str, Any]:
    """Without true variables to match, the graph stays one over the latents."""
    learned = np.array(found, dtype=bool)
    guess = learned if importance is None else graph_over_factors(learned, importance)
    metrics = {}
    if importance is not None and manifest.content["adjacency"] is not None:
        true = true_graph(manifest)
        metrics = {"shd": shd(true, guess), "sid": sid(true, guess)}
    return {"adjacency": guess.astype(int).tolist(), "metrics": metrics}
