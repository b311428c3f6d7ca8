"""Another experiment's pairs as a task: without their pairing, or with it for comparison."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wscrl.config.tasks import DerivedTask
from wscrl.data.datasets.environments import TEST_SAMPLES, Task
from wscrl.data.kinds import Images, chunks
from wscrl.io.store.records import Record
from wscrl.io.store.shards import Stored, facts_of, read_observations
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.pipeline.stages.models import images_of

# A fit holds its images in memory: so many of this size take 370 MB.
MOST_OBSERVATIONS = 30_000
LARGEST_SIDE = 64


def stored(spec: DerivedTask, manifest: Record, images: Record | None = None) -> Stored:
    """The second halves, with their targets as environments; or half as many pairs."""
    rendered = images_of(manifest, images) if images else None

    def observed(split: str, key: str, count: int) -> NDArray[Any]:
        if rendered is None:
            return read_observations(manifest, split)[key][:count]
        return _as_pixels(rendered[split][key == "x_after"][:count])

    graph = true_graph(manifest)
    names = manifest.content["variables"]
    truth = read_truth(manifest, "train")
    count = min((len(graph) + 1) * spec.samples, MOST_OBSERVATIONS, len(truth["z"]))
    test_z = read_truth(manifest, "test")["z"][:TEST_SAMPLES]
    if spec.is_paired:
        train = {key: observed("train", key, count // 2) for key in ("x", "x_after")}
        test = {key: observed("test", key, TEST_SAMPLES) for key in ("x", "x_after")}
        splits = {"train": (train, {}), "test": (test, {"z": test_z})}
        return splits, facts_of("pairs", graph, names)
    return Task(
        x=observed("train", "x_after", count),
        environment=truth["target"][:count],
        z=truth["z_after"][:count],
        test_x=observed("test", "x", TEST_SAMPLES),
        test_z=test_z,
        adjacency=graph,
    ).stored(names)


def _as_pixels(x: Images) -> NDArray[np.uint8]:
    side = max(size for size in range(1, LARGEST_SIDE + 1) if x.resolution % size == 0)
    parts = [(255 * part).round().byte().numpy() for part in chunks(x.shrunk(side), 1000)]
    return np.concatenate(parts).reshape(-1, side, side, 3)
