"""A graph found by sorting, and how its edges fare on resampled rows."""

import networkx as nx
import numpy as np

from wscrl.arrays import Floats
from wscrl.config.sortability import SortingMethod
from wscrl.progress import logger
from wscrl.sorting.bootstrap import QUANTILES, resampled
from wscrl.sorting.inputs import warn_of_dependence
from wscrl.sorting.moments import Moments
from wscrl.sorting.sortnregress import scores_for, sortnregress


def discovered_graph(
    moments: Moments, method: SortingMethod, resamples: int, seed: int
) -> nx.DiGraph:
    """Edges have a `weight`; after a bootstrap also `stability`, `low` and `high`."""

    def weights_of(sample: Moments) -> Floats:
        return sortnregress(sample, method, seed)

    weights = weights_of(moments)
    warn_of_dependence(moments)
    scores = scores_for(method, moments)
    all_tie = np.ptp(scores.keys) <= scores.tolerance * scores.keys.max()
    if all_tie and method != "random-sortnregress":
        logger.warning(f"All columns tie for {method}, so their order is a random one.")
    edges = np.nonzero(weights)
    columns = {"weight": weights[edges]}
    if resamples:
        draws = np.array([*resampled(moments, lambda s: weights_of(s)[edges], resamples, seed)])
        low, high = np.quantile(draws, QUANTILES, axis=0) if draws.size else np.empty((2, 0))
        columns |= {"stability": (draws != 0).mean(axis=0), "low": low, "high": high}
    graph = nx.DiGraph()
    graph.add_nodes_from(moments.names)
    for k, (source, target) in enumerate(zip(*edges, strict=True)):
        attributes = {name: float(column[k]) for name, column in columns.items()}
        graph.add_edge(moments.names[source], moments.names[target], **attributes)
    return graph
