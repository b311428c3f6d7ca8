"""Fit the map from coordinates to causal variables.

A perfect intervention makes its target independent of all that it does not affect. So in the pairs
that target i, whatever the other variables explain of coordinate i is no part of variable i.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from wscrl.methods.paired.ilcm_plus.ordering import MIN_PAIRS, MIN_SHARE, causal_order, groups_of
from wscrl.methods.paired.ilcm_plus.triangular import WARP_PIECES, Triangular, apply_warp, pieces
from wscrl.nn.adam import FlatAdam, cosine_rate
from wscrl.nn.additive import Selection, expand, knots_for, knots_of, moments_of, solve_chosen

MAX_PAIRS = 20_000  # Of each target.
ORDER_PAIRS = 2000  # Of those, the ones that decide the order.
MAX_CONDITION = 1000  # A mixing that is harder to invert is left out.
WARP_ROUNDS = 200  # The most Newton steps.
WARP_RIDGE = 1e-4
NET_BATCH = 256
NET_RATE = 0.01
NET_MIN_PAIRS = 500  # A target with fewer gets no network.
# In nats per pair, on interventions that were held out.
NET_MAX_LOSS = 0.01


@torch.no_grad()
def fit_triangular(
    solution: Triangular,
    pair: Tensor,
    target: Tensor,
    net_steps: int,
    generator: torch.Generator,
    warps: bool = False,
    solved: Collection[int] = (),
) -> None:
    """Without `net_steps` and `warps`, a linear map stays linear.

    Args:
        pair: Coordinates before and after, shape (2, pairs, n).
        solved: The coordinates that are discrete variables already.
    """
    variables = pair.shape[2]
    groups = groups_of(target, variables, MAX_PAIRS)
    if net_steps:
        solution.mixing.copy_(_mixing(pair[1] - pair[0], groups))
        pair = pair @ solution.mixing.inverse()
    order = causal_order(pair, [rows[:ORDER_PAIRS] for rows in groups], solved)
    solution.order.copy_(torch.tensor(order))
    knots = knots_for(sorted(map(len, groups))[variables // 2], variables)
    u = pair[1]
    z = torch.zeros_like(pair[1])
    placed: list[int] = []
    for i in order:
        rows = groups[i] if len(groups[i]) >= MIN_PAIRS else torch.arange(len(u))[:MAX_PAIRS]
        known = placed if len(groups[i]) >= MIN_PAIRS and i not in solved else []
        is_warped = (warps or net_steps > 0) and i not in solved
        _fit_curves(solution, i, u[rows, i], z[rows], known, knots, is_warped)
        others = (target != i + 1).nonzero()[:MAX_PAIRS, 0]
        if net_steps and solution.reads(i).any() and min(len(rows), len(others)) >= NET_MIN_PAIRS:
            new = len(rows)
            rows = torch.cat([rows, others])
            _fit_network(solution, i, u[rows, i], z[rows], new, net_steps, generator)
        z[:, i] = solution.solve(i, u[:, i], z)
        solution.knots[i, :knots] = knots_of(z[:MAX_PAIRS, i, None], knots)[0]
        solution.deviations[i] = z[:, i].std().clamp(min=1e-12)
        placed.append(i)


def _mixing(change: Tensor, groups: list[Tensor]) -> Tensor:
    """A cause's coordinate can keep some of an effect, which would turn their order round."""
    mixing = torch.eye(len(groups), device=change.device)
    for i, rows in enumerate(groups):
        moves = change[rows]
        if len(rows) >= MIN_PAIRS and moves[:, i].any():
            longer = moves[moves[:, i].abs() >= moves[:, i].abs().mean()]
            mixing[i] = (longer / longer[:, i, None]).median(dim=0).values
    is_invertible = torch.linalg.cond(mixing) < MAX_CONDITION
    return mixing if is_invertible else torch.eye(len(groups)).to(mixing)


