"""Compare one run with the truth, on the test split."""

from typing import Any

import numpy as np

from wscrl.metrics.dci import MOST_EXACT_VARIABLES, dci
from wscrl.metrics.graph_distance import shd, sid
from wscrl.metrics.matching import graph_over_factors, intervention_accuracy, match_latents, mcc
from wscrl.specs.jobs import ScoreJob, manifest_path
from wscrl.storage.records import Workspace
from wscrl.storage.runs import NOISY, codes_file, read_codes
from wscrl.storage.truth import read_truth, true_graph


def run(job: ScoreJob, workspace: Workspace) -> None:
    fit = workspace.inputs[job.record_of("fit")]
    if fit.content["diverged"]:
        workspace.finish({"metrics": {}, "graphs": {}, "latent_of": None})
        return
    manifest = workspace.inputs[manifest_path(job.dataset)]
    truth, codes = read_truth(manifest, "test"), read_codes(fit, "test")
    z = codes["z"].reshape(len(codes["z"]), -1)
    scores = dci(
        z,
        truth["z"],
        job.dci.fit_samples,
        codes["z"].shape[2],
        manifest.content.get("variable_of"),
        binned=truth["z"].shape[1] > MOST_EXACT_VARIABLES,
    )
    metrics = scores.by_name() | {"mcc": mcc(z, truth["z"])}
    if "target" in codes:
        metrics["intervention_accuracy"] = intervention_accuracy(codes["target"], truth["target"])
    if codes_file(NOISY) in fit.files:
        inferred = read_codes(fit, NOISY)["target"]
        metrics["noisy_intervention_accuracy"] = intervention_accuracy(inferred, truth["target"])

    latent_of, true = match_latents(scores.importance), true_graph(manifest)
    graphs: dict[str, Any] = {}
    for discovery in workspace.inputs_from("discover"):
        for name, learned in discovery.content["graphs"].items():
            guess = graph_over_factors(np.array(learned, dtype=bool), scores.importance)
            graphs[name] = {
                "adjacency": guess.astype(int).tolist(),
                "metrics": {"shd": shd(true, guess), "sid": sid(true, guess)},
            }
    matched = latent_of.tolist() if len(latent_of) == len(true) else None
    workspace.finish({"metrics": metrics, "graphs": graphs, "latent_of": matched})
