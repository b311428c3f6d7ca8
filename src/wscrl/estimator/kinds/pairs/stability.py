"""A model's graph, and how often other restarts find its edges on resampled pairs."""

import networkx as nx
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.stats import zscore
from torch import Tensor

from wscrl.arrays import Adjacency, Floats
from wscrl.config.methods import METHODS
from wscrl.estimator.kinds.pairs.closed_form import Candidate
from wscrl.estimator.restarts import laptop_config
from wscrl.evaluation.finders.choice import graph_of_codes, graph_of_model
from wscrl.evaluation.finders.evidence import edge_evidence
from wscrl.methods.base import Method
from wscrl.nn.random_features import as_array

GRAPH_PAIRS = 30_000


@torch.no_grad()
def stable_graph(best: Candidate, others: list[Method], pair: Tensor) -> tuple[Adjacency, Floats]:
    """The DAG, and the share of restarts that find each edge."""
    pair, rng = pair[:, :GRAPH_PAIRS], np.random.default_rng(0)
    reference, is_paired = (
        best.found.z[0, :GRAPH_PAIRS],
        METHODS[best.method].own_finder == "paired",
    )
    graphs = [
        best.found.edges.graph if is_paired and best.found.edges else _graph(best, best.model, pair)
    ]
    for model in others:
        codes = np.nan_to_num(zscore(as_array(model.represent(pair[0])[..., 0])))
        match = linear_sum_assignment(np.abs(reference.T @ codes), maximize=True)[1]
        rows = rng.integers(pair.shape[1], size=pair.shape[1])
        graphs.append(_graph(best, model, pair[:, rows])[np.ix_(match, match)])
    stability, graph = np.mean(graphs, axis=0), nx.DiGraph(graphs[0])
    while not nx.is_directed_acyclic_graph(graph):  # ENCO allows long cycles.
        graph.remove_edge(*min(nx.find_cycle(graph), key=lambda edge: stability[edge]))
    return nx.to_numpy_array(graph, dtype=bool), stability


def _graph(like: Candidate, model: Method, pair: Tensor) -> Adjacency:
    if (finder := METHODS[like.method].own_finder) == "explicit":
        return graph_of_model(model)
    z, target = (
        torch.stack([model.represent(half)[..., 0] for half in pair]),
        model.infer_targets(pair[0], pair[1]),
    )
    if finder == "paired" and target is not None:
        return edge_evidence(as_array(z), target.numpy(), 0, like.found.is_curved).graph
    return graph_of_codes(finder, z[0], z[1], target, laptop_config().causal3dident.enco, seed=0)
