"""Fits in closed form, tried with one count after another until held-out pairs pass one."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from wscrl import training
from wscrl.arrays import Booleans, Floats
from wscrl.config.methods import MethodSpec, ShiftsSpec
from wscrl.config.own import MAX_LATENTS
from wscrl.data.kinds import Pairs
from wscrl.estimator.checks import Check
from wscrl.estimator.halves import agreement_of
from wscrl.estimator.kinds.pairs.checks import Checked, run_checks
from wscrl.estimator.kinds.pairs.dimension import PAIRS, linear_count
from wscrl.estimator.kinds.pairs.preparing import split
from wscrl.estimator.restarts import seed_of_restart
from wscrl.methods.base import Method, Sizes, build_method
from wscrl.methods.paired.shifts.signal import MOST_NONLINEAR, Signal, dimensions_of, signal_of
from wscrl.nn.random_features import as_array

SHIFTS = "pair-shifts"
FEATURES_PER_LATENT = 40  # Random features of a nonlinear encoder,
MOST_FEATURES = 400  # up to so many,
PAIRS_PER_FEATURE = 6  # and no more than its regressions can bear.
SLIGHT_CHANGE = 0.05  # A linear fit with more off-target change is set against a nonlinear one.
MARGIN = 0.15  # The less misfit that a later candidate needs, to replace one that passes.
DEEP = 1.8  # Exact data may have so many times as many variables as shared directions.
RANK_PAIRS = 2000  # Whose changes give the rank.
DEGENERATE = (np.linalg.LinAlgError, torch.linalg.LinAlgError)  # type: ignore[attr-defined]


def best_of(candidates: list[Checked]) -> Checked:
    """The nearest to passing. Of those that pass the largest, or a later one that fits better."""
    best = min(candidates, key=lambda each: (max(1, each.checks.worst_ratio), -each.latents))
    for each in candidates:
        is_rival = each.checks.passed and each.latents == best.latents
        if is_rival and each.checks.misfit < best.checks.misfit - MARGIN:
            best = each
    return best


def _solved(
    method: str, spec: MethodSpec, sizes: Sizes, splits: tuple[Pairs, Pairs], seed: int
) -> Method:
    model = build_method(method, spec, sizes, seed).requires_grad_(False)
    training.fit(model, spec, *splits, seed)
    return model


@dataclass
class ClosedForms:
    """Of features (2, pairs, features), of which the first `held` are held out."""

    pair: Tensor
    held: int
    seed: int
    tried: list[Checked] = field(default_factory=list)

    @cached_property
    def signal(self) -> Signal:
        return signal_of(as_array(self.pair[:, :PAIRS]))

    @property
    def shared(self) -> int:
        """The number of directions along which the halves of a pair agree."""
        return len(self.signal.correlations)

    @property
    def largest_passing(self) -> int:
        return max((each.latents for each in self.tried if each.checks.passed), default=0)

    def fit(self, method: str, spec: MethodSpec, latents: int, seed: int) -> Checked | None:
        """None if the data are too degenerate for it. Its loss is its misfit."""
        sizes = Sizes(self.pair.shape[2], latents)
        is_nonlinear = isinstance(spec, ShiftsSpec) and spec.bends > 0
        try:
            model = _solved(method, spec, sizes, split(self.pair, self.held), seed)
            if not model.represent(self.pair[0, : self.held]).isfinite().all():
                return None
            checks = run_checks(model, self.pair, self.held, is_nonlinear)
        except DEGENERATE:
            return None
        return Checked(method, spec, sizes, model, checks.misfit, checks)

    def restart(self, first: Checked, restarts: int, workers: int) -> Checked:
        """The best of it and its further seeds. They take seconds, so threads do."""
        seeds = [seed_of_restart(self.seed, number) for number in range(1, restarts)]
        later = Parallel(workers, prefer="threads")(
            delayed(self.fit)(first.method, first.spec, first.latents, seed) for seed in seeds
        )
        fitted = [first, *filter(None, later)]
        best = min(fitted, key=lambda each: (max(1, each.checks.worst_ratio), each.loss))
        losses = [each.loss if each else None for each in (first, *later)]
        others = [each.model for each in fitted if each is not best]
        return replace(best, losses=losses, others=others)

    def agreement(self, best: Checked, is_first_half: Booleans) -> Floats:
        """Of the same closed form, fitted to each half of the pairs."""
        x = self.pair[0, :PAIRS]

        def refit(rows: Booleans) -> Floats | None:
            half = Pairs(*self.pair[:, torch.from_numpy(rows)])
            try:
                model = _solved(best.method, best.spec, best.sizes, (half, half), self.seed)
            except DEGENERATE:
                return None
            return np.nan_to_num(as_array(model.represent(x)[..., 0]))

        return agreement_of(as_array(best.model.represent(x)[..., 0]), is_first_half, refit)

    def check_count(self, latents: int) -> list[Check]:
        """That no more variables than these pass the checks, however faint the further ones are."""
        if not latents < self.shared <= MAX_LATENTS:
            return []
        larger = self.fit(SHIFTS, ShiftsSpec(), self.shared, self.seed)
        check = Check("more_variables", (), self.shared, latents, details={"subject": "pairs"})
        return [check] if larger and larger.checks.passed else []

    def search(self, latents: int | None) -> None:
        """Fill `tried`: linear encoders first, and without `latents` with several counts."""
        self._try(latents or self.shared)
        if not latents:
            self._try_larger_counts()
        if self.largest_passing:
            best = best_of(self.tried)
            if best.checks.off_target_change.max() > SLIGHT_CHANGE or self.shared > best.latents:
                self._try(best.latents, is_nonlinear=True)
        elif latents:
            self._try(latents, is_nonlinear=True)
        else:
            self._try_other_counts()

    def _try_larger_counts(self) -> None:
        """In a deep system with large weights little is shared, but the changes' lines still show.

        A fit that lacks such a variable can pass every check, so more are tried while they pass.
        """
        changes = self.pair[1, :RANK_PAIRS] - self.pair[0, :RANK_PAIRS]
        rank = int(torch.linalg.matrix_rank(changes, rtol=1e-6))
        if self.shared < rank <= DEEP * self.shared:
            self._try(rank)
        while 0 < self.largest_passing < rank:
            larger = self.largest_passing + 1
            if all(each.latents != larger for each in self.tried):
                self._try(larger)
            if self.largest_passing < larger:
                break

    def _try_other_counts(self) -> None:
        if (count := linear_count(self.pair)) and count != self.shared:
            self._try(count)
        if self.shared < 2:
            return
        for count in dimensions_of(as_array(self.pair[:, :PAIRS]), self.signal):
            if count <= self.shared and not self.largest_passing:
                self._try(count, is_nonlinear=True)

    def _try(self, latents: int, is_nonlinear: bool = False) -> None:
        if not 2 <= latents <= (MOST_NONLINEAR if is_nonlinear else MAX_LATENTS):
            return
        bearable = self.pair.shape[1] // PAIRS_PER_FEATURE
        n_features = min(FEATURES_PER_LATENT * latents, MOST_FEATURES, bearable)
        spec = ShiftsSpec(bends=n_features if is_nonlinear else 0)
        if candidate := self.fit(SHIFTS, spec, latents, self.seed):
            self.tried.append(candidate)
