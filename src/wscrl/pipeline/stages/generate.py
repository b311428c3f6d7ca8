"""Sample a dataset, make a task, or read a user's files."""

import pkgutil

import networkx as nx
import numpy as np

from wscrl.config.datasets import DatasetSpec, FilesSpec
from wscrl.config.tasks import Task
from wscrl.data.datasets.scm import build_model, noise_stream, sample_splits
from wscrl.errors import InputError, check_shape
from wscrl.graphs import cycle_in
from wscrl.io.store.shards import Arrays, Stored
from wscrl.pipeline.jobs.datasets import GenerateJob
from wscrl.pipeline.workspace import Workspace


def run(job: GenerateJob, workspace: Workspace) -> None:
    spec = job.dataset
    if isinstance(spec, FilesSpec | Task):
        arrays, facts = pkgutil.resolve_name(spec.implementation)(spec, *workspace.inputs.values())
    else:
        arrays, facts = sampled(spec)
    # Separate files, so that training need never open the truth.
    splits = {
        split: {
            "observations": workspace.write_shards(f"{split}-observations", observations),
            "truth": workspace.write_shards(f"{split}-truth", truth),
        }
        for split, (observations, truth) in arrays.items()
    }
    workspace.finish(facts | {"splits": splits})


def sampled(spec: DatasetSpec) -> Stored:
    model = build_model(spec)
    splits = {}
    name = type(model).__name__
    check_shape(f"{name}.adjacency", model.adjacency, (spec.variables,) * 2, np.ndarray)
    if cycle := cycle_in(nx.DiGraph(model.adjacency)):
        raise InputError(f"{name}.adjacency has the cycle {cycle}.")
    if (count := len(model.variable_names)) != spec.variables:
        raise InputError(f"{name}.variable_names must hold {spec.variables} names, not {count}.")
    for split, pairs in sample_splits(spec, model).items():
        observations: Arrays = {}
        rng = noise_stream(spec, split)
        for key, z in (("x", pairs.z), ("x_after", pairs.z_after)):
            x = model.observe(z)
            features = max(spec.variables, np.shape(x)[-1] if np.ndim(x) == 2 else 0)
            check_shape(f"{name}.observe", x, (len(z), features), np.ndarray)
            if model.observation_noise:
                x = x + rng.normal(0, model.observation_noise, x.shape)
            observations[key] = x.astype(np.float32)
            if not np.isfinite(observations[key]).all():
                raise InputError(f"{name}.observe returned values that are not finite.")
        truth: Arrays = {
            "z": pairs.z.astype(np.float32),
            "z_after": pairs.z_after.astype(np.float32),
            "target": pairs.target,
            "target_mask": pairs.target_mask(spec.variables),
        }
        if pairs.noise is not None:
            truth["noise"] = pairs.noise.astype(np.float32)
        splits[split] = observations, truth
    facts = {"variables": model.variable_names, "adjacency": model.adjacency.astype(int).tolist()}
    return splits, facts | model.facts()
