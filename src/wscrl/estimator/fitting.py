"""A user's pairs are prepared, fitted and checked, in that order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from wscrl.config.methods import METHODS
from wscrl.estimator.diagnostics import diagnose, drives, swap_warnings
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.preparing import prepare
from wscrl.estimator.restarts import MOST_SEARCHED, ranked, recipes, run_restarts, stable_graph
from wscrl.estimator.scm import LatentScm
from wscrl.io.pair_files import UserPairs
from wscrl.methods.base import Sizes
from wscrl.progress import logger

VALIDATION_SHARE, MOST_VALIDATION = 0.15, 10_000


def fit_pairs(
    data: UserPairs,
    latents: int | None,
    method: str,
    restarts: int | None,
    seed: int,
    scratch: Path | None = None,
) -> Fitted:
    """With a `scratch` folder, a later call with the same arguments goes on where this one was."""
    prepared = prepare(data, latents, seed)
    features, pair, latents = prepared.features, prepared.pair, prepared.latents
    warnings = data.warnings + prepared.warnings + _method_warnings(method, latents)
    _warn(warnings)

    held = min(MOST_VALIDATION, round(VALIDATION_SHARE * pair.shape[1]))
    specs = recipes(method, latents, pair.shape[1], features.is_image, restarts)
    runs = run_restarts(method, specs, Sizes(features.width, latents), pair, held, seed, scratch)
    ranking = ranked(runs, pair[0, :held])
    best, scm = ranking[0], LatentScm(latents)
    graph, stability = stable_graph(method, ranking, pair)
    with torch.no_grad():
        scm.fit(best.model.represent(pair[0, : 5 * MOST_VALIDATION])[..., 0], graph)

    found = diagnose(best.model, scm.requires_grad_(False), pair[:, :held], pair.shape[1])
    later = swap_warnings(best.model, pair[:, :MOST_VALIDATION]) + found.warnings
    _warn(later)
    return Fitted(
        method=method,
        spec=best.spec,
        names=data.names,
        white=data.white,
        pairs=pair.shape[1],
        seed=seed,
        losses=[None if run.loss == np.inf else run.loss for run in runs],
        confidence=prepared.confidence,
        diagnostics=replace(found, warnings=warnings + later),
        features=features,
        model=best.model,
        scm=scm,
        stability=stability,
        drives=drives(best.model, features, pair[0, :held]),
    )


def _method_warnings(method: str, latents: int) -> list[str]:
    if METHODS[method].own_finder in (None, "empty"):
        return [f"{method} looks for no edges, so the graph is empty whatever the data."]
    if method == "elcm" and latents > MOST_SEARCHED:
        return [f"Above {MOST_SEARCHED} latents, elcm's search for the graph is not shown to work."]
    if method == "elcm":
        return ["elcm is the paper's form, which fails for many seeds. elcm-plus is steadier."]
    return []


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        logger.warning(f"Warning: {warning}")
