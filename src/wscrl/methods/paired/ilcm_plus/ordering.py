"""The causal order, from whose interventions move whom. Pairs have the shape (2, pairs, n)."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional

from wscrl.nn.additive import Selection, expand, knots_for, knots_of, moments_of, solve_chosen
from wscrl.nn.solution import greedy_order

MIN_PAIRS = 20  # A target with fewer pairs gets no regression of its own.
KNOT_PAIRS = 5000  # Whose quantiles are the knots.
# A coordinate counts as unmoved if it moves less than this share of what the target's does.
STILL = 0.15
# A discrete one is unmoved if it jumps in this share of the pairs, beyond its quietest target.
RARE_JUMPS = 0.04
MOST_JUMPS = 0.15  # But never if it jumps in more than this share.
MIN_SHARE = 0.004  # Of what is left, which a term of a regression must explain.
WEAK_EFFECT = 0.1  # Added to each effect, so that two faint ones have a ratio near 1.


def groups_of(target: Tensor, variables: int, most: int) -> list[Tensor]:
    """The first pairs of each target."""
    return [(target == i + 1).nonzero()[:most, 0] for i in range(variables)]


def causal_order(pair: Tensor, groups: list[Tensor], discrete: Collection[int] = ()) -> list[int]:
    """Estimate each variable roughly, with no order, and see whose interventions move it."""
    variables = pair.shape[2]
    sizes = movement(pair, groups) / pair[0].std(dim=0).clamp(min=1e-30)
    count = min(5, knots_for(sorted(map(len, groups))[variables // 2], variables) // 2)
    knots = knots_of(pair[1, :KNOT_PAIRS], count)
    sample = [rows[:200] for rows in groups]
    shown = pair[:, torch.cat(sample)]
    rough = shown.clone()
    # A discrete variable may jump in only a few of its causes' pairs.
    jumped = (pair[1] - pair[0]).abs() > sizes.diagonal() / 4
    jumps = {
        j: [float(jumped[g, j].sum() + (not len(g))) / max(1, len(g)) for g in groups]
        for j in discrete
    }
    for i, rows in enumerate(groups):
        still = (sizes[i] < STILL * sizes[i, i]) | (sizes[i] < 1.5 * sizes.median(dim=0).values)
        for j, shares in jumps.items():
            # Second targets make it jump now and then under any target.
            still[j] = shares[i] <= min(MOST_JUMPS, RARE_JUMPS + 1.5 * min(shares))
        still[i] = False
        if len(rows) >= MIN_PAIRS and still.any() and i not in discrete:
            features = expand(pair[1, rows][:, still], knots[still])
            moments = moments_of(features, pair[1, rows, i, None])
            chosen = Selection(len(rows), 1 + count, MIN_SHARE)(moments)
            weights = solve_chosen(moments, chosen).to(pair).view(-1, 1 + count)
            used = weights.any(dim=1)
            reads = still.nonzero()[used, 0]
            terms = expand(shown[..., reads], knots[reads]).flatten(2)
            rough[..., i] -= terms @ weights[used].ravel()
    renumbered = list(torch.arange(shown.shape[1]).split(list(map(len, sample))))
    return order_by_movement(rough, renumbered, discrete)


def order_by_movement(
    pair: Tensor, groups: list[Tensor], discrete: Collection[int] = ()
) -> list[int]:
    """i precedes j if it moves j more than j moves it, in units of each one's new values."""
    if pair.shape[1] < 2:
        return list(range(len(groups)))
    spreads = [
        pair[1, rows if len(rows) > 2 else slice(None), i].std() for i, rows in enumerate(groups)
    ]
    moved = movement(pair, groups)
    for j in discrete:
        change = (pair[1, :, j] - pair[0, :, j]).abs()
        moved[:, j] = torch.stack([change[rows].sum() / max(1, len(rows)) for rows in groups])
    moved /= torch.stack(spreads).clamp(min=1e-30)
    effects = (moved / moved.diagonal()[:, None].clamp(min=1e-30) + WEAK_EFFECT).log()
    # A high power, so that one clear parent outweighs many faint ones.
    precedence = (effects - effects.T).clamp(min=0) ** 4
    return _improve_order(greedy_order(precedence), precedence)


def _improve_order(order: list[int], precedence: Tensor) -> list[int]:
    """Move single variables to where the least precedence points backwards, until none moves."""
    for _ in order:
        earlier = list(order)
        for i in earlier:
            place = order.index(i)
            order.remove(i)
            costs = functional.pad((precedence[i, order] - precedence[order, i]).cumsum(0), (1, 0))
            order.insert(int(costs.argmin()) if costs.min() < costs[place] - 1e-6 else place, i)
        if order == earlier:
            break
    return order


def movement(pair: Tensor, groups: list[Tensor]) -> Tensor:
    """Each coordinate's typical change (targets, n), robust to wrong targets."""
    change = (pair[1] - pair[0]).abs()
    typical = [
        change[rows].quantile(0.7, dim=0) if len(rows) else change.new_zeros(pair.shape[2])
        for rows in groups
    ]
    return torch.stack(typical)
