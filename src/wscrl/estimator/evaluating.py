"""A fitted model against true factors and their graph, each score beside a trivial floor."""

from typing import Any

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment

from wscrl.arrays import Floats
from wscrl.errors import InputError
from wscrl.estimator.fitted import Fitted
from wscrl.evaluation.metrics.dci import standardise
from wscrl.evaluation.metrics.files import MIN_ROWS, distances, scores_of
from wscrl.evaluation.metrics.matching import graph_over_factors, mcc


def evaluated(
    fitted: Fitted,
    codes: Floats,
    features: Floats,
    factors: Floats,
    names: list[str],
    true: nx.DiGraph | None,
) -> dict[str, Any]:
    """`true` is over `names`. A factor without a variable of its own is matched to None."""
    if len(codes) != len(factors) or len(codes) < MIN_ROWS:
        raise InputError(
            f"There are {len(codes)} observations and {len(factors)} rows of factors. They must be "
            f"the same samples, at least {MIN_ROWS}."
        )
    correlations = np.abs(standardise(codes).T @ standardise(factors)) / len(codes)
    matching: dict[str, str | None] = dict.fromkeys(names)
    strengths = dict.fromkeys(names, 0.0)
    for latent, factor in zip(*linear_sum_assignment(correlations, maximize=True), strict=True):
        matching[names[factor]] = fitted.variables[latent]
        strengths[names[factor]] = float(correlations[latent, factor])
    result: dict[str, Any] = {**scores_of(codes, factors), "raw_mcc": mcc(features, factors)}
    if true is not None:
        learned = graph_over_factors(fitted.scm.parents.numpy(), correlations)
        guess = nx.relabel_nodes(nx.DiGraph(learned), dict(enumerate(names)))
        result |= distances(true, guess, names, ("the true graph", "the matched graph"))
        result["empty_shd"] = len(true.to_undirected().edges)
    return result | {"matching": matching, "correlations": strengths}
