"""Fit as `wscrl fit` does, and leave a model that `wscrl apply` opens."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from wscrl.config.base import DataKind
from wscrl.config.methods import METHODS
from wscrl.errors import InputError, InterfaceError
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.fitting import fit
from wscrl.estimator.kinds.base import Options
from wscrl.estimator.model_format import FACTS, WEIGHTS, to_files
from wscrl.io.environment_files import UserEnvironments
from wscrl.io.in_memory import log_of
from wscrl.io.pair_files import checked_pairs
from wscrl.io.series_files import UserSeries
from wscrl.io.store.layout import HISTORY, MODEL, codes_file, manifest_path
from wscrl.io.store.shards import Arrays, scored_split
from wscrl.io.targets_file import Targets
from wscrl.methods.base import weights_of
from wscrl.pipeline.jobs.runs import FitJob
from wscrl.pipeline.stages.models import CPU, arrays_of, resume_key
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import logger


def run(job: FitJob, workspace: Workspace) -> None:
    manifest = workspace.inputs[manifest_path(job.dataset)]
    splits = arrays_of(workspace, job.dataset)
    scratch = workspace.path.with_name(f"restarts-{resume_key(workspace, CPU)}")
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        fitted = _fit(job, splits["train"], manifest.content, scratch)
    except InterfaceError:  # A plug-in's mistake, which must not pass for a score of 0.
        raise
    except InputError as refusal:  # A result like any other, which the tables count.
        logger.warning(f"The fit was refused: {refusal}")
        files = {MODEL: save({}), codes_file("test"): save({})}
        content = {"diverged": True, "warnings": [str(refusal)]}
    else:
        codes = codes_of(fitted, splits[scored_split(manifest)])
        files = {MODEL: weights_of(fitted.model), codes_file("test"): save(codes)}
        files |= to_files(fitted)
        content = {"diverged": False, **summary_of(fitted)}
    for name, data in (files | {HISTORY: b""}).items():
        workspace.write(name, data)
    workspace.finish({"validation_loss": None, **content})
    for folder in scratch.parent.glob("restarts-*"):
        shutil.rmtree(folder)
    # An earlier run's model must not outlast a refusal.
    for name in {FACTS, WEIGHTS} - files.keys():
        workspace.path.with_name(name).unlink(missing_ok=True)


def _fit(job: FitJob, train: Arrays, facts: dict[str, Any], scratch: Path) -> Fitted:
    """Of the manifest's facts it reads only those that the job's hints name."""
    latents = targets = None
    if "count" in job.hints:
        latents = facts.get("latents", len(facts["variables"]))
    if "targets" in job.hints:
        columns = tuple(tuple(np.flatnonzero(row).tolist()) for row in facts["targets"])
        targets = Targets(facts["variables"], columns)
    options = Options(
        job.method,
        latents,
        seed=job.seed,
        specs=[*map(METHODS[job.method].spec.model_validate, (job.settings, *job.sweep))],
        targets=targets,
        scratch=scratch,
        workers=1,
    )
    return fit(AS_USER_DATA[facts.get("kind", "pairs")](**train), options)


def numbered(x: NDArray[Any], environment: NDArray[Any]) -> UserEnvironments:
    """With their numbers for titles."""
    return UserEnvironments(x, environment, [*map(str, range(environment.max() + 1))])


def logged(x: NDArray[Any], action: NDArray[Any], episode: NDArray[Any]) -> UserSeries:
    """With their rows' numbers for times."""
    return log_of(x, np.arange(len(x)), action if action.size else None, episode)


AS_USER_DATA: dict[DataKind, Callable[..., Any]] = {
    "pairs": checked_pairs,
    "environments": numbered,
    "series": logged,
}


def codes_of(fitted: Fitted, data: Arrays) -> Arrays:
    """Also the features that the model starts from, whose score is the floor."""
    codes: Arrays = {"z": fitted.encode(data["x"])[..., None]}
    codes["features"] = fitted.features.encode(data["x"]).numpy()
    if "x_after" in data:
        codes["z_after"] = fitted.encode(data["x_after"])[..., None]
        if (target := fitted.infer_targets(data["x"], data["x_after"])) is not None:
            codes["target"] = target
    return {name: np.ascontiguousarray(array) for name, array in codes.items()}


def summary_of(fitted: Fitted) -> dict[str, Any]:
    return {
        "solver": fitted.solver,
        "encoder": getattr(fitted.spec, "encoder", None),
        "graph": fitted.adjacency.astype(int).tolist(),
        **({"lags": fitted.lags.tolist()} if fitted.kind == "series" else {}),
        "warnings": fitted.warnings,
        "checks": [check.code for check in fitted.checks],
    }
