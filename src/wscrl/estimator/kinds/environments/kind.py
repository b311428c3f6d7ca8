"""Environments are fitted from their moments, and by ever larger encoders while those fail."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wscrl.arrays import Integers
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
    loadings_of,
    reconstruction_error,
)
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
from wscrl.estimator.outliers import check_outliers, outlying_rows
from wscrl.estimator.restarts import ALL_DIVERGED, Candidate, losses_of
from wscrl.estimator.scm import fit_scm
from wscrl.io.environment_files import UserEnvironments
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.unpaired.invariance.mechanisms import EXACT, solve
from wscrl.methods.unpaired.invariance.model import InvariantNoise
from wscrl.methods.unpaired.invariance.moments import Moments

INVARIANT_NOISE = "invariant-noise"
HELD_OUT = 7  # Every so many rows of each environment.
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


class EnvironmentsKind(Kind[UserEnvironments, Candidate]):
    """Environment 0 is the reference."""

    name = "environments"

    def __init__(self, data: UserEnvironments, options: Options) -> None:
        super().__init__(data, options)
        self.features = Features(data.x.shape[1:])
        kept, is_held = self._draw_rows()
        self.features.fit(data.x[kept[:FEATURE_ROWS]])
        self.splits = (self._encode(kept[~is_held]), self._encode(kept[is_held]))
        self.x, self.environment = cast(tuple[Tensor, Tensor], self.splits[0])
        if not self.x[self.environment == 0].std(dim=0).any():
            raise InputError(f"Nothing varies in the reference, {data.titles[0]!r}. Name another.")
        moments = Moments.of(self.x.numpy(), self.environment.numpy())
        self.linear_model = solve(moments, None, self._sizes(0).given)
        self.method = INVARIANT_NOISE if options.method == AUTO else options.method
        self.specs = options.specs or [METHODS[self.method].spec()]
        self.chooses_encoder = (
            self.method == INVARIANT_NOISE and cast(InvariantSpec, self.specs[0]).encoder == "auto"
        )

    def propose(self) -> list[Proposal[Candidate]]:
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
        leeway = IMAGE_LEEWAY if self.features.is_image else 1
        found = run_checks(best.model, self._sizes(best.latents), self.splits, leeway)
        checks = found.failed(self.data.titles)
        if self.chooses_encoder and best.spec in self._encoders({"encoder": "flow"}):
            checks.append(Check("deep_flow"))
        diagnostics = Diagnostics(
            reconstruction_error(best.model, cast(Tensor, self.splits[1].x)),
            edge_records(found.graph, found.effects, found.chances, found.p_values),
            environments=found.records(self.data.titles, np.bincount(self.data.environment)),
            crosstalk=found.crosstalk.tolist(),
        )
        reference = self.x[self.environment == 0]
        given = self.options.targets.variables if self.options.targets else []
        return Result(
            checks,
            EXACTLY_LINEAR if self.linear_model.misfit <= EXACT else ROUGHLY_LINEAR,
            diagnostics,
            fit_scm(best.model, reference[:SCM_ROWS], found.graph),
            stability=found.graph.astype(float),
            loadings=loadings_of(best.model, self.features, reference[:FEATURE_ROWS]),
            names={f"z{i}": given[k] for i, k in enumerate(found.labels) if given and k >= 0},
        )

    def _count(self) -> int:
        """The number of directions in which the environments' means and covariances differ."""
        targets = self.options.targets
        shown = len(self.linear_model.labels)
        count = self.options.latents or shown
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
        if self.linear_model.misfit <= EXACT and shown > count:
            subject = {"subject": "environments"}
            self.report([Check("more_variables", (), shown, count, details=subject)])
        return count

    def _draw_rows(self) -> tuple[Integers, NDArray[np.bool_]]:
        """The rows to use, shuffled, and which of those are held out."""
        x, environment = self.data.x, self.data.environment
        rows = np.random.default_rng(self.options.seed).permutation(len(x))
        groups = [rows[environment[rows] == e] for e in range(len(self.data.titles))]
        if not self.features.is_image:
            # Within each environment, since an intervention may well go far beyond the others.
            far = sorted(row for group in groups for row in group[outlying_rows(x[group])])
            self.report(check_outliers(far, "Rows"))
            groups = [group[~np.isin(group, far)] for group in groups]
        groups = [group[: MOST_OBSERVATIONS // len(groups)] for group in groups]
        kept = rows[np.isin(rows, np.concatenate(groups))]
        return kept, np.isin(kept, np.concatenate([group[::HELD_OUT] for group in groups]))

    def _encode(self, rows: Integers) -> Environments:
        environment = torch.from_numpy(self.data.environment[rows])
        return Environments(self.features.encode(self.data.x[rows]), environment)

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
