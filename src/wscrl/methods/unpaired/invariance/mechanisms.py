"""The linear causal model that explains the environments' moments best.

Each variable has one mechanism in all environments that spare it, and any other in those that
target it. That fixes the noises. An intervention also cuts its target off from its causes, and that
gives the variables.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from scipy.linalg import null_space

from wscrl.arrays import Adjacency, Floats
from wscrl.methods.unpaired.invariance.directions import LEAST_GAIN, noise_directions
from wscrl.methods.unpaired.invariance.likelihood import loss_of, optimise_order, refine_noises
from wscrl.methods.unpaired.invariance.moments import Moments
from wscrl.methods.unpaired.invariance.projection import (
    invariant_directions,
    is_ill_conditioned,
    sharpest_directions,
)

ROUNDS = 2  # Of refining the noises and their order.
MOST_HIDDEN = 3  # Variables that are tried beyond those with an environment.
EXACT = 0.02  # In nats. A model that misses less is exact but for sampling.
# Times the mean that chance gives. Most of that is one squared error, whose tail is long.
RARE = 6
NOISE_FLOOR = 0.01  # Of the reference's covariance, which `changes_of` adds as noise.
HIDDEN = 0.1  # A hidden cause leaves at least so many nats.
LEAST_SHOWN = 0.003  # With less of the features' variance, it is their noise.
LEAST_LOST = 0.2  # Of a slope between standardised guesses.
# Of environments times variables. Up to here, other targets are tried one by one.
MOST_SEARCHED = 30
MOVES = 3  # The most targets that this search changes.


@dataclass(frozen=True)
class Solution:
    """The variables are x @ `unmixing`, in causal order.

    Attributes:
        targets: Shape (environments, n).
        labels: If the targets were given, each variable's column among them, or -1.
        misfit: The most that an environment changes beside its targets, in any direction of x.
        loss: Per row, the negative log-likelihood and the penalty for the targets.
        is_ill_conditioned: The data hardly tell the variables apart, so each is only a guess.
    """

    unmixing: Floats
    targets: Adjacency
    labels: list[int]
    misfit: float
    loss: float
    is_ill_conditioned: bool = False

    @property
    def is_complete(self) -> bool:
        """Exact, with no variable that lacks an environment."""
        return self.misfit <= EXACT and bool(self.targets.any(axis=0).all())


def solve(
    moments: Moments, latents: int | None, given: Adjacency | None = None, may_search: bool = True
) -> Solution:
    """With fewer targets than `latents`, the rest are directions that no environment changes.

    Further variables or other targets are taken only if they make the model exact.
    """
    whitened = moments.mapped(whitener := moments.whitener()).floored()
    directions, targets = noise_directions(whitened, given)
    start = directions[:, :latents], targets[:, :latents]
    count = latents or targets.shape[1]
    size = whitener.shape[1]
    best = _fit_model(whitened, *start, count, given is not None)
    is_small = size < len(targets) and size * (len(targets) - 1) <= MOST_SEARCHED
    if not best.is_complete and given is None and is_small and may_search:
        other = _search_targets(whitened, _fit_model(whitened, *start, latents or size, False))
        best = other if other.is_complete else best
    variances = 1 / np.square(whitener).sum(axis=0)
    most = count if latents else min(size, count + MOST_HIDDEN)
    for more in range(count + 1, most + 1):
        if not best.misfit > HIDDEN:
            break
        other = _fit_model(whitened, *start, more, given is not None)
        if other.misfit > EXACT:
            continue
        hidden = other.unmixing[:, ~other.targets.any(axis=0)]
        shares = variances @ np.square(hidden) / variances.sum()
        if (plain := _without_hidden(whitened, other, given is not None)).misfit <= EXACT:
            best = plain
        elif (shares > LEAST_SHOWN).all():
            best = other
    if best.misfit > EXACT and given is None and targets.sum(axis=1).max() > 1:
        # Curvature looks like further targets, so they add no variable that can be done without.
        fewer = noise_directions(whitened, None, further=False)
        if (latents or 0) <= fewer[1].shape[1]:
            directions, targets = fewer[0][:, :latents], fewer[1][:, :latents]
            best = _fit_model(whitened, directions, targets, targets.shape[1], False)
    kept = directions.shape[1] if not latents else min(latents, directions.shape[1])
    is_rough = best.misfit > EXACT and may_search and 0 < len(best.labels) == kept
    directions, targets = directions[:, :kept], targets[:, :kept]
    if is_rough and is_ill_conditioned(whitened, directions, targets):
        best = _guess_variables(whitened, directions, targets, best)
    elif is_rough and kept < size:
        basis = invariant_directions(whitened, variances, directions, targets)
        inner = _fit_model(whitened.mapped(basis), np.eye(kept), targets, kept, given is not None)
        # What lies outside these directions is unexplained, so this is never exact.
        best = replace(inner, unmixing=basis @ inner.unmixing, misfit=max(inner.misfit, 2 * EXACT))
    return replace(best, unmixing=whitener @ best.unmixing)


def _fit_model(
    whitened: Moments, directions: Floats, targets: Adjacency, count: int, is_given: bool
) -> Solution:
    matrix = _with_causes(whitened, np.linalg.pinv(directions).T, targets, count - targets.shape[1])
    extra = matrix.shape[1] - targets.shape[1]
    labels = np.r_[np.arange(targets.shape[1]), [-1] * extra].astype(int)
    targets = np.pad(targets, [(0, 0), (0, extra)])
    if not matrix.size:
        return Solution(matrix, targets, [], 0, 0)
    order = causal_order(whitened.mapped(matrix), targets)
    matrix = matrix[:, order]
    targets = targets[:, order]
    labels = labels[order]
    for _ in range(ROUNDS):
        matrix = matrix @ refine_noises(whitened.mapped(matrix), targets)
        turn, order = optimise_order(whitened.mapped(matrix), targets)
        matrix = matrix @ turn
        targets = targets[:, order]
        labels = labels[order]
        matrix = matrix @ refine_noises(whitened.mapped(matrix), targets)
        targets = targets if is_given else targets_of(whitened.mapped(matrix), targets)
    whole = whitened.mapped(basis := np.c_[matrix, null_space(matrix.T)])
    padded = np.pad(targets, [(0, 0), (0, len(basis) - len(order))])
    misfit = (changes_of(whole) * ~padded).sum(axis=1).max()
    penalty = (targets.sum() * (len(order) + 2) / 2 * np.log(rows := whitened.counts.sum())) / rows
    loss = loss_of(whole, padded) - np.linalg.slogdet(basis)[1] + penalty
    matrix = matrix @ _cut_off(whitened.mapped(matrix), targets)
    return Solution(matrix, targets, labels.tolist(), float(misfit), float(loss))


def _without_hidden(whitened: Moments, solution: Solution, is_given: bool) -> Solution:
    """A further variable can merely have made room to correct the others' sampling errors."""
    kept = np.flatnonzero(solution.targets.any(axis=0))
    noises = np.linalg.qr(solution.unmixing[:, kept]).Q
    by_label = np.argsort(np.array(solution.labels)[kept])
    targets = solution.targets[:, kept[by_label]]
    return _fit_model(whitened, noises[:, by_label], targets, len(kept), is_given)


