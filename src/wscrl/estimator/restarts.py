"""Several runs of one method, side by side, which an interrupted fit goes on from."""

import hashlib
import inspect
import json
import math
import os
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from wscrl import training
from wscrl.config.base import fingerprint
from wscrl.config.methods import METHODS, MethodSpec
from wscrl.config.plugins import BUILT_IN
from wscrl.data.kinds import Data
from wscrl.errors import InterfaceError
from wscrl.io.atomic import write_atomically
from wscrl.io.store.provenance import library_versions
from wscrl.methods.base import Method, Sizes, build_method, checked_codes
from wscrl.progress import Progress, logger, watchers
from wscrl.training.checkpoints import DEFAULT_SECONDS, Checkpoints

PARALLEL_STEPS = 1000  # With fewer, starting processes would take longer than it saves.
ALL_DIVERGED = "Every restart diverged. Remove outliers, or try another --seed."


@dataclass(frozen=True)
class Candidate:
    """A fitted model, and the registered method that it is.

    Attributes:
        loss: On held-out data; None if the method has none, and infinite if the run diverged.
        losses: Of all the restarts that it was chosen from, with None for those that diverged.
        others: The models of the other ones.
    """

    method: str
    spec: MethodSpec
    sizes: Sizes
    model: Method
    loss: float | None
    losses: list[float | None] = field(default_factory=list, kw_only=True)
    others: list[Method] = field(default_factory=list, kw_only=True)

    @property
    def latents(self) -> int:
        return self.sizes.variables

    @property
    def has_diverged(self) -> bool:
        return self.loss == math.inf


def losses_of(restarts: Sequence[Candidate]) -> list[float | None]:
    return [None if run.has_diverged else run.loss for run in restarts]


def seed_of_restart(seed: int, number: int) -> int:
    return (seed * 1000 + number) % 2**32


def run_restarts(
    method: str,
    specs: Sequence[MethodSpec],
    sizes: Sizes,
    splits: tuple[Data, Data],
    seed: int,
    scratch: Path | None,
    workers: int,
) -> list[Candidate]:
    """`splits` are for training and for validation. `workers` is as joblib counts them."""
    digest = hashlib.sha256()
    for part in (*splits[0], *splits[1]):
        digest.update(cast(Tensor, part).contiguous().numpy().data)
    # An edited plug-in must not go on from its earlier version's state.
    source = inspect.getfile(pkgutil.resolve_name(METHODS[method].implementation))
    digest.update(Path(source).read_bytes())
    calls = []
    for number, spec in enumerate(specs):
        own_seed = seed_of_restart(seed, number)
        parts = [library_versions(), digest.hexdigest(), method, spec, sizes, own_seed]
        kept = scratch and scratch / f"{fingerprint(repr(parts))}.safetensors"
        calls.append((method, spec, sizes, splits, own_seed, kept))
    cores = effective_n_jobs(workers)
    is_long = getattr(specs[0], "steps", 0) >= PARALLEL_STEPS
    runs: list[Candidate] = []
    # A plug-in is registered in this process alone.
    if cores > 1 and len(calls) > 1 and is_long and method in BUILT_IN:
        logger.info(f"training {len(calls)} restarts side by side")
        progress = Progress("restart", len(calls))
        tasks = (delayed(_run_in_worker)(os.getpid(), *call) for call in calls)
        # One more than the cores, so that none idles while a last run ends.
        with parallel_config("loky", n_jobs=min(len(calls), cores + 1), inner_max_num_threads=1):
            for run in Parallel(return_as="generator")(tasks):
                runs.append(run)
                progress.update(len(runs))
        return runs
    for number, call in enumerate(calls, start=1):
        logger.info(f"restart {number} of {len(calls)}")
        runs.append(run_restart(*call))
    return runs


def _run_in_worker(parent: int, *call: Any) -> Candidate:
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
) -> Candidate:
    """`kept` is the file that holds it once it is finished, with its checkpoints beside it."""
    model = build_method(name, spec, sizes, seed)
    if kept and kept.exists():
        logger.info("finished earlier")
        model.load_state_dict(load_file(kept))
        with safe_open(kept, "pt") as file:
            loss = json.loads(file.metadata()["loss"])
        return Candidate(name, spec, sizes, model.requires_grad_(False), loss)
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
    return Candidate(name, spec, sizes, model.requires_grad_(False), loss)


@torch.no_grad()
def _check_saved(model: Method, fresh: Method, x: Tensor, codes: Tensor) -> None:
    """That the model would be the same once loaded."""
    with suppress(RuntimeError):
        fresh.load_state_dict(model.state_dict())
        if torch.allclose(fresh.represent(x), codes, rtol=1e-3, atol=1e-3):
            return
    raise InterfaceError(
        f"{type(model).__name__} would not be the same once saved and loaded. Keep all that it "
        "learns in parameters or buffers, at the shapes that __init__ gives them."
    )
