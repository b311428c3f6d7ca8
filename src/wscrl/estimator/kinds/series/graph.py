"""The graph over a series' variables with each edge's lag, and which action moves which.

It is read from their mechanisms, whatever method learned the variables.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, softmax
from scipy.stats import chi2

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.estimator.checks import DOUBT
from wscrl.estimator.diagnostics import edge_records
from wscrl.estimator.kinds.series.timing import Input
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.mechanisms import Mechanisms
from wscrl.methods.sequential.steps import ridge_solution

# These were tuned on the logs of `sequences` and `trust`, with seeds from 100 up.
EDGE_GAIN = 0.03  # Of the effect's residual variance.
# A variable that forgets less of itself in a row than this is sampled finely, and feels its causes
# as much less in each.
USUAL_FORGETTING = 0.2
MODEL_ERROR = 0.02  # Of the root of a gain, however many rows there are.
LEAST_RISE = 0.2  # In the chance of an intervention, from a column's quietest label to another.
LEAST_GATING = 0.05  # The share of that chance's variance which a set-point must explain.


@dataclass(frozen=True)
class LaggedEdges:
    """Matrices are (causes, effects). A cause that acts at several lags gets its strongest.

    Attributes:
        rival_chances: That another lag is the strongest.
    """

    graph: Adjacency
    lags: Integers
    rival_chances: Floats
    effects: Floats
    chances: Floats
    p_values: Floats

    @classmethod
    def of(cls, mechanisms: Mechanisms, leeway: float) -> Self:
        """An edge needs `leeway` times the usual gain."""
        n = mechanisms.n
        lags = np.zeros((n, n), int)
        gains, effects, terms, rivals = np.zeros((4, n, n))
        for j, mechanism in enumerate(mechanisms.each):
            for i in set(range(n)) - {j}:
                own = mechanisms.terms_of(i)
                gains[i, j] = mechanism.gain_of(own)
                effects[i, j] = mechanism.part_of(own).std()
                terms[i, j] = np.isin(mechanism.term_of, own).sum()
        rows = mechanisms.fitted @ (1 - mechanisms.posterior)
        margins = np.sqrt(gains) - np.sqrt(leeway * least_gains(mechanisms))
        chances = ndtr(margins / np.hypot(MODEL_ERROR, rows.clip(min=1) ** -0.5)) * (gains > 0)
        for i, j in np.argwhere(chances > DOUBT):
            lags[i, j], rivals[i, j] = _likeliest_lag(mechanisms, i, j)
        graph = chances > 0.5
        p_values = chi2.sf(rows * gains, terms.clip(min=1))
        return cls(graph, lags, rivals * graph, effects, chances, p_values)

    @property
    def records(self) -> list[dict[str, Any]]:
        records = edge_records(self.graph, self.effects, self.chances, self.p_values)
        return [each | {"lag": int(self.lags[each["source"], each["target"]])} for each in records]


def least_gains(mechanisms: Mechanisms) -> Floats:
    now, last = mechanisms.steps.window[:, 0], mechanisms.steps.window[:, 1]
    forgetting = np.square(now - last).mean(axis=0) / 2
    return EDGE_GAIN * (forgetting / USUAL_FORGETTING).clip(max=1)


def _likeliest_lag(mechanisms: Mechanisms, cause: int, effect: int) -> tuple[int, float]:
    """The one that explains the edge best by itself, and the chance that it is another."""
    mechanism, terms = mechanisms.each[effect], mechanisms.terms_of(cause)
    is_own = np.isin(mechanism.term_of, terms)
    weights = mechanisms.fitted * (1 - mechanisms.posterior[:, effect])
    lags = np.arange(0 if cause in mechanism.term_of else 1, len(terms))
    splines = mechanisms.splines(terms[lags]).reshape(len(weights), len(lags), -1)
    if is_own.sum() == len({*mechanism.term_of[is_own]}):  # A line, which hinges would only blur.
        splines = splines[..., :1]
    columns = np.c_[splines.reshape(len(weights), -1), mechanisms.z[:, effect]]
    others = np.c_[np.ones(len(weights)), mechanism.columns[:, ~is_own]]
    columns -= others @ ridge_solution(others, columns, weights)
    left = []
    for own in np.split(columns[:, :-1], len(lags), axis=1):
        residuals = columns[:, -1] - own @ ridge_solution(own, columns[:, -1], weights)
        left.append(weights @ residuals**2)
    chances = softmax(-weights.sum() / 2 * np.log(left))
    return int(lags[chances.argmax()]), float(1 - chances.max())


def action_records(
    inputs: list[Input], rows: Integers, mechanisms: Mechanisms
) -> list[dict[str, Any]]:
    """For `Diagnostics.actions`: each label and set-point, with its delay and its targets."""
    chances = mechanisms.gates.mean_of(mechanisms.posterior)
    terms = iter(mechanisms.action_terms)
    records: list[dict[str, Any]] = []
    for each in inputs:
        columns = each.columns(rows)
        if each.label is None:
            is_gating = Gates(columns).explained(chances) > LEAST_GATING
        else:
            siblings = (other for other in inputs if other.action is each.action)
            quietest = np.min([_mean_under(one.columns(rows), chances) for one in siblings], axis=0)
            is_gating = _mean_under(columns, chances) > quietest + LEAST_RISE
        own = np.array([] if each.is_reference else [next(terms) for _ in columns.T])
        is_shifted = [one.gain_of(own) for one in mechanisms.each] > least_gains(mechanisms)
        targets = np.flatnonzero(is_shifted | (is_gating & mechanisms.is_gated)).tolist()
        is_repeated = any(record["title"] == each.title for record in records)
        title = each.title + f" ({each.delay} rows before)" * is_repeated
        records.append({"title": title, "delay": each.delay, "targets": targets})
    return records


def _mean_under(indicator: Floats, values: Floats) -> Floats:
    """Or under any label, if this one is in none of the rows."""
    return np.average(values, axis=0, weights=indicator[:, 0] + 1e-9)
