"""Run every graph finder on a task whose columns are its causal variables."""

from typing import cast, get_args

import numpy as np

from wscrl.config.sortability import SortingMethod
from wscrl.evaluation.finders import interventional
from wscrl.graphs import member_of
from wscrl.io.store.layout import manifest_path
from wscrl.io.store.shards import read_observations
from wscrl.pipeline.jobs.runs import DiscoverJob
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger
from wscrl.sorting.finders import ClassFinder, find_class, standard_order
from wscrl.sorting.moments import Moments
from wscrl.sorting.sortnregress import sortnregress

ON_THE_REFERENCE = ("pc", "boss")
WITH_TARGETS = ("gies", "dcdi", "enco")
# These leave some edges undirected, which are then directed at random.
FIND_A_CLASS = ("pc", "boss", "gies")


def run(job: DiscoverJob, workspace: Workspace) -> None:
    if not (job.enco and job.dcdi):
        raise ValueError("A job on observed variables needs the settings of ENCO and DCDI.")
    manifest = workspace.inputs[manifest_path(job.dataset)]
    data = read_observations(manifest, "train")
    x = data["x"]
    environment = data["environment"]
    targets = np.array(manifest.content["targets"])
    reference = x[environment == 0]

    graphs = {
        name: sortnregress(Moments(reference), name, job.seed) != 0
        for name in get_args(SortingMethod)
    }
    for name in ON_THE_REFERENCE:
        graphs[name] = find_class(cast(ClassFinder, name), reference, job.seed)
    order = standard_order(reference)
    for name in WITH_TARGETS:
        logger.info(f"running {name}")
        graphs[name] = interventional.find_graph(
            name, x, environment, targets, order, (job.enco, job.dcdi), job.seed
        )
    rng = np.random.default_rng(job.seed)
    graphs |= {name: member_of(graphs[name], rng) for name in FIND_A_CLASS}
    workspace.finish({"graphs": {name: each.astype(int).tolist() for name, each in graphs.items()}})
