"""Pairs are fitted in closed form, and by networks only if that fails the checks."""

from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor

from wscrl.config.methods import AUTO, METHODS, MethodSpec, PlusSpec
from wscrl.config.own import MAX_LATENTS, check_sizes
from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.defaults import MOST_SEARCHED, RESTARTS, specs_for_pairs
from wscrl.estimator.diagnostics import Confidence, loadings_of, reconstruction_error
from wscrl.estimator.kinds.base import IMAGE_LEEWAY, SCM_ROWS, Kind, Options, Proposal, Result
from wscrl.estimator.kinds.pairs.checks import Checked, check_order, check_single, run_checks
from wscrl.estimator.kinds.pairs.closed_form import SHIFTS, ClosedForms, best_of
from wscrl.estimator.kinds.pairs.dimension import estimate_latents
from wscrl.estimator.kinds.pairs.graph import diagnose, stable_graph
from wscrl.estimator.kinds.pairs.preparing import prepare, split
from wscrl.estimator.restarts import ALL_DIVERGED, Candidate, losses_of
from wscrl.estimator.scm import fit_scm
from wscrl.io.pair_files import UserPairs
from wscrl.methods.base import Sizes

HELD_SHARE = 0.15  # Which leaves 30 of the fewest pairs that are taken.
MOST_HELD = 10_000  # Any further pairs serve training.
# Of the variance. A restart whose decoding misses so much more than the best has lost a variable.
LOST_SHARE = 0.05
HOPELESS = {"not_paired", "never_moved"}  # No network mends data that fail these checks.


