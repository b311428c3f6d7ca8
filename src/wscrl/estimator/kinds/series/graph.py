"""The graph over a series' variables with each edge's lag, and which action moves which.

It is read from their mechanisms, whatever method learned the variables.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr
from scipy.stats import chi2

from wscrl.arrays import Adjacency, Booleans, Floats, Integers
from wscrl.estimator.diagnostics import edge_records
from wscrl.estimator.kinds.series.timing import Timing
from wscrl.io.actions import Action
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.mechanisms import Mechanisms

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
    """Matrices are (causes, effects). A cause that acts at several lags gets its strongest."""

    graph: Adjacency
    lags: Integers
    effects: Floats
    chances: Floats
    p_values: Floats

    @classmethod
    def of(cls, mechanisms: Mechanisms, leeway: float) -> Self:
        """An edge needs `leeway` times the usual gain."""
        n = mechanisms.n
        lags = np.zeros((n, n), int)
        gains, effects, terms = np.zeros((3, n, n))
        for j, mechanism in enumerate(mechanisms.each):
            for i in set(range(n)) - {j}:
                own = mechanisms.terms_of(i)
                lags[i, j] = np.argmax([mechanism.gain_of(term) for term in own])
                gains[i, j] = mechanism.gain_of(own)
                effects[i, j] = mechanism.part_of(own).std()
                terms[i, j] = np.isin(mechanism.term_of, own).sum()
        rows = mechanisms.fitted @ (1 - mechanisms.posterior)
        margins = np.sqrt(gains) - np.sqrt(leeway * least_gains(mechanisms))
        chances = ndtr(margins / np.hypot(MODEL_ERROR, rows.clip(min=1) ** -0.5)) * (gains > 0)
        return cls(chances > 0.5, lags, effects, chances, chi2.sf(rows * gains, terms.clip(min=1)))

    @property
    def records(self) -> list[dict[str, Any]]:
        records = edge_records(self.graph, self.effects, self.chances, self.p_values)
        return [each | {"lag": int(self.lags[each["source"], each["target"]])} for each in records]


def least_gains(mechanisms: Mechanisms) -> Floats:
    now, last = mechanisms.steps.window[:, 0], mechanisms.steps.window[:, 1]
    forgetting = np.square(now - last).mean(axis=0) / 2
    return EDGE_GAIN * (forgetting / USUAL_FORGETTING).clip(max=1)


def action_records(
    actions: list[Action], timing: Timing, rows: Integers, mechanisms: Mechanisms
) -> list[dict[str, Any]]:
    """For `Diagnostics.actions`: each label and set-point, with its delay and its targets."""
    is_gated = mechanisms.is_gated
    terms = iter(mechanisms.action_terms)
    records = []
    columns = timing.columns(actions, rows)
    for action, delay, reference, own in zip(
        actions, timing.delays, timing.references, columns, strict=True
    ):
        if action.labels:
            label = action.values[rows - delay]
            present = np.unique(label).astype(int)
            chances = np.array(
                [mechanisms.posterior[label == each].mean(axis=0) for each in present]
            )
            rises = dict(zip(present, chances - chances.min(axis=0), strict=True))
            targets = {
                action.title(each): is_gated & (rises.get(each, 0) > LEAST_RISE)
                | _is_shifted(mechanisms, [] if each == reference else [next(terms)])
                for each in range(len(action.labels))
            }
        else:
            chances = mechanisms.gates.mean_of(mechanisms.posterior)
            is_gating = is_gated & (Gates(own).explained(chances) > LEAST_GATING)
            targets = {
                action.name: is_gating | _is_shifted(mechanisms, [next(terms) for _ in own.T])
            }
        records += [
            {"title": title, "delay": delay, "targets": np.flatnonzero(moved).tolist()}
            for title, moved in targets.items()
        ]
    return records


def _is_shifted(mechanisms: Mechanisms, terms: list[int]) -> Booleans:
    gains = [each.gain_of(np.array(terms)) for each in mechanisms.each]
    return gains > least_gains(mechanisms)
