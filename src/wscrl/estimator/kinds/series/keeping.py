"""What a model keeps of a series' mechanisms, so that it can play a change forward."""

import networkx as nx
import numpy as np

from wscrl.arrays import Floats
from wscrl.estimator.dynamics import Cue, Dynamics, Term
from wscrl.estimator.kinds.series.findings import Findings
from wscrl.estimator.kinds.series.timing import Input
from wscrl.io.actions import Action, ActionForm
from wscrl.methods.sequential.mechanisms import KNOTS, Mechanisms
from wscrl.methods.sequential.steps import ridge_solution

MOST_SITUATIONS = 1000
# A redrawn value can look usual, so an action that always cuts gets a chance of only about 0.93.
CERTAIN = 0.85


def dynamics_of(findings: Findings, codes: Floats, step: float | None) -> Dynamics:
    """`codes` are those that the findings' variables were standardised from."""
    mechanisms = findings.mechanisms
    actions = findings.log.actions if mechanisms.is_gated.any() else []
    cues = [_cue(each, actions) for each in findings.timing.inputs if actions]
    situations = chances = np.zeros((0, 0))
    if cues:
        seen = np.hstack([cue.columns(actions, findings.rows) for cue in cues])
        rows = np.sort(np.unique(seen, axis=0, return_index=True)[1])
        rows = rows[:: -(-len(rows) // MOST_SITUATIONS)]
        situations = seen[rows]
        chances = mechanisms.gates.mean_of(mechanisms.posterior)[rows] * mechanisms.is_gated
        chances = np.where(chances > CERTAIN, 1, chances * (chances > 1 - CERTAIN))
    return Dynamics(
        _terms(mechanisms),
        codes.mean(axis=0).tolist(),
        codes.std(axis=0).clip(min=1e-12).tolist(),
        [float(np.sqrt(each.variance)) for each in mechanisms.each],
        [ActionForm(each.name, each.labels) for each in actions],
        cues,
        situations.round(3).tolist(),
        chances.round(3).tolist(),
        [_kept_share(mechanisms, j) for j in range(mechanisms.n)],
        step,
    )


def _cue(source: Input, actions: list[Action]) -> Cue:
    place = next(i for i, each in enumerate(actions) if each is source.action)
    if source.label is not None:
        return Cue(place, source.delay, source.label)
    values = source.action.values
    return Cue(place, source.delay, None, float(np.nanmean(values)), float(np.nanstd(values) or 1))


def _terms(mechanisms: Mechanisms) -> list[Term]:
    terms = []
    for effect, mechanism in enumerate(mechanisms.each):
        for term in sorted({*mechanism.term_of.tolist()} - {*mechanisms.action_terms.tolist()}):
            is_own = mechanism.term_of == term
            slopes = np.zeros(1 + KNOTS)
            slopes[mechanism.piece_of[is_own]] = mechanism.slopes[is_own]
            lag, cause = divmod(term, mechanisms.n)
            terms.append(Term(cause, effect, lag, mechanisms.knots[term].tolist(), slopes.tolist()))
    instant = nx.DiGraph((term.cause, term.effect) for term in terms if not term.lag)
    order = {variable: place for place, variable in enumerate(nx.topological_sort(instant))}
    return sorted(terms, key=lambda term: order.get(term.effect, 0))


def _kept_share(mechanisms: Mechanisms, variable: int) -> float:
    inputs, weights = mechanisms.replacing_inputs(variable), mechanisms.posterior[:, variable]
    return float(ridge_solution(inputs, mechanisms.z[:, variable], weights)[1].clip(0, 1))
