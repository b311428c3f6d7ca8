"""The checks on what a series shows of a model's variables."""

from itertools import combinations

import numpy as np
from scipy.special import expit

from wscrl.arrays import Booleans, Floats, standardise
from wscrl.estimator.checks import Check, check_edges, exceeded
from wscrl.estimator.kinds.series.findings import CHANCE_ERRORS, Findings
from wscrl.estimator.kinds.series.graph import least_gains
from wscrl.methods.sequential.cuts import rivals_of
from wscrl.methods.sequential.steps import ridge_solution

# These were tuned on the logs of `sequences` and `trust`, with seeds from 100 up.
MAX_ALIKE = 0.9  # The correlation of two variables' chances of an intervention.
LEAST_RESPONSE = 0.6  # Of an edge's effect, which must follow an intervention on its cause.
RESPONSE_ERRORS = 3.0  # By which it must also fall short of the whole.
MAX_NOISE = 0.3  # The sensors' part of a variable's innovations, as a share of their variance.
MAX_LEFT_OUT = 0.25  # Of the variance that one variable explains on average,
NOISE_MARGIN = 5.0  # and so many times that of a usual direction of noise.
MAX_RIVAL = 0.1  # The chance that an edge has another lag.
FURTHER = 4  # Times the lags that were searched, up to which longer ones are looked for.


def failed_checks(findings: Findings) -> list[Check]:
    guessed = [Check("ill_conditioned", findings.alike)] if findings.alike else []
    return [
        *guessed,
        *_check_identified(findings),
        *_linked("dependent_innovations", findings.dependence, findings.dependence > 1),
        *_check_responses(findings),
        *_check_lags(findings),
        *_check_feedback(findings),
        *_check_longer_lags(findings),
        *check_edges(findings.edges.graph, findings.edges.chances, "rows"),
    ]


def _check_identified(findings: Findings) -> list[Check]:
    n = findings.mechanisms.n
    moves = np.array([np.isin(np.arange(n), each["targets"]) for each in findings.actions])
    if not moves.any():
        return [Check("no_interventions")]
    never = np.flatnonzero(~moves.any(axis=0)).tolist()
    chances = standardise(findings.mechanisms.gates.mean_of(findings.mechanisms.posterior))
    is_gated = findings.mechanisms.is_gated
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


def _check_responses(findings: Findings) -> list[Check]:
    """That each effect follows its cause's interventions. Under a hidden cause it does not."""
    mechanisms = findings.mechanisms
    posterior = np.zeros_like(findings.z)
    posterior[findings.rows] = mechanisms.posterior
    responses = np.ones((mechanisms.n,) * 2)
    is_doubted = np.zeros_like(findings.edges.graph)
    for i, j in np.argwhere(findings.edges.graph):
        lag = findings.edges.lags[i, j]
        part = mechanisms.each[j].part_of(mechanisms.terms_of(i))
        weights = posterior[findings.rows - lag, i] * (1 - mechanisms.posterior[:, j]) + 1e-12
        part = part - np.average(part, weights=weights)
        size = weights @ part**2 + 1e-30
        responses[i, j] += weights @ (part * mechanisms.innovations[:, j]) / size
        error = np.sqrt(mechanisms.each[j].variance / size)
        is_doubted[i, j] = responses[i, j] < min(LEAST_RESPONSE, 1 - RESPONSE_ERRORS * error)
    return _linked("no_response", responses, is_doubted)


def _check_lags(findings: Findings) -> list[Check]:
    chances = findings.edges.rival_chances.copy()
    is_open = np.zeros_like(findings.edges.graph)
    for rival in rivals_of(findings.mechanisms):
        edge = rival.cause, rival.effect
        if rival.log_odds is None:  # A log without any action has a wider warning.
            is_open[edge] = findings.edges.graph[edge] and findings.edges.lags[edge] == 1
        else:
            chances[edge] = max(chances[edge], expit(rival.log_odds))
    unsettled = _linked("unsettled_lags", chances, chances > MAX_RIVAL)
    return unsettled + _linked("maybe_instant", chances, is_open & bool(findings.log.actions))


def _check_feedback(findings: Findings) -> list[Check]:
    """A variable that holds a little of another seems to follow it at once."""
    graph = findings.edges.graph
    is_doubted = graph & graph.T & (findings.edges.lags == 0)
    return _linked("instant_feedback", findings.edges.chances, is_doubted)


def _check_longer_lags(findings: Findings) -> list[Check]:
    """That no variable beyond the lags that were searched predicts an innovation."""
    mechanisms, searched = findings.mechanisms, findings.log.lags
    has_past = findings.log.history[findings.rows] >= FURTHER * searched
    if (count := has_past.sum()) < len(findings.rows) / 2:
        return []
    innovations = standardise((mechanisms.innovations * (1 - mechanisms.posterior))[has_past])
    lags = np.arange(searched + 1, FURTHER * searched + 1)
    rows = findings.rows[has_past]
    gains = np.square([innovations.T @ findings.z[rows - lag] / count for lag in lags])
    bounds = np.maximum(least_gains(mechanisms) / 2, 2 * CHANCE_ERRORS**2 / count)
    late = np.flatnonzero(gains.max(axis=(0, 2)) > bounds).tolist()
    strongest = int(lags[gains.max(axis=(1, 2)).argmax()])
    return [Check("longer_lag", late, strongest, searched)] if late else []


def check_sensors(findings: Findings, weights: Floats, spare: Floats) -> list[Check]:
    """Of a linear encoder, and the weights of what it set aside as drift.

    Where sensors are noisy, a cause's own causes seem to act on its effects too.
    """
    x, before = (findings.log.x.numpy()[findings.rows - lag] for lag in (0, 1))
    is_fresh = x != before
    x = x - x.mean(axis=0, dtype=float)
    codes = x @ np.c_[weights, spare]
    left = x - codes @ ridge_solution(codes, x)
    for i in findings.log.stale:
        fresh: Booleans = is_fresh[:, i]
        left[:, i] = fresh * (x[:, i] - codes @ ridge_solution(codes[fresh], x[fresh, i]))
    free = max(1, (x.std(axis=0) > 0).sum() - codes.shape[1])
    noise = left.var(axis=0) @ weights**2 * x.shape[1] / free
    variances = np.array([each.variance for each in findings.mechanisms.each])
    failed = exceeded("noisy_sensors", noise / variances, MAX_NOISE)
    widths = np.linalg.eigvalsh(np.atleast_2d(np.cov(left.T)))[-free:]
    share = widths[-1] * codes.shape[1] / (x.var(axis=0).sum() - widths.sum())
    if share > MAX_LEFT_OUT and (free < 3 or widths[-1] > NOISE_MARGIN * np.median(widths)):
        failed.append(Check("left_out_of_series", (), share, MAX_LEFT_OUT))
    return failed


def _linked(code: str, values: Floats, is_failed: Booleans) -> list[Check]:
    links = [(i, j, float(values[i, j])) for i, j in np.argwhere(is_failed).tolist()]
    return [Check(code, links=links)] if links else []
