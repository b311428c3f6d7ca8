"""What held-out rows show of variables from unpaired environments, whatever method learned them."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from wscrl.arrays import Adjacency, Floats
from wscrl.data.kinds import Data
from wscrl.estimator.checks import DOUBT, listed, named, unsettled_edges
from wscrl.methods.base import EnvironmentSizes, Method
from wscrl.methods.unpaired.invariance.directions import LEAST_GAIN
from wscrl.methods.unpaired.invariance.edges import edges_of, p_values_of
from wscrl.methods.unpaired.invariance.mechanisms import EXACT, RARE, changes_of, solve
from wscrl.methods.unpaired.invariance.model import InvariantNoise
from wscrl.methods.unpaired.invariance.moments import Moments, regression
from wscrl.nn.random_features import as_array, residuals

# In nats; as a share of a variable's variance; and as a share of one variable's among the features.
MAX_STRAY, MAX_LEANING, MAX_MISSED = 0.06, 0.08, 0.05
CURVE_ROWS, BENDS = 8000, 200
# Of how far its own environments move a variable.
MAX_CROSSTALK = 0.25


@dataclass(frozen=True)
class UnpairedFindings:
    """Matrices are (environments, variables) or (causes, effects).

    Attributes:
        labels: Of each variable, its number among the given targets, or -1.
        changes: How far each mechanism is from the reference's, on held-out rows.
        leaning: The share of each variable's new values that earlier variables still explain.
        missed: In each environment, the shift of what the variables leave of the features.
        crosstalk: How far environments move each variable without targeting it or its causes, as a
            share of how far its own move it.
    """

    targets: Adjacency
    labels: list[int]
    changes: Floats
    leaning: Floats
    missed: Floats
    crosstalk: Floats
    effects: Floats
    chances: Floats
    p_values: Floats
    is_blurred: bool

    @property
    def graph(self) -> Adjacency:
        return self.chances > 0.5

    @property
    def strays(self) -> Floats:
        return self.changes * ~self.targets


@torch.no_grad()
def examine(
    model: Method, sizes: EnvironmentSizes, splits: tuple[Data, Data], leeway: float
) -> UnpairedFindings:
    """`splits` are the rows that it was fitted to, and the held-out ones."""
    x, environment = (torch.cat([cast(Tensor, split[i]) for split in splits[::-1]]) for i in (0, 1))
    z = np.concatenate([as_array(model.represent(part)[..., 0]) for part in x.split(5000)])
    labels, count, n = environment.numpy(), len(splits[1].x), sizes.variables
    z = (z - z[labels == 0].mean(axis=0)) / z[labels == 0].std(axis=0).clip(min=1e-30)
    z += 1e-6 * np.random.default_rng(0).standard_normal(z.shape)  # Or a dead variable is singular.
    whole, held = Moments.of(z, labels), Moments.of(z[:count], labels[:count])
    if isinstance(model, InvariantNoise):
        order, targets, known = np.arange(n), model.targets.numpy(), model.labels.tolist()
        is_curved = bool(model.phases) or float(model.misfit) > EXACT
    else:  # The order and the targets are those of the nearest linear causal model.
        solution = solve(whole, n, sizes.given)
        order = linear_sum_assignment(
            np.abs(solution.unmixing.T @ whole.covariances[0]), maximize=True
        )[1]
        order = np.r_[order, np.setdiff1d(np.arange(n), order)]
        targets = np.pad(solution.targets, [(0, 0), (0, n - len(solution.labels))])
        known, is_curved = [*solution.labels, *[-1] * n][:n], solution.misfit > EXACT
    whole, held, back = (
        whole.mapped(np.eye(n)[:, order]),
        held.mapped(np.eye(n)[:, order]),
        np.argsort(order),
    )
    is_blurred = isinstance(model, InvariantNoise) and bool(model.is_ill_conditioned)
    # A blurred variable shifts with others' environments, which must not pass for an edge.
    within = whole.damped() if is_blurred else whole
    edges, square = edges_of(within, targets, bool(is_curved)), np.ix_(back, back)
    # Too few held-out rows give no covariance, and then all rows must serve.
    held = held if held.counts.min() > 5 * n else whole
    return UnpairedFindings(
        targets[:, back],
        [known[i] for i in back],
        changes_of(held)[:, back],
        _leaning(held, targets)[back],
        _missed(z, as_array(x[:CURVE_ROWS]), labels[:CURVE_ROWS], sizes.environments) / leeway,
        _crosstalk(whole, targets, edges.chances > 0.5)[back],
        edges.effects[square],
        edges.chances[square],
        p_values_of(held, targets, edges, DOUBT)[square],
        is_blurred,
    )


def _leaning(z: Moments, targets: Adjacency) -> Floats:
    shares, products = np.zeros(targets.shape[1]), z.products
    for e, i in np.argwhere(targets):
        share = 1 - regression(products[e], i, [*range(i)])[1] / z.covariances[e, i, i]
        # A variable that is held at one value has only errors left to explain.
        shares[i] = max(
            shares[i], (share - (3 * i + 6) / z.counts[e]) * min(1, 10 * z.covariances[e, i, i])
        )
    return shares


def _crosstalk(z: Moments, targets: Adjacency, graph: Adjacency) -> Floats:
    """Unlike a mechanism's change, it does not flatter the variable that comes first."""
    variances = z.covariances.diagonal(axis1=1, axis2=2)
    squares = z.means**2 / variances[0] + np.square(np.sqrt(variances / variances[0]) - 1)
    moves = np.sqrt((squares - 2 * RARE * z.chance[:, None]).clip(min=0))
    reached = targets @ np.linalg.matrix_power(graph | np.eye(len(graph), dtype=bool), len(graph))
    own = (moves * targets).max(axis=0)
    return np.divide((moves * ~reached).max(axis=0), own, out=np.zeros_like(own), where=own > 0)


