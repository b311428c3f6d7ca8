"""Find graphs over one run's learned variables, and check an ILCM, on the validation split."""

from functools import cache
from typing import cast

import torch
from torch import Tensor

from wscrl.arrays import Adjacency
from wscrl.config.evaluation import HeuristicSpec
from wscrl.data.kinds import map_rows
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
    fit = workspace.inputs[job.record_of("fit")]
    if fit.content["diverged"]:
        workspace.finish({"graphs": {}})
        return
    z, z_after, target = learned_variables(fit)
    encoded = cache(lambda: noise_encodings(fit, workspace))
    graphs = {}
    for name, finder in job.finders.items():
        if finder == "heuristic" and job.heuristic:
            model, e, _ = encoded()
            graphs[name] = heuristic_graph(model, e, job.heuristic, job.seed)
        elif finder == "explicit":
            graphs[name] = graph_of_model(load_method(fit), z.shape[1])
        else:
            graphs[name] = graph_of_codes(finder, z, z_after, target, job.enco, job.seed)
    if job.released_enco:
        released = graph_of_codes("enco", z, z_after, target, job.released_enco, job.seed)
        graphs[RELEASED_GRAPH] = released
    checks = {}
    if job.method == "ilcm":
        _, e, e_after = encoded()
        checks["collapsed"] = has_collapsed(e, e_after, z, z_after, cast(Tensor, target))
    listed = {name: graph.astype(int).tolist() for name, graph in graphs.items()}
    workspace.finish({"graphs": listed, **checks})


def learned_variables(fit: Record) -> tuple[Tensor, Tensor, Tensor | None]:
    """z and z_after, both (pairs, n), and the targets if the method infers them."""
    codes = {key: torch.from_numpy(array) for key, array in read_codes(fit, "validation").items()}
    return codes["z"][..., 0], codes["z_after"][..., 0], codes.get("target")


def noise_encodings(fit: Record, workspace: Workspace) -> tuple[Ilcm, Tensor, Tensor]:
    """The model, with its e and e_after."""
    model = cast(Ilcm, load_method(fit)).requires_grad_(False)
    x, x_after = load_splits(workspace, fit.job["dataset"], CPU, model.spec.reads)["validation"]
    return model, map_rows(model.encode, x), map_rows(model.encode, x_after)


def heuristic_graph(model: Ilcm, e: Tensor, spec: HeuristicSpec, seed: int) -> Adjacency:
    return heuristic.find_graph(model.solution, e, spec, torch.Generator().manual_seed(seed))
