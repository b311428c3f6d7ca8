"""Environments fitted by `mean-shifts`, which takes rows to be related, and has checks to match."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from wscrl.arrays import Adjacency, Booleans, Floats
from wscrl.config.methods import MethodSpec
from wscrl.estimator.checks import Check, check_edges, listed
from wscrl.estimator.halves import agreement_of, check_agreement
from wscrl.estimator.kinds.environments.checks import REGRESSION_ROWS, unexplained_shift
from wscrl.estimator.kinds.environments.preparing import OrderedRows
from wscrl.estimator.restarts import Candidate
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.unpaired.mean_shifts.grouping import OPPOSITION, falls_apart
from wscrl.methods.unpaired.mean_shifts.model import MeanShifts
from wscrl.methods.unpaired.mean_shifts.shifts import Shifts
from wscrl.methods.unpaired.mean_shifts.solution import Solution, crosstalk_of, solve, why_unfit
from wscrl.nn.random_features import as_array

MEAN_SHIFTS = "mean-shifts"
COMPARED_ROWS = 20_000  # Of the reference, on which the halves' variables are compared.

# These were tuned with the method's own constants.
MAX_CROSSTALK = 0.45
MAX_UNEXPLAINED = 0.15  # Of one variable's variance, as in checks.py, which expects exact data.
LEAST_LIKENESS = 0.85  # A cosine. An environment with one of two targets has 0.71.


@dataclass(frozen=True)
class Shifted(Candidate):
    """`crosstalk` is as in `Diagnostics`, and `changes` are the environments' own, in nats."""

    solution: Solution
    failed: list[Check]
    agreement: Floats
    crosstalk: Floats
    changes: Floats


