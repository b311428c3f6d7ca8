"""What held-out rows show of variables from unpaired environments, whatever method learned them."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.data.kinds import Data
from wscrl.estimator.checks import DOUBT, Check, check_edges, exceeded, listed
from wscrl.methods.base import EnvironmentSizes, Method
from wscrl.methods.unpaired.invariance.directions import LEAST_GAIN
from wscrl.methods.unpaired.invariance.edges import edges_of, p_values_of
from wscrl.methods.unpaired.invariance.mechanisms import EXACT, RARE, changes_of, solve
from wscrl.methods.unpaired.invariance.model import InvariantNoise
from wscrl.methods.unpaired.invariance.moments import Moments, regression
from wscrl.nn.random_features import as_array, residuals

# The bounds were tuned on the families of `environments`, and on the light tunnel's sensors.
MAX_OFF_TARGET = 0.06  # In nats. Beyond it, variables are mixed or mechanisms nonlinear.
MAX_R2 = 0.08  # Of a target's new values. Beyond it, causes are mixed in.
MAX_UNEXPLAINED = 0.05  # Of one variable's variance. Beyond it, one is missing.
MAX_CROSSTALK = 0.25  # An ill-conditioned fit's variables are named from here up.

ROWS_PER_VARIABLE = 5  # That an environment needs for a covariance.
ROWS_PER_FEATURE = 20  # That the regression on random features needs.
# These limit time and memory.
MOST_FEATURES = 200
REGRESSION_ROWS = 8000
CHUNK = 5000


@dataclass(frozen=True)
class Checks:
    """Matrices are (environments, variables) or (causes, effects).

    Attributes:
        labels: Of each variable, its number among the given targets, or -1.
        changes: How far each mechanism is from the reference's, on held-out rows.
        post_intervention_r2: The share of each variable's new values that earlier ones explain.
        unexplained_shift: In each environment, that of what the variables leave of the features.
        crosstalk: How far environments move each variable without targeting it or its causes, as a
            share of how far its own move it.
    """

    targets: Adjacency
    labels: list[int]
    changes: Floats
    post_intervention_r2: Floats
    unexplained_shift: Floats
    crosstalk: Floats
    effects: Floats
    chances: Floats
    p_values: Floats
    is_ill_conditioned: bool

    @property
    def graph(self) -> Adjacency:
        return self.chances > 0.5

    def failed(self, titles: list[str]) -> list[Check]:
        if self.is_ill_conditioned:  # Every other check would fail, and bury the reason.
            count = max(2, (self.crosstalk > MAX_CROSSTALK).sum())
            worst_first = np.argsort(-self.crosstalk)[:count].tolist()
            check = Check("ill_conditioned", worst_first, self.crosstalk.max(), MAX_CROSSTALK)
            return [check, *self._unidentified(titles)]
        failed = []
        off_target = self.changes * ~self.targets
        if (worst := off_target.max()) > MAX_OFF_TARGET:
            e, i = np.argwhere(off_target == worst)[0].tolist()
            where = {"environment": titles[e]}
            failed.append(Check("off_target_mechanism", [i], worst, MAX_OFF_TARGET, details=where))
        failed += exceeded("depends_on_earlier", self.post_intervention_r2, MAX_R2)
        if (worst := self.unexplained_shift.max()) > MAX_UNEXPLAINED:
            e = self.unexplained_shift.argmax()
            where = {"environment": titles[e]}
            targets = np.flatnonzero(self.targets[e]).tolist()
            code = "partly_explained_shift" if targets else "unexplained_shift"
            failed.append(Check(code, targets, worst, MAX_UNEXPLAINED, details=where))
        return failed + self._unidentified(titles) + check_edges(self.graph, self.chances, "rows")

    def _unidentified(self, titles: list[str]) -> list[Check]:
        by_pattern: dict[tuple[bool, ...], list[int]] = {}
        for i, pattern in enumerate(self.targets.T):
            by_pattern.setdefault(tuple(pattern), []).append(i)
        spared = by_pattern.pop((False,) * len(titles), None)
        failed = [Check("never_targeted", spared)] if spared else []
        failed += [Check("targeted_together", each) for each in by_pattern.values() if each[1:]]
        is_idle = ~self.targets.any(axis=1) & (self.changes.max(axis=1) <= LEAST_GAIN)
        if idle := [repr(titles[e]) for e in np.flatnonzero(is_idle)[1:]]:
            failed.append(Check("idle_environments", details={"environments": listed(idle)}))
        return failed


@torch.no_grad()
def run_checks(
    model: Method, sizes: EnvironmentSizes, splits: tuple[Data, Data], leeway: float
) -> Checks:
    """`splits` are the rows that it was fitted to, and the held-out ones."""
    training, held_out = cast(tuple[tuple[Tensor, Tensor], ...], splits)
    x = torch.cat([held_out[0], training[0]])
    environment = torch.cat([held_out[1], training[1]]).numpy()
    n, held = sizes.variables, len(held_out[0])
    z = np.concatenate([as_array(model.represent(part)[..., 0]) for part in x.split(CHUNK)])
    reference = z[environment == 0]
    z = (z - reference.mean(axis=0)) / reference.std(axis=0).clip(min=1e-30)
    z += 1e-6 * np.random.default_rng(0).standard_normal(z.shape)  # Or a dead variable is singular.
    whole = Moments.of(z, environment)
    if isinstance(model, InvariantNoise):
        order = np.arange(n)
        targets = model.targets.numpy()
        labels = model.labels.tolist()
        is_nonlinear = bool(model.phases) or float(model.misfit) > EXACT
    else:  # The order and the targets are those of the nearest linear causal model.
        solution = solve(whole, n, sizes.given)
        similarity = np.abs(solution.unmixing.T @ whole.covariances[0])
        order = linear_sum_assignment(similarity, maximize=True)[1]
        order = np.r_[order, np.setdiff1d(np.arange(n), order)]
        lacking = n - len(solution.labels)
        targets = np.pad(solution.targets, [(0, 0), (0, lacking)])
        labels = solution.labels + [-1] * lacking
        is_nonlinear = bool(solution.misfit > EXACT)
    # The tests take the variables in causal order, and `back` restores the model's.
    back = np.argsort(order)
    square = np.ix_(back, back)
    whole = whole.mapped(np.eye(n)[:, order])
    tested = Moments.of(z[:held], environment[:held]).mapped(np.eye(n)[:, order])
    if tested.counts.min() <= ROWS_PER_VARIABLE * n:
        tested = whole
    is_ill_conditioned = isinstance(model, InvariantNoise) and model.is_ill_conditioned
    # Such a variable shifts with others' environments, which must not pass for an edge.
    edges = edges_of(whole.damped() if is_ill_conditioned else whole, targets, is_nonlinear)
    return Checks(
        targets=targets[:, back],
        labels=[labels[i] for i in back],
        changes=changes_of(tested)[:, back],
        post_intervention_r2=_post_intervention_r2(tested, targets)[back],
        unexplained_shift=unexplained_shift(z, x, environment, sizes.environments) / leeway,
        crosstalk=_crosstalk(whole, targets, edges.chances > 0.5)[back],
        effects=edges.effects[square],
        chances=edges.chances[square],
        p_values=p_values_of(tested, targets, edges, DOUBT)[square],
        is_ill_conditioned=is_ill_conditioned,
    )


def _post_intervention_r2(z: Moments, targets: Adjacency) -> Floats:
    shares = np.zeros(targets.shape[1])
    products = z.products
    for e, i in np.argwhere(targets):
        variance = z.covariances[e, i, i]
        share = 1 - regression(products[e], i, [*range(i)])[1] / variance
        by_chance = (3 * i + 6) / z.counts[e]
        # A variable that is held at one value has only errors left to explain.
        shares[i] = max(shares[i], (share - by_chance) * min(1, 10 * variance))
    return shares


def _crosstalk(z: Moments, targets: Adjacency, graph: Adjacency) -> Floats:
    """Unlike a mechanism's change, it does not flatter the variable that comes first."""
    variances = z.covariances.diagonal(axis1=1, axis2=2)
    squares = z.means**2 / variances[0] + np.square(np.sqrt(variances / variances[0]) - 1)
    moves = np.sqrt((squares - 2 * RARE * z.chance[:, None]).clip(min=0))
    reached = targets @ np.linalg.matrix_power(graph | np.eye(len(graph), dtype=bool), len(graph))
    own = (moves * targets).max(axis=0)
    return np.divide((moves * ~reached).max(axis=0), own, out=np.zeros_like(own), where=own > 0)


def unexplained_shift(z: Floats, features: Tensor, environment: Integers, count: int) -> Floats:
    """As in `Checks`, from shuffled rows."""
    x = as_array(features[:REGRESSION_ROWS])
    environment = environment[: len(x)]
    n_features = min(MOST_FEATURES, len(x) // ROWS_PER_FEATURE)
    left = residuals(z[None, : len(x)], x[None], n_features)[0]
    reference = left[environment == 0]
    shifts = np.zeros(count)
    for e in range(1, count):
        if len(rows := left[environment == e]) > 1 and len(reference) > 1:
            by_chance = 3 * rows.var(axis=0).sum() * (1 / len(rows) + 1 / len(reference))
            shifts[e] = np.square(rows.mean(axis=0) - reference.mean(axis=0)).sum() - by_chance
    return shifts.clip(min=0) * z.shape[1] / x[environment == 0].var(axis=0).sum()
