"""A user's unpaired environments are prepared, fitted and checked, in that order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from wscrl.config.methods import METHODS, InvariantSpec, MethodSpec
from wscrl.config.own import MAX_LATENTS
from wscrl.data.features import Features
from wscrl.data.kinds import Environments
from wscrl.errors import InputError
from wscrl.estimator.diagnostics import Diagnostics, drives, edge_records, reconstruction_error
from wscrl.estimator.fitted import Fitted, renamed
from wscrl.estimator.kinds.environments.checks import (
    UnpairedFindings,
    examine,
    unidentified,
    unpaired_warnings,
)
from wscrl.estimator.kinds.pairs.kind import IMAGE_LEEWAY
from wscrl.estimator.kinds.pairs.preparing import MOST_PAIRS, outlier_warning, outlying_rows
from wscrl.estimator.restarts import Restart, run_restarts
from wscrl.estimator.scm import LatentScm
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.targets_file import Targets
from wscrl.methods.base import EnvironmentSizes
from wscrl.methods.unpaired.invariance.mechanisms import EXACT, solve
from wscrl.methods.unpaired.invariance.model import InvariantNoise
from wscrl.methods.unpaired.invariance.moments import Moments
from wscrl.progress import logger

DEFAULT_METHOD = "invariant-noise"
HELD_OUT, FEATURE_ROWS, SCM_ROWS = 7, 10_000, 50_000
# Of a blind classifier's loss. Below it, the environments hardly overlap.
LEAST_OVERLAP = 0.3
# In nats: the misfit at which no larger encoder is tried, and what a larger one must gain.
GOOD_ENOUGH, MARGIN, PROMISING = 0.04, 0.004, 0.05
# For gently curved data, whose faint components are noisy but tell of the curves.
SHALLOW = {"layers": 3, "spread": 4, "thickness": 0.1, "learning_rate": 0.01}


@dataclass(frozen=True)
class Fitting:
    """What all fits of one set of environments share. `workers` is as joblib counts them."""

    sizes: EnvironmentSizes
    splits: tuple[Environments, Environments]
    restarts: int | None
    seed: int
    scratch: Path | None
    workers: int

    def runs(self, method: str, specs: Sequence[MethodSpec]) -> list[Restart]:
        """The lowest validation loss first."""
        specs = [*specs] * (self.restarts or 1 if METHODS[method].trained else 1)
        runs = run_restarts(
            method, specs, self.sizes, self.splits, self.seed, self.scratch, self.workers
        )
        return sorted(runs, key=lambda run: run.loss or 0)

    def by_default(self, specs: Sequence[InvariantSpec]) -> list[Restart]:
        """The simplest encoder that explains the environments. A larger one must do better."""

        def tried(name: str, steps: float = 1, batch: int = 1, **changes: object) -> list[Restart]:
            logger.info(f"trying {name}")
            sized = (
                {"steps": max(20, round(steps * each.steps)), "batch_size": batch * each.batch_size}
                for each in specs
            )
            changed = [s.model_copy(update=c | changes) for s, c in zip(specs, sized, strict=True)]
            return self.runs(DEFAULT_METHOD, changed)

        def misfit(runs: list[Restart]) -> float:
            return float(cast(InvariantNoise, runs[0].model).misfit)

        def loss(runs: list[Restart]) -> float:
            return cast(float, runs[0].loss)

        spec = specs[0].model_copy(update={"encoder": "moments"})
        at_once = run_restarts(DEFAULT_METHOD, [spec], self.sizes, self.splits, self.seed, None, 1)
        if misfit(at_once) <= EXACT or at_once[0].model.is_ill_conditioned:
            return at_once
        best = tried("a linear map", 0.2, 4, encoder="linear")
        # Any classifier tells such environments apart, so its loss could guide no encoder.
        if not LEAST_OVERLAP * np.log(self.sizes.environments) < loss(best) < np.inf:
            return at_once
        if misfit(at_once) < misfit(best) and loss(at_once) < loss(best) + MARGIN:
            best = at_once
        if misfit(best) > GOOD_ENOUGH:
            gentle = tried("a shallow flow", 0.4, 1, encoder="flow", **SHALLOW)
            gain = loss(best) - loss(gentle)
            best = gentle if gain > MARGIN else best
            if gain > PROMISING and misfit(best) > GOOD_ENOUGH:
                flow = tried("a deep flow", encoder="flow")
                best = (
                    flow
                    if loss(flow) < loss(best) + PROMISING and misfit(flow) < misfit(best)
                    else best
                )
        return best


def fit_environments(
    data: UserEnvironments,
    latents: int | None = None,
    method: str = DEFAULT_METHOD,
    restarts: int | None = None,
    seed: int = 0,
    *,
    targets: Targets | None = None,
    specs: Sequence[MethodSpec] = (),
    scratch: Path | None = None,
    workers: int = -1,
) -> Fitted:
    """Of several `specs`, the one with the lowest validation loss is kept."""
    features, splits, warnings = _prepared(data, seed)
    given = EnvironmentSizes(
        features.width, 0, environments=len(data.titles), targets=targets.of if targets else None
    )
    shown = solve(
        Moments.of(*(cast(Tensor, part).numpy() for part in splits[0])), None, given.given
    )
    count, is_exact = len(shown.labels), shown.misfit <= EXACT
    _check_count(latents, count, features.width, targets)
    if latents and is_exact and count > latents:
        warnings.append(f"The environments are linear and show {count} variables, not {latents}.")
    sizes = EnvironmentSizes(
        features.width, latents or count, None, 0, given.environments, given.targets
    )
    fitting, specs = (
        Fitting(sizes, splits, restarts, seed, scratch, workers),
        specs or [METHODS[method].spec()],
    )
    is_auto = getattr(specs[0], "encoder", None) == "auto" and method == DEFAULT_METHOD
    runs = (
        fitting.by_default(cast(list[InvariantSpec], specs))
        if is_auto
        else fitting.runs(method, specs)
    )
    if runs[0].loss == np.inf:
        raise InputError("Every restart diverged. Remove outliers, or try another --seed.")
    model, (x, environment) = runs[0].model, cast(tuple[Tensor, Tensor], splits[0])
    found = examine(model, sizes, splits, IMAGE_LEEWAY if features.is_image else 1)
    warnings += unpaired_warnings(found, data.titles)
    if is_auto and runs[0].spec in [each.model_copy(update={"encoder": "flow"}) for each in specs]:
        warnings.append(
            "The observations are strongly curved. A flow has straightened them, but the "
            "variables are approximate."
        )
    for warning in warnings:
        logger.warning(f"Warning: {warning}")
    scm, reference = LatentScm(sizes.variables), x[environment == 0][:SCM_ROWS]
    with torch.no_grad():
        scm.fit(model.represent(reference)[..., 0], found.graph)
    fitted = Fitted(
        method=method,
        solver=method,
        spec=runs[0].spec,
        names=data.names,
        variables=[f"z{i}" for i in range(sizes.variables)],
        white=data.max_pixel_value,
        pairs=sum(len(split.x) for split in splits),
        seed=seed,
        losses=[None if run.loss == np.inf else run.loss for run in runs],
        confidence=None if latents or targets else _confidence(is_exact),
        diagnostics=Diagnostics(
            None,
            reconstruction_error(model, cast(Tensor, splits[1].x)),
            None,
            warnings,
            edge_records(found.graph, found.effects, found.chances, found.p_values),
            environments=_environments(found, data),
            unidentified=unidentified(found, data.titles),
            crosstalk=found.crosstalk.tolist(),
        ),
        features=features,
        model=model,
        scm=scm.requires_grad_(False),
        stability=found.graph.astype(float),
        drives=drives(model, features, reference[:FEATURE_ROWS]),
        given=sizes.targets,
    )
    labels = {f"z{i}": label for i, label in enumerate(found.labels) if label >= 0}
    return (
        renamed(fitted, {z: targets.variables[i] for z, i in labels.items()}) if targets else fitted
    )


def _prepared(
    data: UserEnvironments, seed: int
) -> tuple[Features, tuple[Environments, Environments], list[str]]:
    """Shuffled features, of which every seventh row of each environment is held out."""
    features, warnings = Features(data.x.shape[1:]), [*data.warnings]
    rows = np.random.default_rng(seed).permutation(len(data.x))
    groups = [rows[data.environment[rows] == e] for e in range(len(data.titles))]
    # Within each environment, since an intervention may well go far beyond the others.
    far = (
        []
        if features.is_image
        else sorted(i for g in groups for i in g[outlying_rows([data.x[g]])])
    )
    if far:
        warnings.append(outlier_warning("Rows", far))
    groups = [group[~np.isin(group, far)][: 2 * MOST_PAIRS // len(groups)] for group in groups]
    kept = rows[np.isin(rows, np.concatenate(groups))]
    features.fit(data.x[kept[:FEATURE_ROWS]])
    is_held = np.isin(kept, np.concatenate([group[::HELD_OUT] for group in groups]))
    training, held = (
        Environments(features.encode(data.x[part]), torch.from_numpy(data.environment[part]))
        for part in (kept[~is_held], kept[is_held])
    )
    if not cast(Tensor, training.x)[training[1] == 0].std(dim=0).any():
        raise InputError(f"Nothing varies in the reference, {data.titles[0]!r}. Name another.")
    return features, (training, held), warnings


def _check_count(latents: int | None, count: int, features: int, targets: Targets | None) -> None:
    if targets and (latents or count) < len(targets.variables):
        raise InputError(
            f"The targets name {len(targets.variables)} variables, but there are "
            f"{latents or count} latents."
        )
    if targets and not latents and count < 2:
        raise InputError(
            "The targets name only one variable. List every environment's, since one that is "
            "not listed has none."
        )
    if not latents and count < 2:
        raise InputError(f"The environments show {count} variable(s); give --latents from 2 up.")
    if (latents or count) > min(features, MAX_LATENTS):
        raise InputError(
            f"{latents or count} latents are too many: there are {features} features, and the "
            f"limit is {MAX_LATENTS}."
        )


def _confidence(is_exact: bool) -> str:
    if is_exact:
        return "sure: a linear model of so many variables explains every environment"
    return (
        "fairly sure: the environments change so many directions, but the data are curved or noisy"
    )


def _environments(found: UnpairedFindings, data: UserEnvironments) -> list[dict[str, object]]:
    return [
        {
            "title": title,
            "rows": int((data.environment == e).sum()),
            "targets": np.flatnonzero(found.targets[e]).tolist(),
            "change": float(found.changes[e] @ found.targets[e]),
        }
        for e, title in enumerate(data.titles)
    ]