def _missed(z: Floats, x: Floats, environment: Floats, count: int) -> Floats:
    left = residuals(z[None, : len(x)], x[None], min(BENDS, len(x) // 20))[0]
    reference, missed = left[environment == 0], np.zeros(count)
    for e in range(1, count):
        if len(rows := left[environment == e]) > 1 and len(reference) > 1:
            chance = 3 * rows.var(axis=0).sum() * (1 / len(rows) + 1 / len(reference))
            missed[e] = np.square(rows.mean(axis=0) - reference.mean(axis=0)).sum() - chance
    return missed.clip(min=0) * z.shape[1] / x[environment == 0].var(axis=0).sum()


def unpaired_warnings(found: UnpairedFindings, titles: list[str]) -> list[str]:
    if found.is_blurred:  # Every other check would fail, and bury the reason.
        return [_blurred(found.crosstalk), *unidentified(found, titles)]
    warnings = []
    if found.strays.max() > MAX_STRAY:
        e, i = np.unravel_index(found.strays.argmax(), found.strays.shape)
        warnings.append(
            f"In held-out rows of {titles[e]!r}, the mechanism of z{i} changes too, by "
            f"{found.strays.max():.2f} nats. The variables may be mixed or bent, the mechanisms "
            "nonlinear, or a common cause hidden."
        )
    if len(leaning := np.flatnonzero(found.leaning > MAX_LEANING)):
        warnings.append(
            f"The new values of {named(leaning)} still depend on earlier variables. Causes may be "
            "mixed in, or the interventions may be soft."
        )
    if found.missed.max() > MAX_MISSED:
        e = found.missed.argmax()
        changed = np.flatnonzero(found.targets[e]).tolist()
        warnings.append(
            f"The environment {titles[e]!r} shifts something that is no function of the variables. "
            + (
                f"So {named(changed)} may be only a part of what it changes, or there"
                if changed
                else "There"
            )
            + " may be too few latents."
        )
    return (
        warnings + unidentified(found, titles) + unsettled_edges(found.graph, found.chances, "rows")
    )


def _blurred(crosstalk: Floats) -> str:
    worst_first = np.argsort(-crosstalk)[: max(2, (crosstalk > MAX_CROSSTALK).sum())]
    return (
        f"{named(worst_first)} move the observations so alike that noise hides the difference. "
        f"Each is only its best linear guess and holds some of the others, z{worst_first[0]} most "
        "of all. Weak edges are missed."
    )


def unidentified(found: UnpairedFindings, titles: list[str]) -> list[str]:
    """What these environments cannot show, however good the fit is."""
    lines, patterns = [], [tuple(column) for column in found.targets.T]
    if len(spared := np.flatnonzero(~found.targets.any(axis=0))):
        lines.append(
            f"No environment changes {named(spared)}. Such a variable is known only as a mixture "
            "with others like it, and its causes are unknown."
        )
    for pattern in dict.fromkeys(pattern for pattern in patterns if any(pattern)):
        if len(together := [i for i, each in enumerate(patterns) if each == pattern]) > 1:
            lines.append(
                f"{named(together)} are only ever changed together, so they may be mixed with "
                "each other."
            )
    is_idle = ~found.targets.any(axis=1) & (found.changes.max(axis=1) <= LEAST_GAIN)
    if idle := [repr(titles[e]) for e in np.flatnonzero(is_idle)[1:]]:
        lines.append(
            f"No variable differs from the reference in {listed(idle)}. If it has a target, "
            "that one is missed."
        )
    return lines
