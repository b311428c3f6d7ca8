"""Environments are fitted from their moments, and by ever larger encoders while those fail.

Those methods take rows to be independent, and each variable to lie along a line. Where the data
show otherwise, the environments' mean shifts are used instead.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from torch import Tensor

from wscrl.arrays import Adjacency, Booleans, Floats
from wscrl.config.methods import AUTO, METHODS
from wscrl.config.own import MAX_LATENTS
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.diagnostics import (
    Confidence,
    Diagnostics,
    edge_records,
    environment_records,
    loadings_of,
    reconstruction_error,
)
from wscrl.estimator.halves import agreement_of, check_agreement
from wscrl.estimator.kinds.base import (
    IMAGE_LEEWAY,
    SCM_ROWS,
    Kind,
    Options,
    Proposal,
    Result,
)
from wscrl.estimator.kinds.environments.checks import run_checks
from wscrl.estimator.kinds.environments.encoders import Encoders
from wscrl.estimator.kinds.environments.mean_shifts import MEAN_SHIFTS, Shifted, ShiftFitter
from wscrl.estimator.kinds.environments.preparing import FEATURE_ROWS, prepare
from wscrl.estimator.restarts import ALL_DIVERGED, Candidate
from wscrl.estimator.scm import fit_scm
from wscrl.evaluation.finders.choice import graph_of_model
from wscrl.io.environment_files import UserEnvironments
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.unpaired.invariance.mechanisms import EXACT, Solution, solve
from wscrl.methods.unpaired.invariance.model import InvariantNoise
from wscrl.methods.unpaired.invariance.moments import Moments
from wscrl.methods.unpaired.mean_shifts.shifts import Shifts
from wscrl.nn.random_features import as_array

MOST_SEARCHED = 101  # Environments. With more, some share a target, and the moments take minutes.
EXACTLY_LINEAR = Confidence(
    "sure", "a linear model of so many variables explains every environment"
)
ROUGHLY_LINEAR = Confidence(
    "fairly sure", "the environments change so many directions, but the data are curved or noisy"
)
BY_SHIFTS = Confidence("fairly sure", "the environments' shifts fall into so many groups")


class EnvironmentsKind(Kind[UserEnvironments, Candidate]):
    """Environment 0 is the reference."""

    name = "environments"

    def __init__(self, data: UserEnvironments, options: Options) -> None:
        super().__init__(data, options)
        prepared = prepare(data, options.seed)
        self.report(prepared.failed)
        self.features = prepared.features
        rows = prepared.in_order
        shifts = Shifts.of(as_array(rows.x), rows.environment, rows.group, rows.original)
        if data.screen and options.method in (AUTO, MEAN_SHIFTS):
            self.options = _without_inert_targets(options, shifts.is_shifted)
        self.shift_fitter = ShiftFitter(
            rows, shifts, options.latents, self._sizes(0).given, data.screen is not None
        )
        self.drift = shifts.drift
        self.are_related = prepared.units.are_related or self.drift.is_serial
        self.splits = prepared.split(self.are_related, options.seed)
        self.x, self.environment = cast(tuple[Tensor, Tensor], self.splits[0])
        self.encoders = Encoders(options, self.train)

    @cached_property
    def linear_model(self) -> Solution:
        moments = Moments.of(self.x.numpy(), self.environment.numpy())
        return solve(moments, None, self._sizes(0).given)

    def propose(self) -> list[Proposal[Candidate]]:
        if self._takes_shifts():
            sizes = self._sizes(self._checked(self.shift_fitter.count))
            return [Proposal(MEAN_SHIFTS, partial(self.shift_fitter.fit, sizes, self.data.titles))]
        if self.drift.is_serial and not self._is_exact():
            self.report([Check("drift")])
        return self.encoders.proposals(self._sizes(self._count()))

    def check(self, best: Candidate) -> Result:
        if best.has_diverged:
            raise InputError(ALL_DIVERGED)
        if isinstance(best, Shifted):
            return self._result_of_shifts(best)
        leeway = IMAGE_LEEWAY if self.features.is_image else 1
        found = run_checks(best.model, self._sizes(best.latents), self.splits, leeway)
        checks = found.failed(self.data.titles)
        graph = found.graph
        if METHODS[best.method].own_finder == "explicit":
            graph = graph_of_model(best.model, best.latents)
        if self.encoders.is_deep_flow(best):
            checks.append(Check("deep_flow"))
        agreement = self._agreement(best)
        diagnostics = Diagnostics(
            None,
            edge_records(graph, found.effects, found.chances, found.p_values),
            environments=self._records(found.targets, (found.changes * found.targets).sum(axis=1)),
            crosstalk=found.crosstalk.tolist(),
            agreement=agreement.tolist(),
        )
        confidence = EXACTLY_LINEAR if self.linear_model.misfit <= EXACT else ROUGHLY_LINEAR
        checks += check_agreement(agreement)
        return self._result(best, checks, confidence, diagnostics, graph, found.labels)

    def _takes_shifts(self) -> bool:
        """Refuses if that method is asked for, or groups need it, and it finds too little."""
        fitter = self.shift_fitter
        if self.options.method not in (AUTO, MEAN_SHIFTS):
            return False
        is_asked = self.options.method == MEAN_SHIFTS
        is_needed = is_asked or self.are_related or fitter.is_screen
        if not is_asked and (is_needed or fitter.has_levels) and self._is_exact():
            return False
        if not fitter.obstacle:
            return is_needed or (fitter.has_levels and not self._do_moments_see_levels())
        if is_asked or self.data.group is not None:
            raise InputError(
                f"{fitter.obstacle} With --method invariant-noise, rows count as independent."
            )
        return False

    @property
    def _can_search(self) -> bool:
        return len(self.data.titles) <= MOST_SEARCHED and not self.data.screen

    def _is_exact(self) -> bool:
        """Whether the moments explain everything, and with no change that chance could give."""
        if not self._can_search or self.linear_model.misfit > EXACT:
            return False
        return not self.drift.directions and self.shift_fitter.confirms(self.linear_model.targets)

    def _do_moments_see_levels(self) -> bool:
        if not self._can_search or self.options.targets:
            return False
        by_moments = sorted(self.linear_model.targets.T.tolist())
        return bool(by_moments == sorted(self.shift_fitter.solution.targets.T.tolist()))

    def _result_of_shifts(self, best: Shifted) -> Result:
        edges = best.solution.edges
        diagnostics = Diagnostics(
            None,
            edge_records(edges.graph, np.abs(edges.slopes), edges.chances, edges.p_values),
            environments=self._records(best.solution.targets, best.changes),
            crosstalk=best.crosstalk.tolist(),
            agreement=best.agreement.tolist(),
        )
        labels = list(range(best.latents))
        checks = best.failed + self._check_merges(best)
        return self._result(best, checks, BY_SHIFTS, diagnostics, edges.graph, labels)

    def _check_merges(self, best: Shifted) -> list[Check]:
        """Where levels are the exception, the moments must see no more variables than the means."""
        merged = np.flatnonzero(best.solution.targets.sum(axis=0) > 1).tolist()
        is_told = any(check.code == "unalike_levels" for check in best.failed)
        if is_told or self.options.targets or self.shift_fitter.has_levels or not self._can_search:
            return []
        is_doubted = merged and len(self.linear_model.labels) > best.latents
        return [Check("unalike_levels", merged)] if is_doubted else []

    def _result(
        self,
        best: Candidate,
        checks: list[Check],
        confidence: Confidence,
        diagnostics: Diagnostics,
        graph: Adjacency,
        labels: list[int],
    ) -> Result:
        """`labels` are the variables' numbers among the given targets, or -1."""
        error = reconstruction_error(best.model, cast(Tensor, self.splits[1].x))
        reference = self.x[self.environment == 0]
        given = self.options.targets.variables if self.options.targets else []
        return Result(
            checks,
            confidence,
            replace(diagnostics, reconstruction_error=error),
            fit_scm(best.model, reference[:SCM_ROWS], graph),
            stability=graph.astype(float),
            loadings=loadings_of(best.model, self.features, reference[:FEATURE_ROWS]),
            names={f"z{i}": given[k] for i, k in enumerate(labels) if given and k >= 0},
        )

    def _records(self, targets: Adjacency, changes: Floats) -> list[dict[str, Any]]:
        rows = np.bincount(self.data.environment)
        return environment_records(self.data.titles, rows, targets, changes)

    def _agreement(self, best: Candidate) -> Floats:
        """Only of a fit from the moments, since any other would be trained twice more."""
        if not isinstance(best.model, InvariantNoise) or best.model.phases:
            return np.zeros(0)
        ordered = self.shift_fitter.rows
        reference = self.x[self.environment == 0][:FEATURE_ROWS]

        # Where environments have several targets, the search for those is the frail part.
        targets = best.model.targets.numpy()
        given = targets[:, targets.any(axis=0)] if targets.sum(axis=1).max() > 1 else None

        def refit(rows: Booleans) -> Floats:
            moments = Moments.of(ordered.x.numpy()[rows], ordered.environment[rows])
            return reference.numpy() @ solve(moments, best.latents, given).unmixing

        z = best.model.represent(reference)[..., 0].numpy()
        return agreement_of(z, ordered.is_first_half, refit)

    def _count(self) -> int:
        """The number of directions in which the environments' means and covariances differ."""
        shown = len(self.linear_model.labels)
        count = self._checked(self.options.latents or shown)
        if self.linear_model.misfit <= EXACT and shown > count:
            subject = {"subject": "environments"}
            self.report([Check("more_variables", (), shown, count, details=subject)])
        return count

    def _checked(self, count: int) -> int:
        targets = self.options.targets
        if targets and count < len(targets.variables):
            raise InputError(
                f"The targets name {len(targets.variables)} variables, but there are {count} "
                "latents."
            )
        if targets and count < 2:
            raise InputError(
                "The targets name only one variable. List every environment's, since one that is "
                "not listed has none."
            )
        if count < 2:
            raise InputError(
                f"The environments show {count} variable(s); give --latents from 2 up."
            )
        if count > min(self.features.width, MAX_LATENTS):
            raise InputError(
                f"{count} latents are too many: there are {self.features.width} features, and the "
                f"limit is {MAX_LATENTS}."
            )
        return count

    def _sizes(self, latents: int) -> EnvironmentSizes:
        targets = self.options.targets.of if self.options.targets else None
        count = len(self.data.titles)
        return EnvironmentSizes(self.features.width, latents, environments=count, targets=targets)


def _without_inert_targets(options: Options, is_shifted: Booleans) -> Options:
    """Most genes that a screen targets do nothing. Their guides are then reported as idle."""
    if not options.targets:
        return options
    active = options.targets.among(is_shifted)
    if len(active.variables) < 2:
        raise InputError(
            f"The guides of only {len(active.variables)} of the targets differ from the controls, "
            "and a fit needs two."
        )
    return replace(options, targets=active)
