"""A model's graph, how often other restarts find its edges, and what held-out pairs say of both."""

from dataclasses import replace

import networkx as nx
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from wscrl.arrays import Adjacency, Floats, standardise
from wscrl.config.methods import METHODS
from wscrl.estimator.defaults import ENCO_ON_CODES
from wscrl.estimator.diagnostics import Diagnostics, edge_records, reconstruction_error
from wscrl.estimator.kinds.pairs.checks import Checked, encode_pairs
from wscrl.estimator.scm import LatentScm
from wscrl.evaluation.finders.choice import graph_of_codes, graph_of_model
from wscrl.evaluation.finders.evidence import edge_evidence
from wscrl.methods.base import Method
from wscrl.nn.random_features import as_array

GRAPH_PAIRS = 30_000  # That a finder reads.
CHANGED = 0.5  # A mechanism's noise has changed clearly if by so many of its deviations.
SECOND_SHARE = 0.5  # A pair has a second target if that one changes by this share of the first.


@torch.no_grad()
def stable_graph(best: Checked, pair: Tensor) -> tuple[Adjacency, Floats]:
    """The DAG, and the share of restarts that find each edge, the others on resampled pairs."""
    pair = pair[:, :GRAPH_PAIRS]
    if METHODS[best.method].own_finder == "paired" and best.checks.edges:
        graphs = [best.checks.edges.graph]
    else:
        graphs = [_find_graph(best, best.model, pair)]
    rng = np.random.default_rng(0)
    for model in best.others:
        codes = standardise(model.represent(pair[0])[..., 0].numpy())
        similarity = np.abs(best.checks.z[0, :GRAPH_PAIRS].T @ codes)
        match = linear_sum_assignment(similarity, maximize=True)[1]
        rows = rng.integers(pair.shape[1], size=pair.shape[1])
        graphs.append(_find_graph(best, model, pair[:, rows])[np.ix_(match, match)])
    stability = np.mean(graphs, axis=0)
    graph = nx.DiGraph(graphs[0])
    while not nx.is_directed_acyclic_graph(graph):  # ENCO allows long cycles.
        graph.remove_edge(*min(nx.find_cycle(graph), key=lambda edge: stability[edge]))
    return nx.to_numpy_array(graph, dtype=bool), stability


def _find_graph(like: Checked, model: Method, pair: Tensor) -> Adjacency:
    if (finder := METHODS[like.method].own_finder) == "explicit":
        return graph_of_model(model, like.latents)
    z = encode_pairs(model, pair)
    target = model.infer_targets(pair[0], pair[1])
    if finder == "paired" and target is not None:
        return edge_evidence(as_array(z), target.numpy(), 0, like.checks.is_nonlinear).graph
    return graph_of_codes(finder, z[0], z[1], target, ENCO_ON_CODES, seed=0)


@torch.no_grad()
def diagnose(best: Checked, scm: LatentScm, held_out: Tensor) -> Diagnostics:
    z, z_after = encode_pairs(best.model, held_out)
    changes = (scm.abduct(z_after) - scm.abduct(z)).abs()
    largest, second = changes.topk(2, dim=1).values.T
    has_several = (second > CHANGED) & (second > SECOND_SHARE * largest)
    single_share = 1 - float(has_several.float().mean())
    error = reconstruction_error(best.model, held_out[0])
    diagnostics = Diagnostics(error, single_share=single_share, agreement=best.agreement.tolist())
    target = best.model.infer_targets(held_out[0], held_out[1])
    if target is None or not (edges := best.checks.edges):
        return diagnostics
    return replace(
        diagnostics,
        edges=edge_records(scm.parents.numpy(), edges.effects, edges.chances, edges.p_values),
        target_shares=(target.bincount(minlength=best.latents + 1) / len(z)).tolist(),
        variables=[
            {
                "noise": float(best.checks.noise[j]),
                "clear": int(best.checks.clear_moves[j]),
                "p_value": float(best.checks.p_values[j]),
                "discrete": j in edges.discrete,
            }
            for j in range(best.latents)
        ],
    )
