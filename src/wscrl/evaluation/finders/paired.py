"""A graph finder that uses the pairing.

Within a pair only the target's descendants move, which gives the order. And a variable's own noise
cancels, so its change is a function of its parents' changes alone, which gives the parents.
"""

import torch
from torch import Tensor

from wscrl.arrays import Adjacency
from wscrl.methods.paired.ilcm_plus.ordering import groups_of, movement, order_by_movement
from wscrl.nn.additive import Selection, expand, knots_of

MIN_PAIRS = 10  # Fewer pairs of a target show too little of what it moves.
MAX_PAIRS = 1000  # Of each target.
MAX_KNOTS = 7
# An edge must explain this share of the squared change that an intervention on its effect gives,
# which is a fifth of that change.
MIN_EFFECT = 0.04
MIN_SHARE = 0.5  # And this share of what stays unexplained.
# A target may be an ancestor if it moves a variable this much more than the quieter targets do.
ANCESTOR_RATIO = 2.0


def find_graph(z: Tensor, z_after: Tensor, target: Tensor) -> Adjacency:
    """The DAG over the columns of z (pairs, n), given each pair's inferred target."""
    pair = torch.stack([z, z_after]).double()
    variables = z.shape[1]
    groups = groups_of(target, variables, MAX_PAIRS)
    order = order_by_movement(pair, groups)
    moved = movement(pair, groups)
    count = min(MAX_KNOTS, sorted(map(len, groups))[variables // 2] // 30)
    knots = knots_of(pair[1], count)
    # Twice the variance of new values: the squared change between two interventions.
    units = torch.stack([2 * pair[1, _enough(rows), i].var() for i, rows in enumerate(groups)])
    # A cause's old values can spread far wider than its new ones, and its errors with them.
    sizes = (pair[1] - pair[0]).square()
    weights = [(units[i] / sizes[rows, i].sum()).sqrt() for i, rows in enumerate(groups)]
    graph = torch.zeros(variables, variables, dtype=torch.bool)
    for position, j in enumerate(order):
        quiet = moved[order[position + 1 :], j].median() if position < variables - 1 else 0
        causes = [
            i
            for i in order[:position]
            if len(groups[i]) < MIN_PAIRS or moved[i, j] > ANCESTOR_RATIO * quiet
        ]
        seen = [i for i in causes if len(groups[i]) >= MIN_PAIRS and weights[i].isfinite()]
        if seen:
            changes = [weights[i] * _changes(pair[:, groups[i]], causes, j, knots) for i in seen]
            rows = torch.cat(changes)
            width = 1 + count
            choose = Selection(
                len(rows), width, MIN_SHARE / len(seen), MIN_EFFECT * float(units[j])
            )
            graph[causes, j] = choose(rows.T @ rows).view(-1, width).any(dim=1)
    return graph.numpy()


def _enough(rows: Tensor) -> Tensor | slice:
    return rows if len(rows) >= MIN_PAIRS else slice(None)


def _changes(pair: Tensor, causes: list[int], effect: int, knots: Tensor) -> Tensor:
    """Of each cause's line and hinges and, last, of the effect."""
    features = expand(pair[..., causes], knots[causes]).flatten(2)
    before, after = torch.cat([features, pair[..., effect, None]], dim=2)
    return after - before
