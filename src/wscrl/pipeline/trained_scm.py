"""A trained ILCM as an explicit structural causal model (C.4)."""

from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from wscrl.arrays import Floats
from wscrl.config.evaluation import HeuristicSpec
from wscrl.data.kinds import map_rows
from wscrl.errors import InputError
from wscrl.estimator.scm import (
    Interventions,
    check_lengths,
    checked_rows,
    fresh_noise,
    held_values,
)
from wscrl.evaluation.finders.heuristic import ExplicitMechanisms
from wscrl.io.store.records import read_record
from wscrl.methods.ilcm import Ilcm
from wscrl.methods.reducer import Reducer
from wscrl.pipeline.jobs.runs import FitJob
from wscrl.pipeline.stages.models import CPU, load_method, load_splits
from wscrl.pipeline.stages.reduce import load_reducer
from wscrl.pipeline.workspace import Workspace

CHUNK = 256


class Scm:
    """Causal variables z0, z1, …, their mechanisms, and the maps to and from observations.

    Get one from `load_scm`. Arrays of variables have the shape (samples, variables). An
    intervention maps a variable's name or column to a number, or to one number per sample.
    """

    def __init__(
        self,
        model: Ilcm,
        mechanisms: ExplicitMechanisms,
        reducer: Reducer | None,
        shape: tuple[int, ...],
    ) -> None:
        self._model, self._mechanisms = model, mechanisms
        self._reducer, self._shape = reducer, shape
        self._names = [f"z{i}" for i in range(len(mechanisms.parents))]
        self._held: dict[int, Tensor] = {}

    @property
    def graph(self) -> nx.DiGraph:
        """The DAG, without the edges into variables that are intervened on."""
        parents = self._mechanisms.parents.numpy().copy()
        parents[:, list(self._held)] = False
        return nx.relabel_nodes(nx.DiGraph(parents), dict(enumerate(self._names)))

    def encode(self, x: Any) -> Floats:
        """The variables behind observations (samples, features) or (samples, height, width, 3).

        Images are 8-bit, or floats from 0 to 1.
        """
        rows = checked_rows("x", x, self._shape).flatten(1)
        if len(self._shape) == 3:
            rows /= 255 if np.issubdtype(np.asarray(x).dtype, np.integer) else 1
            if rows.max() > 2:
                raise InputError("Images must be whole numbers up to 255, or floats up to 1.")
        parts = (
            self._reducer.encode(part) if self._reducer else part for part in rows.split(CHUNK)
        )
        e = torch.cat([self._model.encode(part) for part in parts])
        return self._mechanisms.implicit.solve(e).numpy()

    def decode(self, z: Any) -> Floats:
        """The likeliest observations of these variables; images as floats from 0 to 1."""
        e = self._mechanisms.implicit.noise_of(checked_rows("z", z, (len(self._names),)))
        parts = (self._model.decode(part) for part in e.split(CHUNK))
        x = torch.cat([self._reducer.decode(part) if self._reducer else part for part in parts])
        return (x.clamp(0, 1) if len(self._shape) == 3 else x).unflatten(1, self._shape).numpy()

    def sample(self, count: int, seed: int = 0) -> Floats:
        """Variables from fresh standard Gaussian noise."""
        return self._solve(fresh_noise(count, len(self._names), seed))

    def intervene(self, do: Interventions) -> Self:
        """Another SCM, in which these variables are held at these values."""
        other = copy(self)
        other._held = self._held | held_values(do, self._names)
        return other

    def counterfactual(self, z: Any, do: Interventions) -> Floats:
        """What these samples would have been under the intervention, with their own noise."""
        return self.intervene(do)._solve(
            self._mechanisms.abduct(checked_rows("z", z, (len(self._names),)))
        )

    def _solve(self, noise: Tensor) -> Floats:
        check_lengths(self._held, self._names, len(noise))
        return self._mechanisms.solve(noise, self._held).numpy()


def load_scm(run: str | PathLike[str], *, min_paternity: float | None = None) -> Scm:
    """The explicit SCM of a trained ILCM or dVAE.

    Args:
        run: A run's folder, such as results/quick/runs/toy/ilcm/seed-0, or the `median` beside it.
        min_paternity: The dependence from which ILCM-H counts an edge. The default is the run's.
    """
    if min_paternity is not None and not min_paternity > 0:
        raise InputError(f"min_paternity must be positive, not {min_paternity}.")
    folder = Path(run).resolve()
    if (folder / "select.json").is_file():
        folder = folder.with_name(f"seed-{read_record(folder / 'select.json').content['seed']}")
    if not (folder / "fit.json").is_file():
        raise InputError(
            f"{run} is no finished run. Name one like results/quick/runs/toy/ilcm/median."
        )
    fit = read_record(folder / "fit.json")
    if fit.content["diverged"]:
        raise InputError(f"The run in {folder} diverged. Take another seed.")
    if not isinstance(model := load_method(fit).requires_grad_(False), Ilcm):
        raise InputError(f"{folder} holds a model of {fit.job['method']}, not of ilcm or dvae.")
    workspace = Workspace(folder.parents[3], FitJob.model_validate(fit.job))
    x = load_splits(workspace, fit.job["dataset"], CPU, model.spec.reads)["validation"][0]
    heuristic = _heuristic_of(folder / "discover.json")
    if min_paternity:
        heuristic = heuristic.model_copy(update={"min_paternity": min_paternity})
    mechanisms = ExplicitMechanisms.of(model.solution, map_rows(model.encode, x), heuristic)
    reducer = None
    resolution = fit.content["resolution"]
    for record in workspace.inputs_from("reduce"):
        reducer = load_reducer(record, model.spec.reads).requires_grad_(False)
        resolution = record.content["resolution"]
    shape = (resolution, resolution, 3) if resolution else (fit.content["features"],)
    return Scm(model, mechanisms, reducer, shape)


def _heuristic_of(discovery: Path) -> HeuristicSpec:
    settings = read_record(discovery).job["heuristic"] if discovery.is_file() else None
    return HeuristicSpec.model_validate(settings or {})