def _fit_curves(
    solution: Triangular, i: int, u: Tensor, z: Tensor, known: list[int], knots: int, warps: bool
) -> None:
    solution.bends[i] = knots_of(u[:, None], WARP_PIECES - 1)[0]
    reach = pieces(u, solution.bends[i])
    features = expand(z[:, known], solution.knots[known, :knots])
    moments = moments_of(features, reach)
    size = len(known) * (1 + knots)
    shares = torch.bucketize(u.contiguous(), solution.bends[i]).bincount(minlength=WARP_PIECES)
    slopes = moments.new_ones(WARP_PIECES)
    for _ in range(1 + warps):
        merge = torch.block_diag(torch.eye(size).to(slopes), slopes[:, None])
        chosen = torch.zeros(size, dtype=torch.bool, device=u.device)
        if known:
            chosen = Selection(len(u), 1 + knots, MIN_SHARE)(merge.T @ moments @ merge)
        weights = solve_chosen(moments, chosen, WARP_PIECES)
        left = moments[size:, size:] - moments[size:, :size] @ weights
        slopes = slopes / (slopes @ left @ slopes).clamp(min=1e-30).sqrt()
        if warps:
            slopes = _likeliest_slopes(slopes, left, (shares + 1) / (len(u) + WARP_PIECES))
    solution.slopes[i] = slopes
    curves = (weights @ slopes).to(u)
    solution.weights[i, known, : 1 + knots] = curves.view(len(known), 1 + knots)
    solution.intercepts[i] = (reach @ slopes.to(u) - features.flatten(1) @ curves).mean()


def _likeliest_slopes(slopes: Tensor, left: Tensor, shares: Tensor) -> Tensor:
    """Damped Newton steps on a'La / 2 - Σ p log a, which makes new values most nearly Gaussian."""
    # Tied values leave pieces empty, whose slopes would grow without end.
    left = left + torch.diag(WARP_RIDGE * shares / slopes**2)
    for _ in range(WARP_ROUNDS):
        gradient = left @ slopes - shares / slopes
        step = torch.linalg.solve(left + torch.diag(shares / slopes**2), gradient)
        stretch = (step / slopes).abs().max()
        slopes = slopes - step / (1 + stretch)
        if not stretch > 1e-4:
            break
    return slopes


def _fit_network(
    solution: Triangular,
    i: int,
    u: Tensor,
    z: Tensor,
    new: int,
    steps: int,
    generator: torch.Generator,
) -> None:
    """For what curves cannot do: ancestors that interact, or that change the shape.

    The first `new` rows are interventions on i. The others reach further out, and are fitted as
    a Gaussian mechanism of the ancestors.
    """
    rest = solution.solve(i, u, z)
    inputs = solution.inputs(i, z)
    net = solution.nets[i]
    fitted = new - new // 5
    for parameter in net[-1].parameters():  # type: ignore[index]
        parameter.zero_()

    def loss(rows: Tensor) -> Tensor:
        outputs = net(inputs[rows])
        value, log_slope = apply_warp(rest[rows], outputs)
        mean, log_std = (rows >= new) * outputs[:, -2:].T
        losses = ((value - mean) / log_std.exp()).square() / 2 + log_std - log_slope
        return losses.mean()

    def draw(start: int, stop: int) -> Tensor:
        return torch.randint(start, stop, (NET_BATCH,), generator=generator, device=u.device)

    held_out = torch.arange(fitted, new, device=u.device)
    before = loss(held_out)
    with torch.enable_grad():
        optimizer = FlatAdam(net.requires_grad_().parameters())
        for step in range(steps):
            rows = torch.cat([draw(0, fitted), draw(new, len(u))])
            rate = cosine_rate(NET_RATE, step, steps)
            optimizer.minimise(loss(rows), rate, max_norm=1.0)
    net.requires_grad_(False)
    solution.netted[i] = loss(held_out) - before < NET_MAX_LOSS
