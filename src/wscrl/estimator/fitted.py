"""A model of a user's pairs, and how it is fitted."""

import hashlib
import inspect
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wscrl.arrays import Floats, Integers
from wscrl.config.base import fingerprint
from wscrl.config.methods import METHODS, MethodSpec
from wscrl.config.own import MAX_LATENTS, check_sizes
from wscrl.data.features import Features
from wscrl.errors import InputError
from wscrl.estimator.diagnostics import (
    UNPAIRED,
    Diagnostics,
    data_warnings,
    diagnose,
    drives,
    outlying_rows,
    swap_warnings,
)
from wscrl.estimator.dimension import estimate_latents, linear_count
from wscrl.estimator.restarts import (
    MOST_SEARCHED,
    Restart,
    ranked,
    recipes,
    run_restart,
    stable_graph,
)
from wscrl.estimator.scm import LatentScm
from wscrl.io.pair_files import UserPairs
from wscrl.io.partners import columns_for
from wscrl.io.provenance import library_versions
from wscrl.methods.base import Method, Sizes
from wscrl.progress import logger

# More add time and memory, and no accuracy.
MOST_PAIRS = 300_000
VALIDATION_SHARE, MOST_VALIDATION = 0.15, 10_000


@dataclass(frozen=True)
class Fitted:
    """Observations → `features` → `model` → variables, which follow `scm`.

    Attributes:
        white: As in `UserPairs`. Deep images that it reads later are scaled alike.
        losses: Every restart's validation loss, or None where it has none or diverged.
        sureness: Of the number of latents; None if it was given.
        stability: The share of restarts that found each edge, (latents, latents).
        drives: Each variable's effect on each feature or pixel.
    """

    method: str
    spec: MethodSpec
    names: list[str] | None
    white: int | None
    pairs: int
    seed: int
    losses: list[float | None]
    sureness: str | None
    diagnostics: Diagnostics
    features: Features
    model: Method
    scm: LatentScm
    stability: Floats
    drives: Floats

    @property
    def variables(self) -> list[str]:
        return [f"z{i}" for i in range(len(self.stability))]

    def edges(self) -> list[tuple[str, str, float]]:
        """Cause, effect and stability."""
        found = self.scm.parents.nonzero().tolist()
        return [(f"z{i}", f"z{j}", float(self.stability[i, j])) for i, j in found]


def fit_pairs(
    data: UserPairs,
    latents: int | None,
    method: str,
    restarts: int | None,
    seed: int,
    scratch: Path | None = None,
) -> Fitted:
    """With a `scratch` folder, a later call with the same arguments goes on where this one was."""
    features = Features(data.x.shape[1:])
    check_sizes(len(data.x), features.width, latents or 2)
    outliers = np.array([], int) if features.is_image else outlying_rows([data.x, data.x_after])
    pair = _encoded(data, features, outliers, seed)
    if not (pair[0] != pair[1]).any():
        raise InputError("Before and after are identical in every pair, so nothing was changed.")
    if latents and (varying := int((pair.std(dim=(0, 1)) > 0).sum())) < latents:
        raise InputError(f"Only {varying} features vary, which is too few for {latents} latents.")
    warnings, sureness = data_warnings(pair), None
    if len(outliers):
        listed = ", ".join(str(row + 1) for row in outliers[:5]) + "…" * (len(outliers) > 5)
        warnings.append(f"Pairs left out for extreme values: {len(outliers)}, in rows {listed}.")
    if latents is None:
        estimate = estimate_latents(pair, features.is_image)
        if not 2 <= estimate.count <= MAX_LATENTS:
            text = f"The pairs show {estimate.count} variable(s); give --latents from 2 up."
            raise InputError(text if estimate.count else UNPAIRED)
        latents, sureness = estimate.count, estimate.sureness
        logger.info(f"estimated {latents} latents ({sureness})")
        check_sizes(len(data.x), features.width, latents)
    elif not features.is_image and (count := linear_count(pair)) and count != latents:
        warnings.append(f"The pairs are linear and show {count} variables, not {latents}.")
    warnings += _method_warnings(method, latents)
    _warn(warnings)

    held = min(MOST_VALIDATION, round(VALIDATION_SHARE * pair.shape[1]))
    specs = recipes(method, latents, pair.shape[1], features.is_image, restarts)
    runs = _restarts(method, specs, Sizes(features.width, latents), pair, held, seed, scratch)

    ranking = ranked(runs, pair[0, :held])
    best, scm = ranking[0], LatentScm(latents)
    graph, stability = stable_graph(method, ranking, (pair[0], pair[1]))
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
        sureness=sureness,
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


def _restarts(
    method: str,
    specs: list[MethodSpec],
    sizes: Sizes,
    pair: Tensor,
    held: int,
    seed: int,
    scratch: Path | None,
) -> list[Restart]:
    """The first `held` pairs are the validation split."""
    splits = (pair[0, held:], pair[1, held:]), (pair[0, :held], pair[1, :held])
    digest = hashlib.sha256(pair.numpy().data)
    # An edited plug-in must not go on from its earlier version's state.
    source = inspect.getfile(pkgutil.resolve_name(METHODS[method].implementation))
    digest.update(Path(source).read_bytes())
    runs: list[Restart] = []
    for number, spec in enumerate(specs):
        logger.info(f"restart {number + 1} of {len(specs)}")
        if runs and not getattr(runs[0].model, "curved", True):
            spec = runs[0].spec  # The data are linear, and an embedding could only bend them.
        own_seed = (seed * 1000 + number) % 2**32
        parts = [library_versions(), digest.hexdigest(), method, spec, sizes, own_seed]
        kept = scratch and scratch / f"{fingerprint(repr(parts))}.safetensors"
        runs.append(run_restart(method, spec, sizes, splits, own_seed, kept))
    return runs


def _encoded(data: UserPairs, features: Features, outliers: Integers, seed: int) -> Tensor:
    """Shuffled, since a file may be sorted by target; shape (2, pairs, features)."""
    rows = np.random.default_rng(seed).permutation(len(data.x))
    rows = rows[~np.isin(rows, outliers)][:MOST_PAIRS]
    if len(data.x) > MOST_PAIRS:
        logger.info(f"using {len(rows):,} of the {len(data.x):,} pairs, drawn at random")
    x = data.x[rows]
    features.fit(x)
    return torch.stack([features.encode(x), features.encode(data.x_after[rows])])


CHUNK = 2000


def matched(fitted: Fitted, x: NDArray[Any], names: list[str] | None, where: object) -> Any:
    """In the model's order of columns. Columns that it never saw are left out."""
    if fitted.names and names:
        x = x[:, columns_for(fitted.names, names, where)]
    if x.shape[1:] != fitted.features.shape:
        raise InputError(
            f"The model reads observations of the shape {fitted.features.shape}, but those of "
            f"{where} have {x.shape[1:]}."
        )
    return x


@torch.no_grad()
def codes_of(fitted: Fitted, x: NDArray[Any]) -> Floats:
    parts = (fitted.features.encode(x[i : i + CHUNK]) for i in range(0, len(x), CHUNK))
    return torch.cat([fitted.model.represent(part)[..., 0] for part in parts]).numpy()


@torch.no_grad()
def targets_of(fitted: Fitted, x: NDArray[Any], x_after: NDArray[Any]) -> Integers | None:
    targets: list[int] = []
    for i in range(0, len(x), CHUNK):
        halves = (fitted.features.encode(half[i : i + CHUNK]) for half in (x, x_after))
        if (target := fitted.model.infer_targets(*halves)) is None:
            return None
        targets += target.tolist()
    return np.array(targets)
