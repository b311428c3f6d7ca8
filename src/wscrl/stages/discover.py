"""Find graphs over one run's learned variables, on the validation split."""

from typing import cast

import numpy as np
import torch

from wscrl.arrays import Adjacency
from wscrl.discovery import enco, heuristic, paired
from wscrl.errors import InputError
from wscrl.images.base import map_rows
from wscrl.methods.ilcm import Ilcm
from wscrl.specs.jobs import DiscoverJob
from wscrl.specs.methods import Finder
from wscrl.stages.models import CPU, load_method, load_splits
from wscrl.storage.records import Workspace
from wscrl.storage.runs import read_codes


def run(job: DiscoverJob, workspace: Workspace) -> None:
    graphs = {}
    if not workspace.inputs[job.record_of("fit")].content["diverged"]:
        for name, finder in job.finders.items():
            graphs[name] = find(finder, job, workspace).astype(int).tolist()
    workspace.finish({"graphs": graphs})


def find(finder: Finder, job: DiscoverJob, workspace: Workspace) -> Adjacency:
    fit = workspace.inputs[job.record_of("fit")]
    if finder in ("enco", "paired"):
        arrays = read_codes(fit, "validation")
        if "target" not in arrays:
            raise InputError(f"The finder {finder} needs targets, and {job.method} infers none.")
        z, z_after, target = (torch.from_numpy(arrays[key]) for key in ("z", "z_after", "target"))
        if finder == "enco" and job.enco:
            return enco.find_graph(z[..., 0], z_after[..., 0], target, job.enco, job.seed)
        return paired.find_graph(z[..., 0], z_after[..., 0], target)
    if finder == "heuristic" and job.heuristic:
        model = cast(Ilcm, load_method(fit)).requires_grad_(False)
        e = map_rows(model.encode, load_splits(workspace, job.dataset, CPU)["validation"][0])
        generator = torch.Generator().manual_seed(job.seed)
        return heuristic.find_graph(model.solution, e, job.heuristic, generator)
    if finder == "explicit":
        return load_method(fit).get_buffer("graph")[0, 0].bool().numpy()
    return np.zeros((fit.content["variables"],) * 2, dtype=bool)