@dataclass(frozen=True)
class ShiftFitter:
    """`given` are the targets, if the user knows them."""

    rows: OrderedRows
    shifts: Shifts
    latents: int | None
    given: Adjacency | None
    is_screen: bool

    @cached_property
    def solution(self) -> Solution:
        return self._solve(self.shifts)

    @property
    def count(self) -> int:
        return int(self.solution.targets.shape[1])

    @property
    def obstacle(self) -> str | None:
        return why_unfit(self.shifts, self.solution, self.latents)

    def confirms(self, targets: Adjacency) -> bool:
        """Whether each environment that has one of these targets differs by more than chance."""
        shifts = self.shifts
        changed = np.flatnonzero(targets.any(axis=1)).tolist()
        return all(shifts.is_shifted[e] or shifts.has_spread(e) for e in changed)

    @property
    def has_levels(self) -> bool:
        """Whether most variables have several environments. Curved sensors can merge a few."""
        return bool(2 * (self.solution.targets.sum(axis=0) > 1).sum() > self.count)

    def fit(self, sizes: EnvironmentSizes, titles: list[str]) -> Shifted:
        shifts, solution = self.shifts, self.solution
        model = MeanShifts(MethodSpec(), sizes).requires_grad_(False)
        model.set_encoder(shifts.mean, solution.variables, self.rows.x)
        reference = as_array(self.rows.x[self.rows.environment == 0][:COMPARED_ROWS])
        agreement = agreement_of(
            reference @ solution.variables,
            self.rows.is_first_half,
            lambda rows: self._refit(rows, reference),
        )
        crosstalk = self._crosstalk()
        drifting = shifts.drift.directions
        failed = [
            *[Check("drift_set_aside", (), drifting, 0)] * bool(drifting),
            *check_agreement(agreement),
            *self._check_crosstalk(crosstalk),
            *(self._check_lone() + self._check_levels() if self.given is None else []),
            *self._check_left_out(titles),
            *check_edges(solution.edges.graph, solution.edges.chances, "rows"),
        ]
        changes = np.square(shifts.shifts @ solution.noises * solution.targets).sum(axis=1) / 2
        return Shifted(
            MEAN_SHIFTS,
            MethodSpec(),
            sizes,
            model,
            loss=None,
            losses=[None],
            solution=solution,
            failed=failed,
            agreement=agreement,
            crosstalk=crosstalk,
            changes=changes,
        )

    def _solve(self, shifts: Shifts, is_shifted: Booleans | None = None) -> Solution:
        solution = solve(shifts, self.latents, self.given, is_shifted)
        if not (self.is_screen and solution.targets.size):
            return solution
        return solve(shifts.within_span(solution.targets), given=solution.targets)

    def _refit(self, is_used: Booleans, x: Floats) -> Floats | None:
        """Half the rows show fewer shifts, so it takes the environments that all of them show."""
        rows = self.rows
        group = None if rows.group is None else rows.group[is_used]
        half = as_array(rows.x[torch.from_numpy(is_used)])
        original = None if rows.original is None else rows.original[is_used]
        shifts = Shifts.of(half, rows.environment[is_used], group, original, self.shifts.drift)
        solution = self._solve(shifts, self.solution.targets.any(axis=1))
        return x @ solution.variables

    def _crosstalk(self) -> Floats:
        """From the environments of variables that are not among its ancestors."""
        shares = crosstalk_of(self.shifts, self.solution.targets, self.solution.variables)
        for j in range(self.count):
            shares[[j, *self.solution.edges.ancestors(j)], j] = 0
        return shares.max(axis=0)

    def _check_crosstalk(self, crosstalk: Floats) -> list[Check]:
        """Ranked by that of the noises, which no false edge can excuse."""
        if crosstalk.max() <= MAX_CROSSTALK:
            return []
        shares = crosstalk_of(self.shifts, self.solution.targets, self.solution.noises)
        count = max(2, (crosstalk > MAX_CROSSTALK).sum())
        worst_first = np.argsort(-np.square(shares).sum(axis=0))[:count].tolist()
        return [Check("ill_conditioned", worst_first, crosstalk.max(), MAX_CROSSTALK)]

    def _check_levels(self) -> list[Check]:
        """That a variable's levels on one side of the reference are alike, and not of two kinds."""
        unalike = []
        for j, is_own in enumerate(self.solution.targets.T):
            cosines = self.shifts.cosines[np.ix_(is_own, is_own)]
            is_one_sided = len(cosines) > 1 and cosines.min() > -OPPOSITION
            likeness = (cosines - np.eye(len(cosines))).max(axis=1).min()
            if (is_one_sided and likeness < LEAST_LIKENESS) or falls_apart(cosines):
                unalike.append(j)
        return [Check("unalike_levels", unalike)] if unalike else []

    def _check_lone(self) -> list[Check]:
        """That no variables with one environment each are shifted in nearly opposite ways."""
        lone = np.flatnonzero(self.solution.targets.sum(axis=0) == 1)
        own = self.solution.targets[:, lone].argmax(axis=0)
        opposition = -self.shifts.cosines[np.ix_(own, own)]
        variables = lone[(opposition > OPPOSITION).any(axis=0)].tolist()
        if not variables:
            return []
        return [Check("unclear_levels", variables, opposition.max(), OPPOSITION)]

    def _check_left_out(self, titles: list[str]) -> list[Check]:
        """That the variables explain each shift, and that the other environments change nothing."""
        targets = self.solution.targets
        order = np.random.default_rng(0).permutation(len(self.rows.x))[:REGRESSION_ROWS]
        x = self.rows.x[torch.from_numpy(order)]
        z = as_array(x) @ self.solution.variables
        left = unexplained_shift(z, x, self.rows.environment[order], len(titles))
        failed = []
        # Drift shifts the features too, and has its own warning.
        if left.max() > MAX_UNEXPLAINED and not self.shifts.drift.directions:
            e = int(left.argmax())
            own = np.flatnonzero(targets[e]).tolist()
            code = "partly_explained_shift" if own else "unexplained_shift"
            where = {"environment": titles[e]}
            failed.append(Check(code, own, left[e], MAX_UNEXPLAINED, details=where))
        unshifted = np.flatnonzero(~targets.any(axis=1))[1:]
        spread = [e for e in unshifted if self.shifts.has_spread(e)]
        idle = [e for e in unshifted if e not in spread]
        for code, environments in (("changed_spread", spread), ("idle_environments", idle)):
            if named := [repr(titles[e]) for e in environments]:
                failed.append(Check(code, details={"environments": listed(named)}))
        return failed
