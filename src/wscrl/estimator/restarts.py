"""Several runs of one method, ranked by validation loss."""

import hashlib
import inspect
import json
import math
import os
import pkgutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from wscrl import training
from wscrl.checkout import PRESETS
from wscrl.config.base import fingerprint
from wscrl.config.loading import load_config
from wscrl.config.methods import METHODS, ElcmSpec, MethodSpec, PlusSpec, VaeSpec
from wscrl.config.plugins import BUILT_IN
from wscrl.config.root import Config
from wscrl.data.kinds import Data
from wscrl.errors import InputError
from wscrl.estimator.diagnostics import reconstruction_error
from wscrl.io.atomic import write_atomically
from wscrl.io.store.provenance import library_versions
from wscrl.methods.base import Method, Sizes, build_method, checked_codes
from wscrl.progress import Progress, logger, watchers
from wscrl.training.checkpoints import DEFAULT_SECONDS, Checkpoints

# Isomap needs exponentially more points for each dimension.
MOST_EMBEDDED = 6
# ELCM tries every DAG, and four variables have 543, or 31 without labels.
MOST_SEARCHED = 3
DEFAULT_RESTARTS, FEW_PAIRS = 3, 20_000


@cache
def laptop_config() -> Config:
    """The paper's methods and ENCO take their settings from it."""
    return load_config(PRESETS, {"preset": "laptop"})


