"""A user's pairs are prepared, fitted and checked, in that order."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from wscrl.config.methods import METHODS, MethodSpec
from wscrl.config.own import MAX_LATENTS, check_sizes
from wscrl.data.kinds import Pairs
from wscrl.errors import InputError
from wscrl.estimator.checks import graph_warnings, variable_warnings
from wscrl.estimator.diagnostics import diagnose, drives, swap_warnings
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.kinds.pairs.checks import examine
from wscrl.estimator.kinds.pairs.closed_form import (
    SHIFTS,
    Candidate,
    best_of,
    count_warnings,
    fitted_at_once,
    searched,
)
from wscrl.estimator.kinds.pairs.dimension import estimate_latents
from wscrl.estimator.kinds.pairs.preparing import UNMOVED, UNPAIRED, Prepared, prepare
from wscrl.estimator.kinds.pairs.stability import stable_graph
from wscrl.estimator.restarts import DEFAULT_RESTARTS, MOST_SEARCHED, ranked, recipes, run_restarts
from wscrl.estimator.scm import LatentScm
from wscrl.io.pair_files import UserPairs
from wscrl.methods.base import Method, Sizes
from wscrl.progress import logger

VALIDATION_SHARE, MOST_VALIDATION = 0.15, 10_000
DEFAULT_METHOD = "ilcm-plus"
# Curves of a few variables decode images' principal components only roughly.
IMAGE_LEEWAY = 5.0
COUNT_DOUBT = "The number of latents is in doubt: no count that was tried passes the checks."


@dataclass(frozen=True)
class Runs:
    """The best of a method's restarts, the models of the others, and every restart's loss."""

    best: Candidate
    others: list[Method]
    losses: list[float | None]


@dataclass(frozen=True)
class Fitting:
    """What all fits of one set of pairs share. `workers` is as joblib counts them."""

    prepared: Prepared
    restarts: int | None
    seed: int
    scratch: Path | None
    workers: int

    @property
    def pair(self) -> Tensor:
        return self.prepared.pair

    @property
    def held(self) -> int:
        return min(MOST_VALIDATION, round(VALIDATION_SHARE * self.pair.shape[1]))

    def trained(self, method: str, latents: int) -> Runs:
        pair, held, is_components = self.pair, self.held, self.prepared.is_components
        specs, sizes = (
            recipes(method, latents, pair.shape[1], is_components, self.restarts),
            Sizes(pair.shape[2], latents),
        )
        runs = run_restarts(
            method,
            specs,
            sizes,
            (Pairs(*pair[:, held:]), Pairs(*pair[:, :held])),
            self.seed,
            self.scratch,
            self.workers,
        )
        is_curved, leeway = (
            bool(getattr(runs[0].model, "nonlinear", METHODS[method].trained)),
            IMAGE_LEEWAY if is_components else 1,
        )
        candidates = [
            Candidate(
                method, run.spec, run.model, examine(run.model, pair, held, is_curved, leeway)
            )
            for run in ranked(runs, pair[0, :held])
        ]
        # A run that has merged two targets can still have the lowest loss.
        best = next((each for each in candidates if each.found.is_sound), candidates[0])
        others = [each.model for each in candidates if each is not best]
        return Runs(best, others, [None if run.loss == np.inf else run.loss for run in runs])

    def repeated(self, first: Candidate) -> Runs:
        """Further seeds of a fit in closed form. They take seconds, so threads do."""
        seeds = [
            (self.seed * 1000 + i) % 2**32 for i in range(1, self.restarts or DEFAULT_RESTARTS)
        ]
        fit = delayed(fitted_at_once)
        later = Parallel(self.workers, prefer="threads")(
            fit(first.method, first.spec, first.latents, self.pair, self.held, seed)
            for seed in seeds
        )
        candidates = [first, *filter(None, later)]
        best = min(candidates, key=lambda each: (max(1, each.found.fault), each.found.misfit))
        others = [each.model for each in candidates if each is not best]
        return Runs(best, others, [each.found.misfit if each else None for each in (first, *later)])

    def by_default(self, tried: list[Candidate], latents: int | None) -> Runs:
        """Networks are trained only if no closed form passes, and kept only if they do better."""
        if not tried:
            return self.trained(DEFAULT_METHOD, latents or self.curled_count())
        first = best_of(tried)
        lines = fitted_at_once(
            "pair-lines", MethodSpec(), first.latents, self.pair, self.held, self.seed
        )
        runs = self.repeated(best_of([first, *filter(None, [lines])]))
        is_hopeless = any(w.endswith((UNPAIRED, UNMOVED)) for w in self.prepared.warnings)
        if runs.best.found.is_sound or is_hopeless:
            return runs
        logger.info("no fit in closed form passes the checks, so networks are trained")
        networks = self.trained(DEFAULT_METHOD, latents or self.curled_count())
        return networks if networks.best.found.fault < runs.best.found.fault else runs

    def curled_count(self) -> int:
        count = estimate_latents(self.pair, self.prepared.is_components)
        if not 2 <= count <= MAX_LATENTS:
            raise InputError(f"The pairs show {count} variable(s); give --latents from 2 up.")
        check_sizes(self.pair.shape[1], self.pair.shape[2], count)
        return count


def fit_pairs(
    data: UserPairs,
    latents: int | None,
    method: str,
    restarts: int | None,
    seed: int,
    scratch: Path | None = None,
    workers: int = -1,
) -> Fitted:
    """With a `scratch` folder, a later call with the same arguments goes on where this one was."""
    prepared = prepare(data, latents, seed)
    fitting = Fitting(prepared, restarts, seed, scratch, workers)
    pair, held, is_default = prepared.pair, fitting.held, method in (DEFAULT_METHOD, SHIFTS)
    warnings = data.warnings + prepared.warnings
    if latents and not prepared.is_components:
        warnings += count_warnings(pair, held, latents, seed)
    _warn(warnings)
    searches = (is_default or not latents) and (method == SHIFTS or not prepared.is_components)
    tried = searched(pair, held, latents, seed) if searches else []
    is_counted = any(each.found.is_sound for each in tried)
    if method == DEFAULT_METHOD:
        runs = fitting.by_default(tried, latents)
    elif method == SHIFTS and tried:
        runs = fitting.repeated(best_of(tried))
    else:
        count = latents or (best_of(tried).latents if is_counted else fitting.curled_count())
        runs = fitting.trained(method, count)
    best, found = runs.best, runs.best.found
    check_sizes(len(data.x), pair.shape[2], best.latents)
    graph, stability = stable_graph(best, runs.others, pair)
    scm = LatentScm(best.latents)
    with torch.no_grad():
        scm.fit(best.model.represent(pair[0, : 5 * MOST_VALIDATION])[..., 0], graph)
    diagnostics = diagnose(best.model, scm.requires_grad_(False), pair[:, :held], found, graph)
    is_counted |= found.is_sound
    later = _method_warnings(method, best.latents)
    if UNPAIRED not in warnings:  # Or every check would fail, and bury the reason.
        later += swap_warnings(best.model, pair[:, :MOST_VALIDATION]) + variable_warnings(found)
        later += graph_warnings(found, graph) if _finds_edges(method) else []
        later += diagnostics.warnings + [COUNT_DOUBT] * (not latents and not is_counted)
    _warn(later)
    return Fitted(
        method=method,
        solver=best.method,
        spec=best.spec,
        names=data.names,
        variables=[f"z{i}" for i in range(best.latents)],
        white=data.max_pixel_value,
        pairs=pair.shape[1],
        seed=seed,
        losses=runs.losses,
        confidence=None if latents else _confidence(best, is_counted),
        diagnostics=replace(diagnostics, warnings=warnings + later),
        features=prepared.features,
        model=best.model,
        scm=scm,
        stability=stability,
        drives=drives(best.model, prepared.features, pair[0, :held]),
    )


def _confidence(best: Candidate, is_counted: bool) -> str:
    if not is_counted:
        return "unsure: no count passes the checks"
    if best.found.is_curved:
        return "fairly sure: the data are curved, and this count passes the checks"
    return "sure: so many directions last within a pair, and each has its own interventions"


def _finds_edges(method: str) -> bool:
    return METHODS[method].own_finder not in (None, "empty")


def _method_warnings(method: str, latents: int) -> list[str]:
    if not _finds_edges(method):
        return [f"{method} looks for no edges, so the graph is empty whatever the data."]
    if method == "elcm" and latents > MOST_SEARCHED:
        return [f"Above {MOST_SEARCHED} latents, elcm's search for the graph is not shown to work."]
    if method == "elcm":
        return ["elcm is the paper's form, which fails for many seeds. elcm-plus is steadier."]
    return []


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        logger.warning(f"Warning: {warning}")
