"""Run every graph finder on one dataset's true variables and on ILCM's, and time it."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from wscrl.arrays import Adjacency
from wscrl.config.methods import Search
from wscrl.evaluation.finders import dcdi, explicit, gies
from wscrl.evaluation.finders.choice import graph_of_codes
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.io.store.layout import manifest_path, run_folder
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.pipeline.jobs.studies import CompareJob
from wscrl.pipeline.stages.control import Variables, shuffled
from wscrl.pipeline.stages.discover import heuristic_graph, learned_variables, noise_encodings
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger

Finders = dict[str, Callable[[], Adjacency]]


def run(job: CompareJob, workspace: Workspace) -> None:
    manifest = workspace.inputs[manifest_path(job.dataset)]
    true = true_graph(manifest)
    truth = read_truth(manifest, "validation")
    variables, column_of = shuffled(truth)
    rows = [*_judged("true", finders_for(job, variables), column_of, true)]

    (selection,) = workspace.inputs_from("select")
    folder = run_folder(job.dataset, "ilcm", selection.content["seed"])
    fit, score = (workspace.inputs[f"{folder}/{stage}.json"] for stage in ("fit", "score"))
    if not fit.content["diverged"]:
        finders = finders_for(job, cast(Variables, learned_variables(fit)))
        if "heuristic" in job.settings.finders:
            model, e, _ = noise_encodings(fit, workspace)  # Now, so that only the search is timed.
            finders["heuristic"] = partial(heuristic_graph, model, e, job.heuristic, job.seed)
        rows += _judged("learned", finders, score.content["latent_of"], true)
    workspace.finish({"rows": rows})


def finders_for(job: CompareJob, variables: Variables) -> Finders:
    """All but the heuristic, which reads a model and not its variables."""
    settings = job.settings
    seed = job.seed

    def find(name: str) -> Adjacency:
        if name in ("enco", "paired"):
            return graph_of_codes(name, *variables, job.enco, seed)
        if name == "dcdi":
            return dcdi.find_graph(*variables, settings.dcdi, seed)
        if name == "gies":
            return gies.find_graph(*variables, seed)
        return explicit.find_graph(*variables[:2], cast(Search, name), settings.search, seed)

    return {name: partial(find, name) for name in settings.finders if name != "heuristic"}


def _judged(
    variables: str, finders: Finders, column_of: Any, true: Adjacency
) -> Iterator[dict[str, Any]]:
    for name, find in finders.items():
        started = time.process_time()
        found = find()
        seconds = time.process_time() - started
        guess = found[np.ix_(column_of, column_of)]
        logger.info(f"{name} on the {variables} variables took {seconds:.1f} s")
        yield {
            "variables": variables,
            "finder": name,
            "shd": shd(true, guess),
            "sid": sid(true, guess),
            "seconds": seconds,
            "adjacency": guess.astype(int).tolist(),
        }