class PairsKind(Kind[UserPairs, Checked]):
    """`pair` holds the features, (2, pairs, features), of which the first `held` are held out."""

    name = "pairs"

    def __init__(self, data: UserPairs, options: Options) -> None:
        super().__init__(data, options)
        self.features, self.pair, failed = prepare(data, options.latents, options.seed)
        self.report(failed)
        self.held = min(MOST_HELD, round(HELD_SHARE * self.pair.shape[1]))
        self.splits = split(self.pair, self.held)
        self.closed_forms = ClosedForms(self.pair, self.held, options.seed)
        # Images' principal components curl too strongly for closed forms.
        self.is_components = self.features.is_image and isinstance(self.features, Features)

    def propose(self) -> list[Proposal[Checked]]:
        method = self.options.method
        latents = self._count()
        networks = Proposal(
            "networks, since no fit in closed form passes the checks",
            partial(self._train, "ilcm-plus" if method == AUTO else method, latents),
            beats=lambda new, best: new.checks.worst_ratio < best.checks.worst_ratio,
        )
        if method not in (AUTO, SHIFTS) or self.options.specs or not self.closed_forms.tried:
            return [networks]
        closed_form = Proposal("closed forms", self._refit, lambda best: best.checks.passed)
        if method == SHIFTS or self._failed & HOPELESS:
            return [closed_form]
        return [closed_form, networks]

    def check(self, best: Checked) -> Result:
        check_sizes(len(self.data.x), self.features.width, best.latents)
        model, held_out = best.model, self.pair[:, : self.held]
        graph, stability = stable_graph(best, self.pair)
        scm = fit_scm(model, self.pair[0, :SCM_ROWS], graph)
        diagnostics = diagnose(best, scm, held_out)
        is_counted = best.checks.passed or self.closed_forms.largest_passing > 0
        checks = _check_method(best)
        if "not_paired" not in self._failed:  # Or every check would fail, and bury the reason.
            checks += check_order(model, self.pair[:, :MOST_HELD])
            checks += best.checks.of_variables()
            if _finds_edges(best.method):
                checks += best.checks.of_graph(graph)
            checks += check_single(diagnostics.single_share)
            if not (self.options.latents or is_counted):
                checks.append(Check("no_count_passes"))
        loadings = loadings_of(model, self.features, held_out[0])
        return Result(checks, _confidence(best, is_counted), diagnostics, scm, stability, loadings)

    @property
    def _failed(self) -> set[str]:
        return {check.code for check in self.data_checks}

    def _count(self) -> int | None:
        """The largest whose closed form passes. The search's fits are the first candidates."""
        method, latents = self.options.method, self.options.latents
        if latents and not self.is_components:
            self.report(self.closed_forms.check_count(latents))
        is_needed = method == AUTO or not latents
        if method == SHIFTS or (is_needed and not self.is_components):
            self.closed_forms.search(latents)
        return latents or self.closed_forms.largest_passing or None

    def _refit(self) -> Checked:
        """The search's best fit, or `pair-lines` if that does better, with further seeds."""
        options = self.options
        best = best_of(self.closed_forms.tried)
        if options.method == AUTO:
            lines = self.closed_forms.fit("pair-lines", MethodSpec(), best.latents, options.seed)
            best = best_of([best, lines]) if lines else best
        return self.closed_forms.restart(best, options.restarts or RESTARTS, options.workers)

    def _train(self, method: str, latents: int | None) -> Checked:
        """The first of the ranked restarts that passes the checks, or else the first of all."""
        latents = latents or self._count_nonlinear()
        _, pairs, features = self.pair.shape
        restarts = self.options.restarts
        specs = [*self.options.specs] * (restarts or 1)
        specs = specs or specs_for_pairs(method, latents, pairs, self.is_components, restarts)
        runs = self.train(method, specs, Sizes(features, latents))
        is_nonlinear = METHODS[method].trained
        if isinstance(specs[0], PlusSpec):  # It leaves its networks out for linear data.
            is_nonlinear = bool(runs[0].model.nonlinear)
        leeway = IMAGE_LEEWAY if self.is_components else 1
        candidates = [
            Checked.of(run, run_checks(run.model, self.pair, self.held, is_nonlinear, leeway))
            for run in ranked(runs, self.pair[0, : self.held])
        ]
        # A run that has merged two targets can still have the lowest loss.
        best = next((each for each in candidates if each.checks.passed), candidates[0])
        others = [each.model for each in candidates if each is not best]
        return replace(best, losses=losses_of(runs), others=others)

    def _count_nonlinear(self) -> int:
        count = estimate_latents(self.pair, self.is_components)
        if not 2 <= count <= MAX_LATENTS:
            raise InputError(f"The pairs show {count} variable(s); give --latents from 2 up.")
        check_sizes(self.pair.shape[1], self.features.width, count)
        return count


def ranked(restarts: list[Candidate], x: Tensor) -> list[Candidate]:
    """Those that did not diverge, the best first; `x` is held out.

    A run that folds a variable onto itself can have the lowest loss, but cannot be decoded.
    """
    finished = [run for run in restarts if not run.has_diverged]
    if not finished:
        raise InputError(ALL_DIVERGED)
    finished.sort(key=lambda run: run.loss or 0)
    errors = np.nan_to_num([reconstruction_error(r.model, x) or 0 for r in finished], nan=np.inf)
    return [finished[i] for i in np.argsort(errors > errors.min() + LOST_SHARE, kind="stable")]


def _confidence(best: Checked, is_counted: bool) -> Confidence:
    if not is_counted:
        return Confidence("unsure", "no count passes the checks")
    if best.checks.is_nonlinear:
        return Confidence("fairly sure", "the data are curved, and this count passes the checks")
    reason = "so many directions last within a pair, and each has its own interventions"
    return Confidence("sure", reason)


def _finds_edges(method: str) -> bool:
    return METHODS[method].own_finder not in (None, "empty")


def _check_method(best: Candidate) -> list[Check]:
    if not _finds_edges(best.method):
        return [Check("no_finder", details={"method": best.method})]
    if best.method == "elcm" and best.latents > MOST_SEARCHED:
        return [Check("elcm_search", (), best.latents, MOST_SEARCHED)]
    return [Check("elcm_unsteady")] if best.method == "elcm" else []
