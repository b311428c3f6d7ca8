"""From independent components to the variables, which are what their interventions cut loose."""

import numpy as np
import torch

from wscrl.arrays import Floats
from wscrl.methods.linear import unit_variance
from wscrl.methods.sequential.cuts import rivals_of
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.innovations.components import innovations_and_shifts
from wscrl.methods.sequential.innovations.rotation import unmixing_of
from wscrl.methods.sequential.mechanisms import Mechanisms
from wscrl.methods.sequential.steps import Steps, ridge_solution
from wscrl.nn.additive import Selection, solve_chosen

NEWTON_ROUNDS = 8
WEAK_GAIN = 0.15  # A term with less may be the trace of a mixture,
MOST_LEFT = 0.3  # if that leaves at most this share of what all such terms explain.
LEAST_CUT = 0.004  # Of an intervened variable's variance, which another must explain to be cut out.


def solve(steps: Steps, weights: Floats, count: int, gates: Gates, rounds: int) -> Floats:
    """The first `count` of these components' weights, made those of variables."""
    covariance = np.cov(steps.now.T)
    variables, nuisances = np.split(weights, [count], axis=1)
    for _ in range(rounds):
        codes = steps @ variables
        mechanisms = Mechanisms(codes, gates)
        shifts = _shifts(mechanisms)
        innovations = mechanisms.innovations - mechanisms.innovations.mean(axis=0)
        variables = variables @ unmixing_of(innovations, shifts, gates, NEWTON_ROUNDS)
        every = np.c_[unit_variance(variables, covariance), nuisances]
        mixing = np.eye(every.shape[1], count)
        for rival in rivals_of(mechanisms):
            mixing[rival.cause, rival.effect] = rival.share * ((rival.log_odds or 0) > 0)
        cuts = [_cut(steps.now @ every, mixing[:, j], j, mechanisms) for j in range(count)]
        variables = unit_variance(every @ np.transpose(cuts), covariance)
    if mechanisms.is_gated.all() or not shifts.size:
        return variables
    mechanisms = Mechanisms(steps @ variables, gates)
    purer = [_without_traces(j, mechanisms) for j in range(count)]
    return unit_variance(variables @ np.transpose(purer), covariance)


def _without_traces(j: int, mechanisms: Mechanisms) -> Floats:
    """A shifted variable's mixture of the codes, if that explains it as well as its weak causes do.

    A trace of another variable brings faint edges from all of that one's causes and actions.
    """
    mixture = np.eye(mechanisms.n)[j]
    mechanism, z = mechanisms.each[j], mechanisms.z
    is_strong = np.array([mechanism.gain_of(term) > WEAK_GAIN for term in mechanism.term_of], bool)
    if mechanisms.is_gated[j] or is_strong.all():
        return mixture
    others = np.flatnonzero(mixture == 0)
    inputs = np.c_[np.ones(len(z)), mechanism.columns[:, is_strong]]
    columns = z[:, [*others, j]]
    columns = columns - inputs @ ridge_solution(inputs, columns)
    moments = torch.from_numpy(columns.T @ columns / len(z))
    slopes = solve_chosen(moments, Selection(len(z), 1, LEAST_CUT)(moments))[:, 0].numpy()
    left = columns[:, -1] - columns[:, :-1] @ slopes
    weak = columns[:, -1].var() - mechanisms.innovations[:, j].var()
    if left.var() - mechanisms.innovations[:, j].var() < MOST_LEFT * weak:
        mixture[others] = -slopes
    return mixture


def _shifts(mechanisms: Mechanisms) -> Floats:
    """The actions' own, once the curves of the past are taken out."""
    window = mechanisms.steps.window.copy()
    of_actions = [each.part_of(mechanisms.action_terms) for each in mechanisms.each]
    window[:, 0] = mechanisms.innovations + np.transpose(of_actions)
    return innovations_and_shifts(Steps(window, mechanisms.steps.action), mechanisms.gates)[1]


def _cut(codes: Floats, mixture: Floats, j: int, mechanisms: Mechanisms) -> Floats:
    """Variable j's mixture of the codes, less what others explain of it in its interventions."""
    n = mechanisms.n
    is_instant = np.array([np.isin(np.arange(n), each.term_of) for each in mechanisms.each]).T
    reaches = np.linalg.matrix_power(is_instant | np.eye(n, dtype=bool), n)
    others = np.r_[np.flatnonzero(~reaches[j]), n : codes.shape[1]].astype(int)
    mixture = mixture.copy()
    weights = mechanisms.posterior[:, j]
    if mechanisms.is_gated[j] and len(others) and weights.sum() > 10 * codes.shape[1]:
        columns = np.c_[codes[:, others], codes @ mixture]
        inputs = mechanisms.replacing_inputs(j)
        columns = columns - inputs @ ridge_solution(inputs, columns, weights)
        moments = torch.from_numpy(columns.T * weights @ columns / weights.sum())
        chosen = Selection(round(weights.sum()), 1, LEAST_CUT)(moments)
        mixture[others] -= solve_chosen(moments, chosen)[:, 0].numpy()
    return mixture
