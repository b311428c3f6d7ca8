"""What a series shows of a model's variables, whatever method learned them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import rankdata

from wscrl.arrays import Floats, Integers
from wscrl.estimator.kinds.series.graph import LaggedEdges, action_records
from wscrl.estimator.kinds.series.preparing import Prepared, windows_of
from wscrl.estimator.kinds.series.timing import Timing
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.mechanisms import Mechanisms
from wscrl.methods.sequential.steps import Steps

MOST_ROWS = 40_000
TRACE_ROWS = 200  # That the page plots.
# These were tuned on the logs of `sequences` and `trust`, with seeds from 100 up.
MAX_DEPENDENCE = 0.12  # The correlation of two variables' innovations, or of their sizes.
CHANCE_ERRORS = 4.5  # Standard errors that are no chance.
NETWORK_LEEWAY = 3.0  # Times the usual gain of an edge, since a network leaves variables mixed.


@dataclass(frozen=True)
class Findings:
    """Of standardised variables `z`, with a row for each of the log's.

    Attributes:
        alike: The variables that are only best guesses.
        is_approximate: Whether they come from a network.
        given_lags: Of the method's own edges, and -1 where it has none, if it gives a graph.
    """

    z: Floats
    log: Prepared
    timing: Timing
    alike: list[int]
    is_approximate: bool
    given_lags: Integers | None = None

    @cached_property
    def rows(self) -> Integers:
        return self.log.rows_with(self.log.lags, MOST_ROWS)

    @cached_property
    def mechanisms(self) -> Mechanisms:
        action = self.timing.matrix(self.rows)
        steps = Steps(windows_of(self.z, self.rows, self.log.lags), action)
        return Mechanisms(steps, Gates(action), ~self.log.is_held(self.rows), self.alike)

    @cached_property
    def edges(self) -> LaggedEdges:
        edges = LaggedEdges.of(self.mechanisms, NETWORK_LEEWAY if self.is_approximate else 1)
        if (given := self.given_lags) is None:
            return edges
        return replace(edges, graph=given >= 0, lags=np.where(given >= 0, given, edges.lags))

    @cached_property
    def actions(self) -> list[dict[str, Any]]:
        return action_records(self.timing.inputs, self.rows, self.mechanisms)

    @cached_property
    def dependence(self) -> Floats:
        """For each two variables in the held-out blocks, as a multiple of its bound."""
        held = self.mechanisms.standardised[self.log.is_held(self.rows)]
        signed, sizes = (np.corrcoef(rankdata(each, axis=0).T) for each in (held, np.abs(held)))
        bound = max(MAX_DEPENDENCE, CHANCE_ERRORS / np.sqrt(len(held)))
        dependence = np.triu(np.nan_to_num(np.maximum(np.abs(signed), sizes)), 1) / bound
        dependence[np.ix_(self.alike, self.alike)] = 0  # They have a warning of their own.
        return dependence

    @property
    def trace(self) -> dict[str, Any]:
        """For `Diagnostics.trace`: the first rows that have a whole past."""
        rows = self.rows[:TRACE_ROWS]
        is_marked = (self.mechanisms.posterior[:TRACE_ROWS] > 0.5) & self.mechanisms.is_gated
        return {
            "rows": (self.log.places[rows] + 1).tolist(),
            "z": self.z[rows].round(3).tolist(),
            "marks": [np.flatnonzero(column).tolist() for column in is_marked.T],
            "actions": [
                {
                    "name": each.name,
                    "labels": each.labels,
                    "values": [
                        None if np.isnan(value) else value for value in each.values[rows].tolist()
                    ],
                }
                for each in self.log.actions
            ],
        }
