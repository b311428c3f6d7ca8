"""PC and BOSS on a user's observed variables, with the same answer in any order of the columns."""

from collections.abc import Hashable
from typing import Literal

import networkx as nx
import numpy as np
from gies.utils import dag_to_cpdag

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.errors import InputError
from wscrl.graphs import with_cycles_undecided
from wscrl.sorting import boss
from wscrl.sorting.bootstrap import resampled
from wscrl.sorting.criteria import unexplained_by_all
from wscrl.sorting.inputs import warn_of_dependence
from wscrl.sorting.moments import Moments

ClassFinder = Literal["pc", "boss"]
MOST_VARIABLES = 100
# Fisher's test of a partial correlation needs so many rows beyond the columns.
SPARE_ROWS = 3


def standard_order(values: Floats) -> Integers:
    """The columns by rising R², which neither their order, their names nor their units change.

    Two columns alone have the same R², and there the kurtosis decides.
    """
    moments = Moments(values)
    standardised = (values - values.mean(axis=0)) / moments.stds
    precisions = -np.log(unexplained_by_all(moments)).round(9)
    return np.lexsort(((standardised**4).mean(axis=0), precisions))


def check_size(method: str, moments: Moments) -> None:
    if (count := len(moments.names)) > MOST_VARIABLES:
        raise InputError(
            f"The data have {count} columns, and {method} takes 2 to {MOST_VARIABLES}. Choose "
            "fewer. Only the sortnregress methods take more."
        )
    moments.factor(range(count))  # It names a column that is constant, or a function of others.
    if moments.rows <= count + SPARE_ROWS:
        raise InputError(f"There are {moments.rows} rows, which is too few for {method}.")


def class_of(dag: Adjacency) -> Adjacency:
    """Its equivalence class, with undirected edges set in both directions."""
    return dag_to_cpdag(dag.astype(int)) != 0


def find_class(method: ClassFinder, values: Floats, seed: int) -> Adjacency:
    """An edge whose direction the data leave open is set in both."""
    order = standard_order(values)
    ordered = Moments(values[:, order])
    if method == "boss":
        found = class_of(boss.find_dag(ordered.correlations, ordered.rows, seed))
    else:
        from wscrl.sorting.baselines import equivalence_class  # Its library takes seconds to load.

        found = with_cycles_undecided(equivalence_class("pc", ordered.values, seed))
    return found[np.ix_(order.argsort(), order.argsort())]


def class_graph(moments: Moments, method: ClassFinder, resamples: int, seed: int) -> nx.DiGraph:
    """An edge's `stability` is the share of the resamples in which it may lead that way."""
    check_size(method, moments)
    warn_of_dependence(moments)
    graph = marked_graph(find_class(method, moments.values, seed), moments.names)
    if resamples:
        draws = resampled(
            moments, lambda each: find_class(method, each.values, seed), resamples, seed
        )
        shares = np.mean([*draws], axis=0)
        for source, target, facts in graph.edges(data=True):
            facts["stability"] = float(shares[*map(moments.names.index, (source, target))])
    return graph


def marked_graph(found: Adjacency, names: list[Hashable]) -> nx.DiGraph:
    graph = nx.from_numpy_array(found, create_using=nx.DiGraph, edge_attr=None, nodelist=names)
    for source, target, facts in graph.edges(data=True):
        facts["directed"] = not graph.has_edge(target, source)
    return graph
