"""Find graphs over one run's learned variables, and check an ILCM, on the validation split."""

from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import Tensor

from wscrl.arrays import Adjacency
from wscrl.config.evaluation import HeuristicSpec
from wscrl.config.methods import Finder
from wscrl.data.kinds import Data, map_rows
from wscrl.evaluation.collapse import has_collapsed
from wscrl.evaluation.finders import heuristic
from wscrl.evaluation.finders.choice import graph_of_codes, graph_of_model
from wscrl.io.store.layout import RELEASED_GRAPH, read_codes
from wscrl.io.store.records import Record
from wscrl.methods.ilcm import Ilcm
from wscrl.pipeline.jobs.runs import DiscoverJob
from wscrl.pipeline.stages.models import CPU, load_method, load_splits
from wscrl.pipeline.workspace import Workspace


def run(job: DiscoverJob, workspace: Workspace) -> None:
    graphs = {}
    fit = workspace.inputs[job.record_of("fit")]
    if not fit.content["diverged"]:
        for name, finder in job.finders.items():
            graphs[name] = find(finder, job, workspace).astype(int).tolist()
        if job.released_enco:
            released = graph_of_codes("enco", *learned_variables(fit), job.released_enco, job.seed)
            graphs[RELEASED_GRAPH] = released.astype(int).tolist()
    checks = {}
    if job.method == "ilcm" and not fit.content["diverged"]:
        checks["collapsed"] = is_collapsed(fit, workspace)
    workspace.finish({"graphs": graphs, **checks})


def is_collapsed(fit: Record, workspace: Workspace) -> bool:
    model, pairs = _model_and_pairs(fit, workspace)
    e, e_after = (map_rows(model.encode, half) for half in pairs)
    z, z_after, target = learned_variables(fit)
    return has_collapsed(e, e_after, z, z_after, cast(Tensor, target))


def find(finder: Finder, job: DiscoverJob, workspace: Workspace) -> Adjacency:
    fit = workspace.inputs[job.record_of("fit")]
    if finder == "heuristic" and job.heuristic:
        return heuristic_search(fit, workspace, job.heuristic, job.seed)()
    if finder == "explicit":
        return graph_of_model(load_method(fit))
    return graph_of_codes(finder, *learned_variables(fit), job.enco, job.seed)


def learned_variables(fit: Record) -> tuple[Tensor, Tensor, Tensor | None]:
    """z and z_after, both (pairs, n), and the targets if the method infers them."""
    codes = {key: torch.from_numpy(array) for key, array in read_codes(fit, "validation").items()}
    return codes["z"][..., 0], codes["z_after"][..., 0], codes.get("target")


def heuristic_search(
    fit: Record, workspace: Workspace, spec: HeuristicSpec, seed: int
) -> Callable[[], Adjacency]:
    """With the model loaded and the data encoded, so that the search can be timed alone."""
    model, pairs = _model_and_pairs(fit, workspace)
    e = map_rows(model.encode, pairs.x)
    return partial(
        heuristic.find_graph, model.solution, e, spec, torch.Generator().manual_seed(seed)
    )


def _model_and_pairs(fit: Record, workspace: Workspace) -> tuple[Ilcm, Data]:
    model = cast(Ilcm, load_method(fit)).requires_grad_(False)
    return model, load_splits(workspace, fit.job["dataset"], CPU, model.spec.reads)["validation"]
