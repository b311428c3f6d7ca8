"""Sortability and graph finders on arrays and DataFrames."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, get_args

import networkx as nx
import numpy as np
from pydantic import ValidationError

from wscrl.arrays import Adjacency, Floats
from wscrl.config.sortability import (
    MAX_VARIABLES,
    AnmSpec,
    Criterion,
    PairRule,
    RandomGraph,
    SortingMethod,
)
from wscrl.errors import InputError, describe
from wscrl.sorting import simulation
from wscrl.sorting.bootstrap import QUANTILES, resampled
from wscrl.sorting.criteria import Scores, pair_counts, scores_of, sortability_of
from wscrl.sorting.finders import ClassFinder, class_graph
from wscrl.sorting.independence import dependence_of_rows
from wscrl.sorting.inputs import (
    as_adjacency,
    as_moments,
    measurements_of,
    warn_of_dependence,
    without_remarks,
)
from wscrl.sorting.moments import Moments

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

AnyCriterion = Criterion | Callable[[Floats], Any]
OWN_TOLERANCE = 1e-9


def sortability(
    data: Any,
    graph: Any,
    criterion: AnyCriterion = "var",
    *,
    pairs: PairRule = "lengths",
    tolerance: float | None = None,
    allow_extremes: bool = False,
) -> float:
    """The share of cause-effect pairs in which the effect's criterion is higher; a tie is a half.

    Args:
        data: A DataFrame or an array, with a row per sample and a column per variable.
        graph: The true DAG: a networkx.DiGraph, a list of (source, target) tuples, a DataFrame
            with those two columns, or a matrix whose entry [i, j] is non-zero for i → j. Names
            are matched to the data's columns; an array's are 0, 1, 2, …. A bare matrix follows the
            columns' order.
        criterion: "var", "r2", "cev" (cause-explained variance), or a function from the data,
            as an array, to one number per column.
        pairs: Count a pair once per distinct path length ("lengths"), once ("connected"), or
            only if it is an edge ("adjacent").
        tolerance: The relative difference up to which two variables tie.
        allow_extremes: Take values that lie far from all others, such as -999, for real ones.
    """
    data, graph = without_remarks(data, graph)
    moments = measurements_of(data, allow_extremes)
    return _measure(moments, graph, criterion, pairs, tolerance)(moments)


def sortability_interval(
    data: Any,
    graph: Any,
    criterion: AnyCriterion = "var",
    *,
    pairs: PairRule = "lengths",
    tolerance: float | None = None,
    bootstrap: int = 200,
    seed: int = 0,
    allow_extremes: bool = False,
) -> tuple[float, float]:
    """The central 95% of `sortability` over `bootstrap` resamples of the rows."""
    data, graph = without_remarks(data, graph)
    moments = measurements_of(data, allow_extremes)
    _refuse_dependent_rows(moments)
    measure = _measure(moments, graph, criterion, pairs, tolerance)
    measure(moments)  # The table's own faults have better messages than its resamples'.
    low, high = np.quantile([*resampled(moments, measure, bootstrap, seed)], QUANTILES)
    return float(low), float(high)


def plot_sortability(data: Any, graph: Any, *, pairs: PairRule = "lengths") -> "Figure":
    """Each variable's variance and R² against its depth in the graph, joined by the edges."""
    from wscrl.sorting.figures import draw_criteria

    data, graph = without_remarks(data, graph)
    moments = as_moments(data)
    _check_choice("pairs", pairs, get_args(PairRule))
    return draw_criteria(moments, as_adjacency(graph, moments.names), ("var", "r2"), pairs)


def discover(
    data: Any,
    method: ClassFinder | SortingMethod = "boss",
    *,
    bootstrap: int = 0,
    seed: int = 0,
    allow_extremes: bool = False,
) -> nx.DiGraph:
    """A graph over the columns. With `bootstrap` resamples, each edge has a `stability`.

    "boss" and "pc" give an edge in both directions, with `directed` false, if the data leave its
    direction open. "var-", "r2-" and "random-sortnregress" sort the columns and regress each on the
    earlier. Their edges have a `weight`, and after a bootstrap its central 95%, `low` to `high`.
    """
    _check_choice("method", method, (*get_args(ClassFinder), *get_args(SortingMethod)))
    moments = measurements_of(data, allow_extremes)
    _refuse_dependent_rows(moments)
    return graph_by(method, moments, bootstrap, seed)


