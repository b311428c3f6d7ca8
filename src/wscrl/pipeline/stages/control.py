"""Run ENCO on one dataset's true variables: a graph that it misses here is not ILCM's fault."""

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Integers
from wscrl.config.evaluation import EncoSpec
from wscrl.evaluation.finders.choice import graph_of_codes
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.io.store.layout import manifest_path
from wscrl.io.store.shards import Arrays
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.pipeline.jobs.studies import ControlJob
from wscrl.pipeline.workspace import Workspace

Variables = tuple[Tensor, Tensor, Tensor]


def run(job: ControlJob, workspace: Workspace) -> None:
    manifest = workspace.inputs[manifest_path(job.dataset)]
    truth = read_truth(manifest, "validation")
    if manifest.content["adjacency"] is None or not {"z", "z_after", "target"} <= truth.keys():
        workspace.finish({"metrics": {}})  # A user's dataset may lack any part of the truth.
        return
    variables, column_of = shuffled(truth)

    def errors(spec: EncoSpec) -> int:
        found = graph_of_codes("enco", *variables, spec, job.seed)
        return shd(true_graph(manifest), found[np.ix_(column_of, column_of)])

    metrics = {"shd": errors(job.enco)}
    if job.released_enco:
        metrics["released_shd"] = errors(job.released_enco)
    workspace.finish({"metrics": metrics})


def shuffled(truth: Arrays) -> tuple[Variables, Integers]:
    """The true variables, whose order can give the graph away, and each one's new column."""
    order = np.random.default_rng(0).permutation(truth["z"].shape[1])
    z, z_after = (torch.from_numpy(truth[key][:, order]).float() for key in ("z", "z_after"))
    target = torch.from_numpy(np.append(0, order.argsort() + 1)[truth["target"]])
    return (z, z_after, target), order.argsort()
