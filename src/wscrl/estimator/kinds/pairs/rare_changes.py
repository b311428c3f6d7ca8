"""Pairs fitted by `rare-changes`, which takes variables to be inexact, and has checks to match."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Booleans, Floats, Integers
from wscrl.config.methods import MethodSpec
from wscrl.estimator.checks import Check, check_edges, exceeded
from wscrl.estimator.halves import agreement_of, check_agreement
from wscrl.estimator.kinds.pairs.checks import (
    MAX_DEPENDENCE,
    MAX_NOISE,
    MIN_TARGETED,
    Checked,
    Checks,
    run_checks,
)
from wscrl.estimator.restarts import seed_of_restart
from wscrl.methods.base import Sizes
from wscrl.methods.linear import Edges
from wscrl.methods.paired.ilcm_plus.pair_lines import MEDIAN_SIZE
from wscrl.methods.paired.rare_changes.model import RareChanges
from wscrl.methods.paired.rare_changes.moves import FAR, Moves
from wscrl.methods.paired.rare_changes.search import MOST_PAIRS, Direction, Search
from wscrl.methods.paired.rare_changes.solution import Solution, solve, solve_with_targets
from wscrl.methods.paired.shifts.signal import shared_covariance
from wscrl.nn.random_features import as_array, residuals

RARE_CHANGES = "rare-changes"
LEFT_OUT = "left_out_changes"
MOST_SOLVED = 30_000  # Pairs. More add time and no accuracy.
CURVE_FEATURES = 200  # Random features of the curves that explain the observations.

# These were tuned with the method's own constants.
MAX_LEFT_OUT = 0.15  # Of the variance that one variable explains on average.
NUISANCE_RATE = 0.4  # Of the variables' usual rate of redraws. What has less is a nuisance.
LEAST_RESPONSE = 0.4  # Of an edge's slope, by which its effect must follow a change of its cause.


@dataclass(frozen=True)
class Rare(Checked):
    """`checks` are those that any method gets, for comparisons. `failed` are its own."""

    edges: Edges
    failed: list[Check]

    @property
    def lacks_some(self) -> bool:
        return any(check.code == LEFT_OUT for check in self.failed)

    @property
    def is_sound(self) -> bool:
        """Whether it seems to have all variables, however noisy and whatever their graph."""
        return self.repeatable == self.latents and not self.lacks_some


@dataclass(frozen=True)
class RareFitter:
    """Of features (2, pairs, features). It fits all of them, since halves are its test.

    Attributes:
        held: So many of the first are those that the other methods are checked on.
        target: Of each pair, if the user knows them.
    """

    pair: Tensor
    held: int
    is_first_half: Booleans
    target: Integers | None
    latents: int | None
    seed: int

    @cached_property
    def first_search(self) -> Search:
        return self._search(np.arange(self.pair.shape[1]), 0)

    @property
    def count(self) -> int:
        """As the first search finds it."""
        return len(self.first_search.found) if self.target is None else int(self.target.max())

    @cached_property
    def second_search(self) -> Search:
        return self._search(np.arange(self.pair.shape[1]), 1)

    def finds_more_than(self, latents: int) -> bool:
        """Two searches will hardly both invent a variable."""
        if self.target is not None:
            return False
        return self.count > latents and len(self.second_search.found) > latents

    @property
    def can_fit(self) -> bool:
        if self.target is not None:
            return True
        return self.count > 0 and len(self._chosen(self.first_search)) >= (self.latents or 2)

    def _search(self, rows: Integers, restart: int) -> Search:
        rng = np.random.default_rng(seed_of_restart(self.seed, restart))
        return Search(self._centred(_spread(rows, MOST_PAIRS)), rng)

    def _chosen(self, search: Search) -> list[Direction]:
        """At least two, of which the halves will doubt any that the search had rejected."""
        return search.best(self.latents or max(2, len(search.found)))

    def _starts(self, restarts: int) -> list[list[Direction]]:
        """Of several searches, the clearest of each count from the median up.

        Among equal counts the misfit would not do, since a folded variable has less of it.
        """
        rows = np.arange(self.pair.shape[1])
        searches = [self.first_search]
        if restarts > 1:
            searches.append(self.second_search)
        searches += [self._search(rows, i) for i in range(2, restarts)]
        found = [each for each in map(self._chosen, searches) if len(each) >= (self.latents or 2)]
        counts = sorted(map(len, found))
        return [
            min((each for each in found if len(each) == count), key=_total_change)
            for count in sorted({*counts[len(counts) // 2 :]})
        ]

    def _fit_from(
        self, rows: Integers, directions: list[Direction]
    ) -> tuple[Solution, RareChanges, Checks]:
        solution = self._solve(rows, directions)
        sizes = Sizes(self.pair.shape[2], solution.variables.shape[1])
        model = RareChanges(MethodSpec(), sizes).requires_grad_(False)
        model.take(solution, as_array(self.pair[0, rows]).mean(axis=0), self.pair[0, rows])
        return solution, model, run_checks(model, self.pair, self.held, is_nonlinear=True)

    def fit(self, restarts: int) -> Rare:
        """With the count whose mechanisms leave least of the changes."""
        rows = _spread(np.arange(self.pair.shape[1]), MOST_SOLVED)
        starts = self._starts(restarts) if self.target is None else [[]]
        fits = (self._fit_from(rows, directions) for directions in starts)
        solution, model, checks = min(fits, key=lambda each: each[2].misfit)
        pair = self._centred(rows)
        z = pair @ solution.variables
        agreement = agreement_of(z[0], self.is_first_half, partial(self._refit, x=pair[0]))
        target = model.infer_targets(*self.pair[:, rows]).numpy()
        noise = np.median(np.abs(z[1] - z[0])[_is_quiet(target)], axis=0) / MEDIAN_SIZE
        checked = _spread(np.arange(len(rows)), MOST_PAIRS)
        left_out = _check_left_out(pair[:, checked], z[:, checked])
        if self.finds_more_than(z.shape[2]):  # The curves' remainder hides a faint variable.
            left_out = [each for each in left_out if each.code != LEFT_OUT] + [Check(LEFT_OUT)]
        failed = [
            *check_agreement(agreement),
            *left_out,
            *_check_counts(checks.targeted),
            *exceeded("noisy", noise, MAX_NOISE),
            *_check_responses(z, target, solution.edges),
            *check_edges(solution.edges.graph, solution.edges.chances, "pairs"),
        ]
        return Rare(
            RARE_CHANGES,
            MethodSpec(),
            model.sizes,
            model,
            loss=checks.misfit,
            losses=[checks.misfit],
            checks=replace(checks, noise=noise),
            agreement=agreement,
            edges=solution.edges,
            failed=failed,
        )

    def _centred(self, rows: Integers) -> Floats:
        pair = as_array(self.pair[:, torch.from_numpy(rows)])
        return pair - pair[0].mean(axis=0)

    def _solve(self, rows: Integers, directions: list[Direction]) -> Solution:
        if self.target is None:
            return solve(self._centred(rows), directions)
        return solve_with_targets(self._centred(rows), self.target[rows])

    def _refit(self, is_used: Booleans, x: Floats) -> Floats | None:
        """As it counts for itself, so that a variable which half the pairs miss is doubted."""
        rows = _spread(np.flatnonzero(is_used), MOST_SOLVED)
        directions = []
        if self.target is None:
            directions = self._search(rows, 0).found
            if not directions:
                return None
        elif len(np.setdiff1d(self.target, self.target[rows])):
            return None
        return x @ self._solve(rows, directions).variables


def _total_change(directions: list[Direction]) -> float:
    return sum(each.moves.change for each in directions)


def _spread(rows: Integers, most: int) -> Integers:
    """Evenly through them, since the first may all be of the groups that are held out."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def _is_quiet(target: Integers) -> Booleans:
    """The pairs without an intervention, or all if those are too few for a median."""
    return (target == 0) | ((target == 0).sum() < MIN_TARGETED)