def graph_by(method: Any, moments: Moments, resamples: int, seed: int) -> nx.DiGraph:
    if method in get_args(ClassFinder):
        return class_graph(moments, method, resamples, seed)
    from wscrl.sorting.stability import discovered_graph  # It loads scikit-learn.

    return discovered_graph(moments, method, resamples, seed)


def _refuse_dependent_rows(moments: Moments) -> None:
    if reason := dependence_of_rows(moments.values, moments.names):
        raise InputError(
            f"The rows are not independent: {reason}. Keep only rows that are far enough apart; "
            "or, if they are independent samples that were sorted, shuffle them."
        )


def simulate(
    graph: simulation.Family = "erdos-renyi", nodes: int = 20, *, seed: int = 0, **settings: Any
) -> "tuple[pd.DataFrame, nx.DiGraph]":
    """Samples of a random linear additive-noise model, and its DAG with each edge's `weight`.

    The weights are those drawn, before any standardisation. A chain's columns are in causal order.

    Args:
        graph: "chain", "erdos-renyi" or "scale-free".
        nodes: The number of variables, named x0, x1, ….
        seed: Draws the model and the samples.
        **settings: `samples`, `in_degree`, `hubs`, `weights`, `signed`, `noise_std`, `noise` and
            `scale`, as in the workflow's configuration.
    """
    import pandas as pd

    _check_choice("graph", graph, ("chain", *get_args(RandomGraph)))
    if not isinstance(nodes, Integral) or not 2 <= nodes <= MAX_VARIABLES:
        raise InputError(f"nodes must be a whole number from 2 to {MAX_VARIABLES}, not {nodes}.")
    try:
        spec = AnmSpec.model_validate(settings)
    except ValidationError as error:
        raise InputError("; ".join(describe(error))) from None
    model = simulation.simulate(graph, nodes, spec, np.random.default_rng(seed))
    names = [f"x{i}" for i in range(nodes)]
    dag = nx.from_numpy_array(model.weights, create_using=nx.DiGraph, nodelist=names)
    return pd.DataFrame(model.values, columns=names), dag


def expected_log_weight(weights: Any) -> float:
    """E log|w|. If it is positive, variances diverge and R² tends to 1 along a chain.

    Args:
        weights: The bounds (low, high) of a uniform distribution, or a continuous distribution
            of scipy.stats, such as `norm(1, 0.3)`.
    """
    if hasattr(weights, "ppf"):
        from scipy.integrate import quad

        def log_size(share: float) -> float:
            return float(np.log(abs(weights.ppf(share))))

        # Over the quantiles, which finds narrow densities, and cut at the logarithm's pole.
        zero = float(weights.cdf(0))
        return sum(
            quad(log_size, *part)[0] for part in ((0, zero), (zero, 1)) if part[1] - part[0] > 1e-12
        )
    if np.shape(weights) != (2,):
        raise InputError(
            f"weights must be (low, high) or a scipy.stats distribution, not {weights!r}."
        )
    return simulation.uniform_log_weight(*weights)


def _measure(
    moments: Moments, graph: Any, criterion: AnyCriterion, pairs: PairRule, tolerance: float | None
) -> Callable[[Moments], float]:
    _check_choice("pairs", pairs, get_args(PairRule))
    if not callable(criterion):
        _check_choice("criterion", criterion, get_args(Criterion))
    if tolerance is not None and not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {tolerance}.")
    adjacency = as_adjacency(graph, moments.names)
    counts = pair_counts(adjacency, pairs)
    if criterion == "r2":
        warn_of_dependence(moments)

    def measure(sample: Moments) -> float:
        scores = _scores(criterion, sample, adjacency)
        return sortability_of(
            scores if tolerance is None else replace(scores, tolerance=tolerance), counts
        )

    return measure


def _scores(criterion: AnyCriterion, moments: Moments, adjacency: Adjacency) -> Scores:
    if not callable(criterion):
        return scores_of(criterion, moments, adjacency)
    values = np.asarray(criterion(moments.values.copy()), dtype=float)
    if values.shape != (len(adjacency),):
        raise InputError(
            f"The criterion must return the shape {(len(adjacency),)}, not {values.shape}."
        )
    if not (finite := np.isfinite(values)).all():
        raise InputError(
            f"The criterion is not finite for the column {moments.names[finite.argmin()]!r}."
        )
    return Scores(values, values, OWN_TOLERANCE)


def _check_choice(name: str, value: Any, choices: tuple[Hashable, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
