"""Sample a dataset."""

import numpy as np

from wscrl.datasets.sampling import build_model, sample_splits
from wscrl.specs.jobs import GenerateJob
from wscrl.storage.records import Workspace
from wscrl.storage.shards import Arrays, write_shards


def run(job: GenerateJob, workspace: Workspace) -> None:
    model = build_model(job.dataset)
    splits = {}
    for split, pairs in sample_splits(job.dataset, model).items():
        observations: Arrays = {
            "x": model.observe(pairs.z).astype(np.float32),
            "x_after": model.observe(pairs.z_after).astype(np.float32),
        }
        truth: Arrays = {
            "z": pairs.z.astype(np.float32),
            "z_after": pairs.z_after.astype(np.float32),
            "target": pairs.target,
        }
        # Separate files, so that training need never open the truth.
        splits[split] = {
            "observations": write_shards(workspace, f"{split}-observations", observations),
            "truth": write_shards(workspace, f"{split}-truth", truth),
        }
    adjacency = model.adjacency.astype(int).tolist()
    content = {"variables": model.variable_names, "adjacency": adjacency, "splits": splits}
    workspace.finish(content | model.facts())
