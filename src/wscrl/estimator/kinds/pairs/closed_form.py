"""Fits in closed form, tried in turn until the held-out pairs find no fault with one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wscrl import training
from wscrl.config.methods import MethodSpec, ShiftsSpec
from wscrl.config.own import MAX_LATENTS
from wscrl.data.kinds import Pairs
from wscrl.estimator.kinds.pairs.checks import Findings, examine
from wscrl.estimator.kinds.pairs.dimension import linear_count
from wscrl.methods.base import Method, Sizes, build_method
from wscrl.methods.paired.shifts.signal import MOST_NONLINEAR, dimensions_of, signal_of
from wscrl.nn.random_features import as_array

SHIFTS = "pair-shifts"
MOST_BENDS, BENDS_PER_LATENT, PAIRS_PER_BEND = 400, 40, 6
# A linear fit that leaks more is set against a curved one, which must have this much less misfit.
SLIGHT_LEAK, MARGIN = 0.05, 0.15
# Exact data may have so many times as many variables as directions that last.
DEEP, RANK_PAIRS = 1.8, 2000


@dataclass(frozen=True)
class Candidate:
    """A fitted model, the registered method that it is, and what held-out pairs show of it."""

    method: str
    spec: MethodSpec
    model: Method
    found: Findings

    @property
    def latents(self) -> int:
        return self.found.z.shape[2]


def best_of(candidates: list[Candidate]) -> Candidate:
    """The least faulty. Of sound ones the largest, and a later one if it fits clearly better."""
    best = min(candidates, key=lambda each: (max(1, each.found.fault), -each.latents))
    for each in candidates:
        is_rival = each.found.is_sound and each.latents == best.latents
        best = each if is_rival and each.found.misfit < best.found.misfit - MARGIN else best
    return best


def fitted_at_once(
    method: str, spec: MethodSpec, latents: int, pair: Tensor, held: int, seed: int
) -> Candidate | None:
    """None if the data are too degenerate for it."""
    model = build_method(method, spec, Sizes(pair.shape[2], latents), seed).requires_grad_(False)
    try:
        training.fit(model, spec, Pairs(*pair[:, held:]), Pairs(*pair[:, :held]), seed)
        if not model.represent(pair[0, :held]).isfinite().all():
            return None
        return Candidate(
            method, spec, model, examine(model, pair, held, getattr(spec, "bends", 0) > 0)
        )
    except (np.linalg.LinAlgError, torch.linalg.LinAlgError):  # type: ignore[attr-defined]
        return None


def searched(pair: Tensor, held: int, latents: int | None, seed: int) -> list[Candidate]:
    """All that were tried. Without `latents`, their counts differ."""
    tried: list[Candidate] = []
    for count, is_curved in _attempts(pair, latents, tried):
        bends = min(MOST_BENDS, BENDS_PER_LATENT * count, pair.shape[1] // PAIRS_PER_BEND)
        if 2 <= count <= (MOST_NONLINEAR if is_curved else MAX_LATENTS):
            spec = ShiftsSpec(bends=bends * is_curved)
            tried += filter(None, [fitted_at_once(SHIFTS, spec, count, pair, held, seed)])
    return tried


def count_warnings(pair: Tensor, held: int, latents: int, seed: int) -> list[str]:
    """If more variables than were asked for pass the checks, however faint the further ones are."""
    most = len(signal_of(as_array(pair[:, :20_000])).correlations)
    if latents < most <= MAX_LATENTS:
        larger = fitted_at_once(SHIFTS, ShiftsSpec(), most, pair, held, seed)
        if larger and larger.found.is_sound:
            return [f"The pairs are linear and show {most} variables, not {latents}."]
    return []


def _largest_sound(tried: list[Candidate]) -> int:
    return max((each.latents for each in tried if each.found.is_sound), default=0)


def _attempts(
    pair: Tensor, latents: int | None, tried: list[Candidate]
) -> Iterator[tuple[int, bool]]:
    """Each count and whether to bend, given the outcome of those before."""

    def is_settled() -> bool:
        return any(each.found.is_sound for each in tried)

    values = as_array(pair[:, :20_000])
    signal = signal_of(values)
    most = len(signal.correlations)
    yield latents or most, False
    # In a deep system with large weights little lasts, but the lines still show. A fit that lacks
    # such a variable can pass every check, so more are tried for as long as they pass too.
    rank = int(torch.linalg.matrix_rank(pair[1, :RANK_PAIRS] - pair[0, :RANK_PAIRS], rtol=1e-6))
    if not latents and most < rank <= DEEP * most:
        yield rank, False
    while not latents and 0 < (largest := _largest_sound(tried)) < rank:
        if any(each.latents == largest + 1 for each in tried):
            break
        yield largest + 1, False
        if _largest_sound(tried) == largest:
            break
    if is_settled() or latents:
        best = best_of(tried) if is_settled() else None
        if not best or best.found.leaks.max() > SLIGHT_LEAK or most > best.latents:
            yield latents or _largest_sound(tried), True
        return
    if not is_settled() and (straight := linear_count(pair)) and straight != most:
        yield straight, False
    for count in dimensions_of(values, signal) if most >= 2 else ():
        if count <= most and not is_settled():
            yield count, True