def recipes(
    method: str, latents: int, pairs: int, is_image: bool, restarts: int | None
) -> list[MethodSpec]:
    """One per restart. The paper's methods run once unless more are asked for, as in the paper."""
    if METHODS[method].spec is PlusSpec:
        embeds = latents <= MOST_EMBEDDED
        starts = [is_image and embeds, False, embeds]
        shared: dict[str, Any] = {"steps": min(12_000, max(2000, pairs // 10, 150 * latents))}
        if latents > 8:
            shared["width"] = 128
        elif pairs < FEW_PAIRS and not is_image:  # A larger network would learn the noise.
            shared |= {"width": 32, "blocks": 2, "learning_rate": 0.01}
        return [
            PlusSpec(**shared, isomap_start=embedded, whiten=not (embedded and is_image))
            for number in range(restarts or DEFAULT_RESTARTS)
            for embedded in [starts[number % len(starts)]]
        ]
    config = laptop_config()
    spec = (config.causal3dident if is_image else config.toy).method_spec(method)
    if isinstance(spec, VaeSpec):
        embeds = is_image and latents <= MOST_EMBEDDED
        start = {"isomap_start": embeds, "straighten_start": False, "reads": "codes"}
        spec = spec.model_copy(update={"steps": 4000, **start})
    if isinstance(spec, ElcmSpec) and latents > MOST_SEARCHED:
        if spec.solved_encoder:
            raise InputError(
                f"{method} tries every graph, and takes up to {MOST_SEARCHED} latents, not "
                f"{latents}. Use ilcm-plus."
            )
        spec = spec.model_copy(update={"search": "permutation"})
    return [spec] * (restarts or 1)


# Below so many steps, starting processes would take longer than it saves.
PARALLEL_STEPS = 1000
# Of the variance, beyond what the best-decoding restart misses.
LOST_SHARE = 0.05


@dataclass(frozen=True)
class Restart:
    """`loss` is None if the method has no validation loss, and infinite if the run diverged."""

    model: Method
    spec: MethodSpec
    loss: float | None


def run_restarts(
    method: str,
    specs: list[MethodSpec],
    sizes: Sizes,
    splits: tuple[Data, Data],
    seed: int,
    scratch: Path | None,
    workers: int,
) -> list[Restart]:
    """`splits` are for training and for validation. `workers` is as joblib counts them."""
    digest = hashlib.sha256()
    for part in (*splits[0], *splits[1]):
        digest.update(cast(Tensor, part).contiguous().numpy().data)
    # An edited plug-in must not go on from its earlier version's state.
    source = inspect.getfile(pkgutil.resolve_name(METHODS[method].implementation))
    digest.update(Path(source).read_bytes())
    calls = []
    for number, spec in enumerate(specs):
        own_seed = (seed * 1000 + number) % 2**32
        parts = [library_versions(), digest.hexdigest(), method, spec, sizes, own_seed]
        kept = scratch and scratch / f"{fingerprint(repr(parts))}.safetensors"
        calls.append((method, spec, sizes, splits, own_seed, kept))
    cores, is_long = effective_n_jobs(workers), getattr(specs[0], "steps", 0) >= PARALLEL_STEPS
    # A plug-in is registered in this process alone.
    if cores > 1 and len(calls) > 1 and is_long and method in BUILT_IN:
        # One more than the cores, so that none idles while a last run ends.
        with parallel_config("loky", n_jobs=min(len(calls), cores + 1), inner_max_num_threads=1):
            logger.info(f"training {len(calls)} restarts side by side")
            progress, runs = Progress("restart", len(calls)), []
            for run in Parallel(return_as="generator")(
                delayed(_run_in_worker)(os.getpid(), *call) for call in calls
            ):
                runs.append(run)
                progress.update(len(runs))
            return runs
    runs = []
    for number, call in enumerate(calls, start=1):
        logger.info(f"restart {number} of {len(calls)}")
        runs.append(run_restart(*call))
    return runs


def _run_in_worker(parent: int, *call: Any) -> Restart:
    """It ends with its parent, or it would write the checkpoints of the command that resumes."""

    def end_if_orphaned(*_: object) -> None:
        if os.getppid() != parent:
            os._exit(1)

    watchers[:] = [end_if_orphaned]
    return run_restart(*call)


def run_restart(
    name: str,
    spec: MethodSpec,
    sizes: Sizes,
    splits: tuple[Data, Data],
    seed: int,
    kept: Path | None,
) -> Restart:
    """`kept` is the file that holds it once it is finished, with its checkpoints beside it."""
    model = build_method(name, spec, sizes, seed)
    if kept and kept.exists():
        logger.info("finished earlier")
        model.load_state_dict(load_file(kept))
        with safe_open(kept, "pt") as file:
            return Restart(model.requires_grad_(False), spec, json.loads(file.metadata()["loss"]))
    x = cast(Tensor, splits[1].x)
    check = partial(checked_codes, model, x, sizes)
    checkpoints = Checkpoints(kept.parent, kept.stem, DEFAULT_SECONDS / 4) if kept else None
    outcome = training.fit(model, spec, *splits, seed, checkpoints, check)
    loss = math.inf if outcome.diverged else outcome.validation_loss
    if (codes := check()).isfinite().all():
        _check_saved(model, build_method(name, spec, sizes, seed), x, codes)
    else:
        loss = math.inf
    if kept:
        tensors = {key: value.clone().contiguous() for key, value in model.state_dict().items()}
        write_atomically(kept, save(tensors, {"loss": json.dumps(loss)}))
    return Restart(model.requires_grad_(False), spec, loss)


@torch.no_grad()
def _check_saved(model: Method, fresh: Method, x: Tensor, codes: Tensor) -> None:
    """That the model would be the same once loaded."""
    with suppress(RuntimeError):
        fresh.load_state_dict(model.state_dict())
        if torch.allclose(fresh.represent(x), codes, rtol=1e-3, atol=1e-3):
            return
    raise InputError(
        f"{type(model).__name__} would not be the same once saved and loaded. Keep all that it "
        "learns in parameters or buffers, at the shapes that __init__ gives them."
    )


def ranked(restarts: list[Restart], x: Tensor) -> list[Restart]:
    """Those that did not diverge, the best first; `x` is from the validation split.

    A run that folds a variable onto itself can have the lowest loss, but cannot be decoded.
    """
    finished = sorted((r for r in restarts if r.loss != math.inf), key=lambda r: r.loss or 0)
    if not finished:
        raise InputError("Every restart diverged. Remove outliers, or try another --seed.")
    errors = np.nan_to_num([reconstruction_error(r.model, x) or 0 for r in finished], nan=np.inf)
    return [finished[i] for i in np.argsort(errors > errors.min() + LOST_SHARE, kind="stable")]