def _check_counts(targeted: Integers) -> list[Check]:
    rare = np.flatnonzero(targeted < MIN_TARGETED).tolist()
    return [Check("few_interventions", rare, int(targeted.min()), MIN_TARGETED)] if rare else []


def _check_left_out(pair: Floats, z: Floats) -> list[Check]:
    """The most that lasts within a pair and is no curve of the variables, and whether it moves."""
    count = z.shape[1]
    left = residuals(z, pair, min(CURVE_FEATURES, count // 8))
    variances, axes = np.linalg.eigh(shared_covariance(left))
    share = variances[-1] * z.shape[2] / (pair[0].var(axis=0).sum() - left[0].var(axis=0).sum())
    if share <= MAX_LEFT_OUT:
        return []
    partners = np.random.default_rng(0).permutation(count)
    codes = (left @ axes[:, -1], *z.transpose(2, 0, 1))
    rate, *usual = (Moves.of(code, partners).rate(np.ones(count, bool), FAR) for code in codes)
    code = "nuisance" if rate < NUISANCE_RATE * np.median(usual) else LEFT_OUT
    return [Check(code, (), share, MAX_LEFT_OUT)]


def _check_responses(z: Floats, target: Integers, edges: Edges) -> list[Check]:
    """That each effect follows its cause's interventions. Under a hidden cause it does not."""
    changes = z[1] - z[0]
    links = []
    for i, j in np.argwhere(edges.graph).tolist():
        parents = np.flatnonzero(edges.graph[:, j]).tolist()
        moved = changes[np.isin(target - 1, edges.ancestors(j))]
        responses = np.linalg.lstsq(moved[:, parents], moved[:, j], rcond=None)[0]
        if responses[parents.index(i)] / edges.slopes[i, j] < LEAST_RESPONSE:
            links.append((i, j, abs(float(edges.slopes[i, j]))))
    largest = max((size for _, _, size in links), default=0)
    return [Check("correlated_noises", (), largest, MAX_DEPENDENCE, links)] if links else []
