"""From the name of a method's graph finder to its graph."""

from typing import cast

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Adjacency, Integers
from wscrl.config.evaluation import EncoSpec
from wscrl.errors import InterfaceError, check_shape
from wscrl.evaluation.finders import enco, paired
from wscrl.methods.base import Method


def graph_of_codes(
    finder: str | None,
    z: Tensor,
    z_after: Tensor,
    target: Tensor | None,
    spec: EncoSpec | None,
    seed: int,
) -> Adjacency:
    """Over the columns of z (pairs, n). `spec` is for ENCO alone."""
    if finder in (None, "empty"):
        return np.zeros((z.shape[1],) * 2, dtype=bool)
    if finder == "paired" and target is not None:
        return paired.find_graph(z, z_after, target)
    if finder == "enco" and target is not None and spec:
        with torch.enable_grad():
            return enco.find_graph(z, z_after, target, spec, seed)
    raise ValueError(f"The finder {finder} needs more than these codes.")


def graph_of_model(model: Method, variables: int) -> Adjacency:
    """The finder "explicit": the DAG that the model itself has learned."""
    graph = _checked_graph(model, (variables, variables))
    if not nx.is_directed_acyclic_graph(nx.DiGraph(graph)):
        raise InterfaceError(f"{type(model).__name__}.learned_graph returns a graph with a cycle.")
    return graph


def lags_of_model(model: Method, variables: int) -> Integers:
    """Of a series: each edge's shortest lag, and -1 where there is no edge."""
    depth = max(1, *getattr(model.learned_graph(), "shape", (1,))[:1])
    graphs = _checked_graph(model, (depth, variables, variables)) & ~np.eye(variables, dtype=bool)
    if not nx.is_directed_acyclic_graph(nx.DiGraph(graphs[0])):
        raise InterfaceError(f"{type(model).__name__}.learned_graph has a cycle of instant edges.")
    return np.where(graphs.any(axis=0), graphs.argmax(axis=0), -1)


@torch.no_grad()
def _checked_graph(model: Method, shape: tuple[int, ...]) -> Adjacency:
    name = f"{type(model).__name__}.learned_graph"
    graph = cast(Tensor, model.learned_graph())
    check_shape(name, graph, shape, Tensor)
    if not ((graph == 0) | (graph == 1)).all():
        raise InterfaceError(f"{name} must hold only true and false. Threshold its weights.")
    return graph.bool().cpu().numpy()
