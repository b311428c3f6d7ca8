"""The three simulations of the slides. Each gives rows of results for one random model."""

from collections.abc import Iterator
from typing import Any, get_args

import numpy as np

from wscrl.arrays import Adjacency
from wscrl.config.sortability import (
    ChainStudy,
    Criterion,
    DiscoveryStudy,
    SizeStudy,
    SortingMethod,
    Study,
)
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.graphs import member_of
from wscrl.sorting.criteria import scores_of, sortabilities
from wscrl.sorting.moments import Moments
from wscrl.sorting.simulation import simulate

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
        moments = Moments(model.values)
        true = model.adjacency
        shares = sortabilities(moments, true)
        for method in (*get_args(SortingMethod), *study.baselines):
            yield {"method": method, **shares, **_errors(method, moments, true, stream(method))}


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
    from wscrl.sorting.baselines import equivalence_class
    from wscrl.sorting.sortnregress import sortnregress

    if method in get_args(SortingMethod):
        guess = lenient = sortnregress(moments, method, int(rng.integers(2**32))) != 0
    else:
        partial = equivalence_class(method, moments.values, int(rng.integers(2**32)))
        guess = member_of(partial, rng)
        lenient = partial & ~(partial.T & true.T)
    return {"shd": shd(true, guess), "sid": sid(true, guess), "lenient_shd": shd(true, lenient)}
