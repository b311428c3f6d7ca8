"""The ways to train a method on environments. `invariant-noise` has ever larger encoders."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from wscrl.config.methods import AUTO, METHODS, InvariantSpec, MethodSpec
from wscrl.estimator.kinds.base import (
    Options,
    Proposal,
)
from wscrl.estimator.restarts import Candidate, losses_of
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.unpaired.invariance.mechanisms import EXACT
from wscrl.methods.unpaired.invariance.model import InvariantNoise

INVARIANT_NOISE = "invariant-noise"
# These were tuned on the families of `environments`, and are in nats.
GOOD_ENOUGH = 0.04  # The misfit at which no larger encoder is tried.
MARGIN = 0.004  # What a larger one must gain in held-out loss.
PROMISING = 0.05  # What a shallow flow must gain for a deep one to be tried.
# Of a blind classifier's loss. Below it, any classifier tells the environments apart.
LEAST_OVERLAP = 0.3
# For gently curved data, whose faint components are noisy but tell of the curves.
SHALLOW = {"encoder": "flow", "layers": 3, "spread": 4, "thickness": 0.1, "learning_rate": 0.01}
# For strongly curved data. Steps under the SCM prior gain more than further ones without it.
DEEP = {"encoder": "flow", "scm_share": 2 / 3}

Train = Callable[[str, Sequence[MethodSpec], EnvironmentSizes], list[Candidate]]


class Encoders:
    """`train` gives one restart for each spec."""

    def __init__(self, options: Options, train: Train) -> None:
        self.options = options
        self.train = train
        self.method = INVARIANT_NOISE if options.method == AUTO else options.method
        self.specs = options.specs or [METHODS[self.method].spec()]
        self.chooses_encoder = (
            self.method == INVARIANT_NOISE and cast(InvariantSpec, self.specs[0]).encoder == "auto"
        )

    def proposals(self, sizes: EnvironmentSizes) -> list[Proposal[Candidate]]:
        train = partial(self._train, sizes)
        if not self.chooses_encoder:
            return [Proposal(self.method, partial(train, self._restarted()))]
        least_loss = LEAST_OVERLAP * np.log(sizes.environments)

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
                partial(train, self._deep_flows()),
                beats=lambda new, best: (
                    _gain(new, best) > -PROMISING and _misfit(new) < _misfit(best)
                ),
            ),
        ]

    def is_deep_flow(self, candidate: Candidate) -> bool:
        return self.chooses_encoder and candidate.spec in self._deep_flows()

    def _deep_flows(self) -> list[MethodSpec]:
        return self._encoders(DEEP, steps=3)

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