def _guess_variables(
    whitened: Moments, directions: Floats, targets: Adjacency, rough: Solution
) -> Solution:
    """The guesses are correlated anyway, so only a change in their slopes shows a cause."""
    matrix = sharpest_directions(whitened, directions, targets)
    guesses = whitened.mapped(matrix)
    changes = np.square(guesses.covariances - guesses.covariances[0]).sum(axis=2)
    order = np.argsort((changes * targets).sum(axis=0) / targets.sum(axis=0).clip(min=1))
    matrix, targets = matrix[:, order], targets[:, order]
    guesses = whitened.mapped(matrix).damped()
    causes = np.eye(len(order))
    for i, hit in enumerate(targets.T):
        before, after = (
            _shared_regression(guesses, among, i, [*range(i)])[0] for among in (~hit, hit)
        )
        causes[:i, i] = (before - after) * (np.abs(before - after) > LEAST_LOST)
    return Solution(matrix @ causes, targets, order.tolist(), rough.misfit, rough.loss, True)


def _search_targets(whitened: Moments, best: Solution) -> Solution:
    """Adds, drops or moves one target of one environment, while that lowers the loss."""
    n = best.targets.shape[1]
    for _ in range(MOVES if n > 1 else 0):
        others = []
        for e, i, j in product(range(1, len(best.targets)), range(n), range(n)):
            if i == j or best.targets[e, i] > best.targets[e, j]:
                targets = best.targets.copy()
                targets[e, [i, j]] ^= True
                targets = targets[:, targets.any(axis=0)]
                if targets.size:
                    others.append(
                        _fit_model(whitened, *noise_directions(whitened, targets), n, True)
                    )
        other = min(others, key=_rank, default=best)
        if _rank(other) >= _rank(best):
            break
        best = other
        if best.is_complete:
            break
    return best


def _rank(solution: Solution) -> float:
    """Of two models that fit alike, the one that needs no hidden cause is likelier."""
    return solution.loss + EXACT / 4 * int((~solution.targets.any(axis=0)).sum())


