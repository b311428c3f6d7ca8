"""The three simulations of the slides. Each gives rows of results for one random model."""

import random
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.search.ScoreBased.GES import ges

from wscrl.arrays import Adjacency, Floats
from wscrl.config.sortability import (
    Baseline,
    ChainStudy,
    Criterion,
    DiscoveryStudy,
    SizeStudy,
    SortingMethod,
    Study,
)
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.graphs import member_of
from wscrl.sorting.criteria import pair_counts, scores_of, sortability_of
from wscrl.sorting.moments import Moments
from wscrl.sorting.simulation import simulate

ARROW, TAIL = 1, -1


def equivalence_class(name: Baseline, values: Floats, seed: int) -> Adjacency:
    """An undirected edge is set in both directions."""
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    state = random.getstate()
    random.seed(seed)  # BOSS draws from Python's global generator.
    try:
        if name == "pc":
            graph = pc(values, show_progress=False).G
        else:
            graph = boss(values, verbose=False) if name == "boss" else ges(values)["G"]
    finally:
        random.setstate(state)
    # graph[i, j] is the mark at i's end. Two arrowheads are a conflict, which settles nothing.
    marks = np.asarray(graph.graph)
    return (marks == TAIL) | ((marks == ARROW) & (marks.T == ARROW))


Rows = Iterator[dict[str, Any]]


def rows_of(study: Study, seed: int, graph: int) -> Rows:
    def stream(name: str, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([seed, graph, *numbers, *name.encode()])

    if isinstance(study, ChainStudy):
        yield from _chain(study, stream("chain"))
    elif isinstance(study, SizeStudy):
        for family in study.families:
            for nodes in sorted(study.nodes):
                model = simulate(family, nodes, study, stream(family, nodes))
                shares = sortabilities(Moments(model.values), model.adjacency)
                yield {"family": family, "nodes": nodes, **shares}
    elif isinstance(study, DiscoveryStudy):
        model = simulate(study.family, study.nodes, study, stream("discovery"))
        moments, true = Moments(model.values), model.adjacency
        shares = sortabilities(moments, true)
        for method in (*get_args(SortingMethod), *study.baselines):
            yield {"method": method, **shares, **_errors(method, moments, true, stream(method))}


def sortabilities(moments: Moments, adjacency: Adjacency) -> dict[str, float]:
    counts = pair_counts(adjacency)
    return {
        f"{criterion}_sortability": sortability_of(scores_of(criterion, moments, adjacency), counts)
        for criterion in get_args(Criterion)
    }


def _chain(study: ChainStudy, rng: np.random.Generator) -> Rows:
    model = simulate("chain", study.nodes, study, rng)
    moments = Moments(model.values)
    scores = {
        name: scores_of(name, moments, model.adjacency).values for name in get_args(Criterion)
    }
    for node in range(study.nodes):
        yield {"position": node + 1, **{name: values[node] for name, values in scores.items()}}


def _errors(
    method: Any, moments: Moments, true: Adjacency, rng: np.random.Generator
) -> dict[str, Any]:
    """`lenient_shd` counts an edge that the method left undirected as rightly directed."""
    # Imported late: they take seconds, and the other studies need neither.
    from wscrl.sorting.sortnregress import sortnregress

    if method in get_args(SortingMethod):
        guess = lenient = sortnregress(moments, method, int(rng.integers(2**32))) != 0
    else:
        partial = equivalence_class(method, moments.values, int(rng.integers(2**32)))
        guess, lenient = member_of(partial, rng), partial & ~(partial.T & true.T)
    return {"shd": shd(true, guess), "sid": sid(true, guess), "lenient_shd": shd(true, lenient)}
