"""What a series shows of a model's variables, whatever method learned them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from wscrl.arrays import Booleans, Floats, Integers, standardise
from wscrl.estimator.checks import Check, check_edges, exceeded
from wscrl.estimator.kinds.series.graph import LaggedEdges, action_records, least_gains
from wscrl.estimator.kinds.series.preparing import Prepared, windows_of
from wscrl.estimator.kinds.series.timing import Timing
from wscrl.methods.sequential.cuts import rivals_of
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.mechanisms import Mechanisms
from wscrl.methods.sequential.steps import Steps, ridge_solution

MOST_ROWS = 40_000
TRACE_ROWS = 200  # That the page plots.
# These were tuned on the logs of `sequences` and `trust`, with seeds from 100 up.
MAX_DEPENDENCE = 0.12  # The correlation of two variables' innovations, or of their sizes.
CHANCE_ERRORS = 4.5  # Standard errors that are no chance.
MAX_ALIKE = 0.9  # The correlation of two variables' chances of an intervention.
LEAST_RESPONSE = 0.6  # Of an edge's effect, which must follow an intervention on its cause.
RESPONSE_ERRORS = 3.0  # By which it must also fall short of the whole.
MAX_NOISE = 0.3  # The sensors' part of a variable's innovations, as a share of their variance.
MAX_LEFT_OUT = 0.25  # Of the variance that one variable explains on average,
NOISE_MARGIN = 5.0  # and so many times that of a usual direction of noise.
NETWORK_LEEWAY = 3.0  # Times the usual gain of an edge, since a network leaves variables mixed.
MAX_RIVAL = 0.1  # The chance that an edge has another lag.
FURTHER = 4  # Times the lags that were searched, up to which longer ones are looked for.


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

    def failed(self) -> list[Check]:
        guessed = [Check("ill_conditioned", self.alike)] if self.alike else []
        return [
            *guessed,
            *self._check_identified(),
            *_linked("dependent_innovations", self.dependence, self.dependence > 1),
            *self._check_responses(),
            *self._check_lags(),
            *self._check_feedback(),
            *self._check_longer_lags(),
            *check_edges(self.edges.graph, self.edges.chances, "rows"),
        ]

    def _check_identified(self) -> list[Check]:
        n = self.mechanisms.n
        moves = np.array([np.isin(np.arange(n), each["targets"]) for each in self.actions])
        if not moves.any():
            return [Check("no_interventions")]
        never = np.flatnonzero(~moves.any(axis=0)).tolist()
        chances = standardise(self.mechanisms.gates.mean_of(self.mechanisms.posterior))
        is_gated = self.mechanisms.is_gated
        # A position moves all variables, each from another place.
        is_apart = np.outer(is_gated, is_gated) & (chances.T @ chances < MAX_ALIKE * len(chances))
        together = {
            variable
            for i, j in combinations(sorted({*range(n)} - {*never}), 2)
            if (moves[:, i] == moves[:, j]).all() and not is_apart[i, j]
            for variable in (i, j)
        }
        named = {"never_acted_on": never, "targeted_together": sorted(together)}
        return [Check(code, variables) for code, variables in named.items() if variables]

    def _check_responses(self) -> list[Check]:
        """That each effect follows its cause's interventions. Under a hidden cause it does not."""
        mechanisms = self.mechanisms
        posterior = np.zeros_like(self.z)
        posterior[self.rows] = mechanisms.posterior
        responses = np.ones((mechanisms.n,) * 2)
        is_doubted = np.zeros_like(self.edges.graph)
        for i, j in np.argwhere(self.edges.graph):
            lag = self.edges.lags[i, j]
            part = mechanisms.each[j].part_of(mechanisms.terms_of(i))
            weights = posterior[self.rows - lag, i] * (1 - mechanisms.posterior[:, j]) + 1e-12
            part = part - np.average(part, weights=weights)
            size = weights @ part**2 + 1e-30
            responses[i, j] += weights @ (part * mechanisms.innovations[:, j]) / size
            error = np.sqrt(mechanisms.each[j].variance / size)
            is_doubted[i, j] = responses[i, j] < min(LEAST_RESPONSE, 1 - RESPONSE_ERRORS * error)
        return _linked("no_response", responses, is_doubted)

    def _check_lags(self) -> list[Check]:
        chances = self.edges.rival_chances.copy()
        is_open = np.zeros_like(self.edges.graph)
        for rival in rivals_of(self.mechanisms):
            edge = rival.cause, rival.effect
            if rival.log_odds is None:  # A log without any action has a wider warning.
                is_open[edge] = self.edges.graph[edge] and self.edges.lags[edge] == 1
            else:
                chances[edge] = max(chances[edge], expit(rival.log_odds))
        unsettled = _linked("unsettled_lags", chances, chances > MAX_RIVAL)
        return unsettled + _linked("maybe_instant", chances, is_open & bool(self.log.actions))

    def _check_feedback(self) -> list[Check]:
        """A variable that holds a little of another seems to follow it at once."""
        graph = self.edges.graph
        is_doubted = graph & graph.T & (self.edges.lags == 0)
        return _linked("instant_feedback", self.edges.chances, is_doubted)

    def _check_longer_lags(self) -> list[Check]:
        """That no variable beyond the lags that were searched predicts an innovation."""
        mechanisms, searched = self.mechanisms, self.log.lags
        has_past = self.log.history[self.rows] >= FURTHER * searched
        if (count := has_past.sum()) < len(self.rows) / 2:
            return []
        innovations = standardise((mechanisms.innovations * (1 - mechanisms.posterior))[has_past])
        lags = np.arange(searched + 1, FURTHER * searched + 1)
        rows = self.rows[has_past]
        gains = np.square([innovations.T @ self.z[rows - lag] / count for lag in lags])
        bounds = np.maximum(least_gains(mechanisms) / 2, 2 * CHANCE_ERRORS**2 / count)
        late = np.flatnonzero(gains.max(axis=(0, 2)) > bounds).tolist()
        strongest = int(lags[gains.max(axis=(1, 2)).argmax()])
        return [Check("longer_lag", late, strongest, searched)] if late else []

    def check_sensors(self, weights: Floats, spare: Floats) -> list[Check]:
        """Of a linear encoder, and the weights of what it set aside as drift.

        Where sensors are noisy, a cause's own causes seem to act on its effects too.
        """
        x, before = (self.log.x.numpy()[self.rows - lag] for lag in (0, 1))
        is_fresh = x != before
        x = x - x.mean(axis=0, dtype=float)
        codes = x @ np.c_[weights, spare]
        left = x - codes @ ridge_solution(codes, x)
        for i in self.log.stale:
            fresh: Booleans = is_fresh[:, i]
            left[:, i] = fresh * (x[:, i] - codes @ ridge_solution(codes[fresh], x[fresh, i]))
        free = max(1, (x.std(axis=0) > 0).sum() - codes.shape[1])
        noise = left.var(axis=0) @ weights**2 * x.shape[1] / free
        variances = np.array([each.variance for each in self.mechanisms.each])
        failed = exceeded("noisy_sensors", noise / variances, MAX_NOISE)
        widths = np.linalg.eigvalsh(np.atleast_2d(np.cov(left.T)))[-free:]
        share = widths[-1] * codes.shape[1] / (x.var(axis=0).sum() - widths.sum())
        if share > MAX_LEFT_OUT and (free < 3 or widths[-1] > NOISE_MARGIN * np.median(widths)):
            failed.append(Check("left_out_of_series", (), share, MAX_LEFT_OUT))
        return failed


def _linked(code: str, values: Floats, is_failed: Booleans) -> list[Check]:
    links = [(i, j, float(values[i, j])) for i, j in np.argwhere(is_failed).tolist()]
    return [Check(code, links=links)] if links else []