def _with_causes(whitened: Moments, noises: Floats, targets: Adjacency, count: int) -> Floats:
    """Adds the unchanged directions on which the targets depend most, once they are cut off."""
    if count <= 0:
        return noises
    pulls = [
        (pull := np.linalg.solve(whitened.covariances[e], noises[:, i])) / np.linalg.norm(pull)
        for e, i in np.argwhere(targets)
    ]
    outside = np.eye(len(noises)) - noises @ np.linalg.pinv(noises)
    spread = np.array(pulls).reshape(-1, len(noises))
    # Without any pull, the widest directions come first.
    spread = spread.T @ spread + np.diag(np.linspace(1e-6, 1e-7, len(noises)))
    axes = np.linalg.eigh(outside @ spread @ outside)[1][:, ::-1]
    return np.c_[noises, axes[:, : min(count, len(noises) - noises.shape[1])]]


def causal_order(noises: Moments, targets: Adjacency) -> list[int]:
    """A target's noise makes up for the causes that it has lost, so it depends on theirs."""
    n = targets.shape[1]

    @cache
    def cost(i: int, earlier: frozenset[int]) -> float:
        _, variances = _shared_regression(noises, targets[:, i], i, sorted(earlier))
        return float(noises.counts[targets[:, i]] @ np.log(variances))

    order: list[int] = []
    while waiting := [i for i in range(n) if i not in order]:
        losses = []
        for i in waiting:
            spared = {*np.flatnonzero(~targets[targets[:, i]].all(axis=0)).tolist()} - {i}
            losses.append(cost(i, frozenset(order)) - cost(i, frozenset({*order, *spared})))
        order.append(waiting[int(np.argmin(losses))])
    return order


def _shared_regression(
    moments: Moments, among: Adjacency, column: int, on: list[int]
) -> tuple[Floats, Floats]:
    """One set of slopes for these environments, and the variance that it leaves in each."""
    if not among.any():
        return np.zeros(len(on)), np.ones(0)
    rows = [*on, column]
    covariances = moments.covariances[among][:, rows][:, :, rows]
    variances = np.ones(len(covariances))
    for _ in range(1 if len(covariances) == 1 else 3):
        pooled = np.tensordot(moments.counts[among] / variances, covariances, 1)
        slopes = np.linalg.solve(pooled[:-1, :-1], pooled[:-1, -1])
        variances = (np.r_[-slopes, 1] @ covariances @ np.r_[-slopes, 1]).clip(min=1e-12)
    return slopes, variances


def changes_of(moments: Moments) -> Floats:
    """How far each mechanism is from the reference's, beyond chance; shape (environments, n).

    The coordinates are in causal order. It is the symmetric divergence of the conditionals.
    """
    # A little noise, or a variable that is held at one value would magnify every error.
    noisy = replace(moments, covariances=moments.covariances + NOISE_FLOOR * moments.covariances[0])
    roots = np.linalg.cholesky(noisy.products)
    residuals = np.linalg.inv(roots)[:, 1:]
    here = np.square(residuals[0] @ roots).sum(axis=2)
    there = np.square(residuals @ roots[0]).sum(axis=2)
    # A regression's errors show the more, the further from its own rows it is applied.
    out, back = (
        np.square(np.linalg.solve(*pair)).sum(axis=2).cumsum(axis=1)[:, :-1]
        for pair in ((roots[:1], roots), (roots, roots[:1]))
    )
    chance = RARE * ((out + 2) / moments.counts[0] + (back + 2) / moments.counts[:, None])
    return ((here + there) / 2 - 1 - chance).clip(min=0)


def targets_of(moments: Moments, earlier: Adjacency) -> Adjacency:
    """In each environment, the mechanisms above the widest gap among their changes."""
    sizes = np.log1p(changes_of(moments))
    ranked = -np.sort(-sizes[1:], axis=1)
    floor = max(LEAST_GAIN, 2 * float(np.median(np.r_[ranked[:, 1:].ravel(), 0])))
    steps = np.c_[ranked, np.zeros(len(ranked))].clip(min=floor)
    cuts = ranked[np.arange(len(ranked)), (steps[:, :-1] / steps[:, 1:]).argmax(axis=1)]
    targets = (sizes >= np.r_[np.inf, cuts][:, None]) & (sizes > LEAST_GAIN)
    # A variable keeps an environment, or it would lose its place in the order.
    return targets | (earlier & ~targets.any(axis=0))


def _cut_off(noises: Moments, targets: Adjacency) -> Floats:
    """Each variable is the part of its noise that nothing earlier explains once it is a target."""
    matrix = np.eye(targets.shape[1])
    for i, among in enumerate(targets.T):
        matrix[:i, i] = -_shared_regression(noises, among, i, [*range(i)])[0]
    return matrix / np.sqrt((matrix * (noises.covariances[0] @ matrix)).sum(axis=0))
