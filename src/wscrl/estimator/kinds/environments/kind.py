"""Environments are fitted from their moments, and by ever larger encoders while those fail.

Those methods take rows to be independent, and each variable to lie along a line. Where the data
show otherwise, the environments' mean shifts are used instead.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.methods import AUTO, METHODS, InvariantSpec, MethodSpec
from wscrl.config.own import MAX_LATENTS
from wscrl.data.features import Features
from wscrl.data.kinds import Environments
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
from wscrl.estimator.halves import Mask, Units, agreement_of, check_agreement
from wscrl.estimator.kinds.base import (
    IMAGE_LEEWAY,
    MOST_OBSERVATIONS,
    SCM_ROWS,
    Kind,
    Options,
    Proposal,
    Result,
)
from wscrl.estimator.kinds.environments.checks import run_checks
from wscrl.estimator.kinds.environments.mean_shifts import MEAN_SHIFTS, Shifted, ShiftFitter
from wscrl.estimator.outliers import check_outliers, outlying_rows
from wscrl.estimator.restarts import ALL_DIVERGED, Candidate, losses_of
from wscrl.estimator.scm import fit_scm
from wscrl.io.environment_files import UserEnvironments
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.unpaired.invariance.mechanisms import EXACT, Solution, solve
from wscrl.methods.unpaired.invariance.model import InvariantNoise
from wscrl.methods.unpaired.invariance.moments import Moments
from wscrl.progress import logger

INVARIANT_NOISE = "invariant-noise"
HELD_OUT = 7  # Every so many rows of each environment.
MOST_SEARCHED = 101  # Environments. With more, some share a target, and the moments take minutes.
FEATURE_ROWS = 10_000  # That give the features' scales and the loadings.
# These were tuned on the families of `environments`, and are in nats.
GOOD_ENOUGH = 0.04  # The misfit at which no larger encoder is tried.
MARGIN = 0.004  # What a larger one must gain in held-out loss.
PROMISING = 0.05  # What a shallow flow must gain for a deep one to be tried.
# Of a blind classifier's loss. Below it, any classifier tells the environments apart.
LEAST_OVERLAP = 0.3
# For gently curved data, whose faint components are noisy but tell of the curves.
SHALLOW = {"encoder": "flow", "layers": 3, "spread": 4, "thickness": 0.1, "learning_rate": 0.01}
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
        self.features = Features(data.x.shape[1:], is_screen=data.screen is not None)
        kept = self._draw_rows()
        self.features.fit(data.x[kept[:FEATURE_ROWS]])
        x = self.features.encode(data.x[kept])
        environment = data.environment[kept]
        if not x[environment == 0].std(dim=0).any():
            raise InputError(f"Nothing varies in the reference, {data.titles[0]!r}. Name another.")
        units = Units.of(data.x, data.environment, data.group).among(kept)
        in_order = kept.argsort()
        self.shift_fitter = ShiftFitter(
            x[in_order],
            environment[in_order],
            None if data.group is None else data.group[kept[in_order]],
            units.share(1 / 2, options.seed)[in_order],
            options.latents,
            self._sizes(0).given,
        )
        self.drift = self.shift_fitter.shifts.drift
        self.are_related = units.are_related or self.drift.is_serial
        if self.are_related:
            is_held = units.share(1 / HELD_OUT, options.seed)
        else:
            is_held = _every_so_many(environment)
        labels, held = torch.from_numpy(environment), torch.from_numpy(is_held)
        self.splits = (
            Environments(x[~held], labels[~held]),
            Environments(x[held], labels[held]),
        )
        self.x, self.environment = cast(tuple[Tensor, Tensor], self.splits[0])
        self.method = INVARIANT_NOISE if options.method == AUTO else options.method
        self.specs = options.specs or [METHODS[self.method].spec()]
        self.chooses_encoder = (
            self.method == INVARIANT_NOISE and cast(InvariantSpec, self.specs[0]).encoder == "auto"
        )

    @cached_property
    def linear_model(self) -> Solution:
        moments = Moments.of(self.x.numpy(), self.environment.numpy())
        return solve(moments, None, self._sizes(0).given)

    def propose(self) -> list[Proposal[Candidate]]:
        if self._takes_shifts():
            sizes = self._sizes(self._checked(self.shift_fitter.count))
            return [Proposal(MEAN_SHIFTS, partial(self.shift_fitter.fit, sizes, self.data.titles))]
        if self.drift.is_serial:
            self.report([Check("drift")])
        train = partial(self._train, self._sizes(self._count()))
        if not self.chooses_encoder:
            return [Proposal(self.method, partial(train, self._restarted()))]
        least_loss = LEAST_OVERLAP * np.log(len(self.data.titles))

        def is_unguided(linear: Candidate, _: Candidate) -> bool:
            """Where environments hardly overlap, a classifier's loss can guide no encoder."""
            return not least_loss < _loss(linear) < math.inf

        def beats_moments(linear: Candidate, moments: Candidate) -> bool:
            is_worse = _misfit(moments) < _misfit(linear) and _gain(linear, moments) < MARGIN
            return not (is_worse or is_unguided(linear, moments))

        moments = [self.specs[0].model_copy(update={"encoder": "moments"})]
        return [
            Proposal(
                "the moments",
                partial(train, moments),
                suffices=lambda best: _misfit(best) <= EXACT or _model(best).is_ill_conditioned,
            ),
            Proposal(
                "a linear map",
                partial(train, self._encoders({"encoder": "linear"}, steps=0.2, batch=4)),
                suffices=_is_good_enough,
                beats=beats_moments,
                is_dead_end=is_unguided,
            ),
            Proposal(
                "a shallow flow",
                partial(train, self._encoders(SHALLOW, steps=0.4)),
                suffices=_is_good_enough,
                beats=lambda new, best: _gain(new, best) > MARGIN,
                is_dead_end=lambda new, best: _gain(new, best) <= PROMISING,
            ),
            Proposal(
                "a deep flow",
                partial(train, self._encoders({"encoder": "flow"})),
                beats=lambda new, best: (
                    _gain(new, best) > -PROMISING and _misfit(new) < _misfit(best)
                ),
            ),
        ]

    def check(self, best: Candidate) -> Result:
        if best.has_diverged:
            raise InputError(ALL_DIVERGED)
        if isinstance(best, Shifted):
            return self._result_of_shifts(best)
        leeway = IMAGE_LEEWAY if self.features.is_image else 1
        found = run_checks(best.model, self._sizes(best.latents), self.splits, leeway)
        checks = found.failed(self.data.titles)
        if self.chooses_encoder and best.spec in self._encoders({"encoder": "flow"}):
            checks.append(Check("deep_flow"))
        agreement = self._agreement(best)
        diagnostics = Diagnostics(
            None,
            edge_records(found.graph, found.effects, found.chances, found.p_values),
            environments=self._records(found.targets, (found.changes * found.targets).sum(axis=1)),
            crosstalk=found.crosstalk.tolist(),
            agreement=agreement.tolist(),
        )
        confidence = EXACTLY_LINEAR if self.linear_model.misfit <= EXACT else ROUGHLY_LINEAR
        checks += check_agreement(agreement)
        return self._result(best, checks, confidence, diagnostics, found.graph, found.labels)

    def _takes_shifts(self) -> bool:
        """Refuses if that method is asked for, or groups need it, and it finds too little."""
        fitter = self.shift_fitter
        if self.options.method not in (AUTO, MEAN_SHIFTS):
            return False
        if fitter.can_fit:
            is_needed = self.options.method == MEAN_SHIFTS or self.are_related
            return is_needed or (fitter.has_levels and not self._do_moments_suffice())
        if self.options.method == MEAN_SHIFTS or self.data.group is not None:
            raise InputError(
                f"The means of {fitter.shifts.is_shifted.sum()} environment(s) differ from the "
                "reference's by more than groups or stretches of a run differ among themselves. "
                "Each of at least two variables needs one that shifts it alone. With --method "
                "invariant-noise, rows are taken to be independent."
            )
        return False

    def _do_moments_suffice(self) -> bool:
        """Whether they too take the levels for one variable, or else explain everything."""
        # Counts are far from Gaussian, and too noisy for a covariance of each guide.
        if len(self.data.titles) > MOST_SEARCHED or self.data.screen:
            return False
        targets = (self.linear_model.targets, self.shift_fitter.solution.targets)
        by_moments, by_shifts = (sorted(each.T.tolist()) for each in targets)
        return self.linear_model.misfit <= EXACT or (
            by_moments == by_shifts and not self.options.targets
        )

    def _result_of_shifts(self, best: Shifted) -> Result:
        if self.drift.directions:
            logger.info(f"set aside {self.drift.directions} direction(s) that drift within runs")
        edges = best.solution.edges
        diagnostics = Diagnostics(
            None,
            edge_records(edges.graph, np.abs(edges.slopes), edges.chances, edges.p_values),
            environments=self._records(best.solution.targets, best.changes),
            crosstalk=best.crosstalk.tolist(),
            agreement=best.agreement.tolist(),
            drifting_directions=self.drift.directions,
        )
        labels = list(range(best.latents))
        return self._result(best, best.failed, BY_SHIFTS, diagnostics, edges.graph, labels)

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
        fitter = self.shift_fitter
        reference = self.x[self.environment == 0][:FEATURE_ROWS]

        def refit(rows: Mask) -> Floats:
            moments = Moments.of(fitter.x.numpy()[rows], fitter.environment[rows])
            return reference.numpy() @ solve(moments, best.latents, fitter.given).unmixing

        return agreement_of(
            best.model.represent(reference)[..., 0].numpy(), fitter.is_first_half, refit
        )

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

    def _draw_rows(self) -> Integers:
        """The rows to use, shuffled."""
        x, environment = self.data.x, self.data.environment
        rows = np.random.default_rng(self.options.seed).permutation(len(x))
        groups = [rows[environment[rows] == e] for e in range(len(self.data.titles))]
        # A gene that few cells express would make outliers of those.
        if not (self.features.is_image or self.data.screen):
            # Within each environment, since an intervention may well go far beyond the others.
            far = sorted(row for group in groups for row in group[outlying_rows(x[group])])
            self.report(check_outliers(far, "Rows"))
            groups = [group[~np.isin(group, far)] for group in groups]
        groups = [group[: MOST_OBSERVATIONS // len(groups)] for group in groups]
        return rows[np.isin(rows, np.concatenate(groups))]

    def _sizes(self, latents: int) -> EnvironmentSizes:
        targets = self.options.targets.of if self.options.targets else None
        count = len(self.data.titles)
        return EnvironmentSizes(self.features.width, latents, environments=count, targets=targets)

    def _restarted(self) -> list[MethodSpec]:
        restarts = self.options.restarts if METHODS[self.method].trained else None
        return [*self.specs] * (restarts or 1)

    def _encoders(
        self, changes: Mapping[str, object], steps: float = 1, batch: int = 1
    ) -> list[MethodSpec]:
        """Each restart's settings with these changes, and its steps and batch size multiplied."""
        specs: list[MethodSpec] = []
        for spec in cast(list[InvariantSpec], self._restarted()):
            sized = {
                "steps": max(20, round(steps * spec.steps)),
                "batch_size": batch * spec.batch_size,
            }
            specs.append(spec.model_copy(update={**sized, **changes}))
        return specs

    def _train(self, sizes: EnvironmentSizes, specs: Sequence[MethodSpec]) -> Candidate:
        """The restart with the lowest held-out loss."""
        runs = sorted(self.train(self.method, specs, sizes), key=lambda run: run.loss or 0)
        return replace(runs[0], losses=losses_of(runs))


def _every_so_many(environment: Integers) -> Mask:
    is_held = np.zeros(len(environment), bool)
    for e in np.unique(environment):
        is_held[np.flatnonzero(environment == e)[::HELD_OUT]] = True
    return is_held


def _model(candidate: Candidate) -> InvariantNoise:
    return cast(InvariantNoise, candidate.model)


def _misfit(candidate: Candidate) -> float:
    """The most that an environment changes beside its targets."""
    return float(_model(candidate).misfit)


def _is_good_enough(candidate: Candidate) -> bool:
    return _misfit(candidate) <= GOOD_ENOUGH


def _loss(candidate: Candidate) -> float:
    return cast(float, candidate.loss)


def _gain(new: Candidate, best: Candidate) -> float:
    return _loss(best) - _loss(new)
