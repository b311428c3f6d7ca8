"""A fitted model against true factors and their graph, each score beside a trivial floor."""

from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.estimator.fitted import Fitted
from wscrl.evaluation.metrics.files import MIN_ROWS, scores_of
from wscrl.evaluation.metrics.graph_files import distances
from wscrl.evaluation.metrics.matching import correlations_of, mcc


def evaluate(
    fitted: Fitted,
    x: NDArray[Any],
    factors: Floats,
    names: list[str],
    true: nx.DiGraph | None,
    where: object = "x",
) -> dict[str, Any]:
    """`true` is over `names`. A factor without a variable of its own is matched to None."""
    codes = fitted.encode(x, where)
    if len(codes) != len(factors) or len(codes) < MIN_ROWS:
        raise InputError(
            f"There are {len(codes)} observations and {len(factors)} rows of factors. They must be "
            f"the same samples, at least {MIN_ROWS}."
        )
    correlations = correlations_of(codes, factors)
    matching: dict[str, str | None] = dict.fromkeys(names)
    strengths = dict.fromkeys(names, 0.0)
    signs = dict.fromkeys(names, 0)
    for latent, factor in zip(*linear_sum_assignment(correlations, maximize=True), strict=True):
        matching[names[factor]] = fitted.variables[latent]
        strengths[names[factor]] = float(correlations[latent, factor])
        signs[names[factor]] = int(np.sign(np.cov(codes[:, latent], factors[:, factor])[0, 1]))
    features = fitted.features.encode(x).numpy()
    result: dict[str, Any] = {**scores_of(codes, factors), "raw_mcc": mcc(features, factors)}
    if true is not None:
        # A spare variable stays a node of its own, so that each of its edges is a wrong one.
        factor_of = {variable: name for name, variable in matching.items() if variable}
        nodes = [factor_of.get(each, (each, "spare")) for each in fitted.variables]
        guess = nx.relabel_nodes(fitted.graph, dict(zip(fitted.variables, nodes, strict=True)))
        every = [*dict.fromkeys([*names, *nodes])]
        whole = true.copy()
        for graph in (whole, guess):
            graph.add_nodes_from(every)
        result |= distances(whole, guess, every, ("the true graph", "the matched graph"))
        result["empty_shd"] = len((true if fitted.kind == "series" else true.to_undirected()).edges)
    return result | {"matching": matching, "correlations": strengths, "signs": signs}
