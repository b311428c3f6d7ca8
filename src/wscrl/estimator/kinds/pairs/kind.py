"""Pairs are fitted in closed form, then by their rare changes, and last by networks."""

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
from wscrl.estimator.diagnostics import Confidence, edge_records, loadings_of, reconstruction_error
from wscrl.estimator.halves import check_agreement
from wscrl.estimator.kinds.base import IMAGE_LEEWAY, SCM_ROWS, Kind, Options, Proposal, Result
from wscrl.estimator.kinds.pairs.checks import Checked, check_order, check_single, run_checks
from wscrl.estimator.kinds.pairs.closed_form import SHIFTS, ClosedForms, best_of
from wscrl.estimator.kinds.pairs.dimension import estimate_latents
from wscrl.estimator.kinds.pairs.graph import diagnose, stable_graph
from wscrl.estimator.kinds.pairs.known_targets import KnownTargets, with_their_count
from wscrl.estimator.kinds.pairs.preparing import MOST_HELD, prepare, split
from wscrl.estimator.kinds.pairs.rare_changes import LEFT_OUT, RARE_CHANGES, Rare, RareFitter
from wscrl.estimator.kinds.pairs.rivals import networks_beat, rare_beats
from wscrl.estimator.restarts import ALL_DIVERGED, Candidate, losses_of
from wscrl.estimator.scm import fit_scm
from wscrl.io.pair_files import UserPairs
from wscrl.methods.base import Sizes
from wscrl.methods.paired.rare_changes.search import MOST_VARIABLES

# Of the variance. A restart whose decoding misses so much more than the best has lost a variable.
LOST_SHARE = 0.05
HOPELESS = {"not_paired", "never_moved"}  # No network mends data that fail these checks.
# The variables of a closed form with a larger misfit are not exact, whatever the checks say.
EXACT_MISFIT = -2.4
BY_REDRAWS = Confidence("fairly sure", "so many directions have interventions of their own")


class PairsKind(Kind[UserPairs, Checked]):
    """`pair` holds the features, (2, pairs, features), of which the first `held` are held out."""

    name = "pairs"

    def __init__(self, data: UserPairs, options: Options) -> None:
        options = with_their_count(options)
        super().__init__(data, options)
        prepared = prepare(data, options.latents, options.seed)
        self.report(prepared.failed)
        self.features = prepared.features
        self.pair = prepared.pair
        self.held = prepared.held
        self.is_first_half = prepared.is_first_half
        self.are_related = prepared.are_related
        self.splits = split(self.pair, self.held)
        self.closed_forms = ClosedForms(self.pair, self.held, options.seed)
        self.known = options.targets and KnownTargets.of(options.targets, prepared.rows)
        target = self.known.target if self.known else None
        self.rare = RareFitter(
            self.pair, self.held, self.is_first_half, target, options.latents, options.seed
        )
        # Images' principal components curl too strongly for closed forms.
        self.is_components = self.features.is_image and isinstance(self.features, Features)

    def propose(self) -> list[Proposal[Checked]]:
        method = self.options.method
        rare = Proposal[Checked](
            "the pairs' rare changes",
            partial(self.rare.fit, self.options.restarts or RESTARTS),
            suffices=self._needs_no_networks,
            beats=self._known_targets_beat if self.known else rare_beats,
        )
        if method == RARE_CHANGES:
            if not self.rare.can_fit:
                raise InputError(f"{method} finds too few directions that interventions redraw.")
            return [rare]
        latents = self._count()
        networks = Proposal(
            "networks, since no fit in closed form passes the checks",
            partial(self._train, "ilcm-plus" if method == AUTO else method, latents),
            beats=lambda new, best: networks_beat(new, best) and not self._contradicts_targets(new),
        )
        if method not in (AUTO, SHIFTS) or self.options.specs:
            return [networks]
        tries_rare = method == AUTO and self._may_be_rare and self.rare.can_fit
        suffices = self._closed_form_suffices if tries_rare else self._needs_no_networks
        proposals = (
            [Proposal("closed forms", self._refit, suffices)] if self.closed_forms.tried else []
        )
        if method == SHIFTS:
            return proposals or [networks]
        if tries_rare:
            proposals.append(rare)
        return proposals if proposals and self._failed & HOPELESS else [*proposals, networks]

    @property
    def _may_be_rare(self) -> bool:
        is_small = (self.options.latents or self.closed_forms.largest_passing) < MOST_VARIABLES
        return is_small and "not_paired" not in self._failed

    def _closed_form_suffices(self, best: Checked) -> bool:
        is_exact = best.checks.misfit < EXACT_MISFIT and best.repeatable == best.latents
        is_doubted = self._shows_more_than(best) or self._contradicts_targets(best)
        return is_exact and best.checks.passed and not is_doubted

    def _known_targets_beat(self, new: Checked, best: Checked) -> bool:
        """A fit that used them gives way only to one that did without and passes every check."""
        is_sound = best.checks.passed and not best.checks.of_variables()
        return not is_sound or self._contradicts_targets(best) or rare_beats(new, best)

    def _contradicts_targets(self, candidate: Checked) -> bool:
        return bool(self.known and self.known.matched(candidate.model, self.pair)[1])

    def _needs_no_networks(self, best: Checked) -> bool:
        """They may straighten what a linear fit leaves bent, but learn related rows by heart."""
        if isinstance(best, Rare):
            is_clean = best.checks.passed and not best.failed
            return best.is_sound and (self.are_related or is_clean)
        return best.checks.passed

    def _shows_more_than(self, best: Checked) -> bool:
        """Whether something that it left out is still redrawn by interventions of its own."""
        is_counted = self.options.method == AUTO and not self.options.latents
        return is_counted and self._may_be_rare and self.rare.finds_more_than(best.latents)

    def check(self, best: Checked) -> Result:
        check_sizes(len(self.data.x), self.features.width, best.latents)
        result = self._result_of_rare(best) if isinstance(best, Rare) else self._result(best)
        if not self.known:
            return result
        names, failed = self.known.matched(best.model, self.pair)
        return replace(result, checks=result.checks + failed, names=names)

    def _result(self, best: Checked) -> Result:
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
            if self._shows_more_than(best):
                checks.append(Check(LEFT_OUT))
            checks += check_agreement(best.agreement)
        loadings = loadings_of(model, self.features, held_out[0])
        return Result(checks, _confidence(best, is_counted), diagnostics, scm, stability, loadings)

    def _result_of_rare(self, best: Rare) -> Result:
        edges, held_out = best.edges, self.pair[:, : self.held]
        scm = fit_scm(best.model, self.pair[0, :SCM_ROWS], edges.graph)
        diagnostics = replace(
            diagnose(best, scm, held_out),
            edges=edge_records(edges.graph, np.abs(edges.slopes), edges.chances, edges.p_values),
        )
        checks = check_order(best.model, self.pair[:, :MOST_HELD]) + best.failed
        if self.closed_forms.largest_passing > best.latents and not best.lacks_some:
            checks.append(Check(LEFT_OUT))  # The fit that it replaced had more, and passed.
        checks += check_single(diagnostics.single_share)
        loadings = loadings_of(best.model, self.features, held_out[0])
        return Result(checks, BY_REDRAWS, diagnostics, scm, edges.graph.astype(float), loadings)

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
        best = self.closed_forms.restart(best, options.restarts or RESTARTS, options.workers)
        return replace(best, agreement=self.closed_forms.agreement(best, self.is_first_half))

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
        if count < 2 and self.options.method == AUTO and self.rare.can_fit:
            count = max(2, self.rare.count)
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
