"""From independent components to the variables, which are what their interventions cut loose."""

import numpy as np
import torch

from wscrl.arrays import Floats
from wscrl.methods.linear import unit_variance
from wscrl.methods.sequential.gates import Gates
from wscrl.methods.sequential.innovations.components import innovations_and_shifts
from wscrl.methods.sequential.innovations.rotation import unmixing_of
from wscrl.methods.sequential.mechanisms import Mechanisms
from wscrl.methods.sequential.steps import Steps, ridge_solution
from wscrl.nn.additive import Selection, solve_chosen

NEWTON_ROUNDS = 8
LEAST_CUT = 0.004  # Of an intervened variable's variance, which another must explain to be cut out.


def solve(steps: Steps, weights: Floats, count: int, gates: Gates, rounds: int) -> Floats:
    """The first `count` of these components' weights, made those of variables."""
    covariance = np.cov(steps.now.T)
    variables, nuisances = np.split(weights, [count], axis=1)
    for _ in range(rounds):
        codes = steps @ variables
        mechanisms = Mechanisms(codes, gates)
        shifts = innovations_and_shifts(codes, gates)[1]
        innovations = mechanisms.innovations - mechanisms.innovations.mean(axis=0)
        variables = variables @ unmixing_of(innovations, shifts, gates, NEWTON_ROUNDS)
        every = np.c_[unit_variance(variables, covariance), nuisances]
        cuts = [_cut(steps.now @ every, j, mechanisms) for j in range(count)]
        variables = unit_variance(every @ np.transpose(cuts), covariance)
    return variables


def _cut(codes: Floats, j: int, mechanisms: Mechanisms) -> Floats:
    """The mixture of codes that is code j, less what others explain of it where it is intervened on.

    The innovation of an instant effect holds minus its cause, which shows once the cause is cut off.
    """
    n = mechanisms.n
    is_instant = np.array([np.isin(np.arange(n), each.term_of) for each in mechanisms.each]).T
    reaches = np.linalg.matrix_power(is_instant | np.eye(n, dtype=bool), n)
    others = np.r_[np.flatnonzero(~reaches[j]), n : codes.shape[1]].astype(int)
    mixture = np.eye(codes.shape[1])[j]
    weights = mechanisms.posterior[:, j]
    if len(others) and weights.sum() > 10 * codes.shape[1]:
        columns = codes[:, [*others, j]]
        inputs = mechanisms.replacing_inputs(j)
        columns = columns - inputs @ ridge_solution(inputs, columns, weights)
        moments = torch.from_numpy(columns.T * weights @ columns / weights.sum())
        chosen = Selection(round(weights.sum()), 1, LEAST_CUT)(moments)
        mixture[others] = -solve_chosen(moments, chosen)[:, 0].numpy()
    return mixture
