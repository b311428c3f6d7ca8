"""Solution functions that are known exactly."""

import torch

from wscrl.nn.solution import INITIAL_SCALE, SolutionFunctions


def exact_solution(weights):
    """The solution functions of z = ε + z @ weights, with e = ε times the initial scale."""
    n = len(weights)
    solution = SolutionFunctions(n, [4], "relu", linear_skip=True)
    solution.skip.data = torch.eye(n) - torch.linalg.inv(torch.eye(n) - weights)
    e = INITIAL_SCALE * torch.randn(5000, n, generator=torch.Generator().manual_seed(0))
    return solution, e
