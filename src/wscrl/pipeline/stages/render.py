"""Render one shard: positions of a basis, or pairs of frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
from safetensors.numpy import save

from wscrl.arrays import Floats, Pixels
from wscrl.config.scenes import SpotlightSpec
from wscrl.data.scenes.base import Scene, open_scene
from wscrl.io.store.layout import manifest_path
from wscrl.io.store.shards import pack, read_observations
from wscrl.pipeline.jobs.datasets import RenderJob
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import Progress


def run(job: RenderJob, workspace: Workspace) -> None:
    mesh = Path(job.mesh) if job.mesh else None
    for download in workspace.inputs_from("download"):
        name = f"{cast(SpotlightSpec, job.scene).object}.obj"
        download.read(name)  # Checks it.
        mesh = download.path.with_name(name)
    scene = open_scene(job.scene, mesh)
    items = slice(job.start, job.stop)
    if job.part == "basis":
        arrays = {"layers": render_layers(scene, np.linspace(0, 1, job.total)[items])}
    else:
        controls = read_observations(workspace.inputs[manifest_path(job.dataset)], job.part)
        arrays = pack(render_pairs(scene, controls["x"][items], controls["x_after"][items]))
    name = f"{job.part}-{job.start}.safetensors"
    workspace.write(name, save(arrays))
    workspace.finish({"shard": name})


def render_layers(scene: Scene, positions: Floats) -> Floats:
    progress = Progress("position", len(positions))
    layers = []
    for done, position in enumerate(positions, start=1):
        layers.append(scene.layers(position).astype(np.float16))
        progress.update(done)
    return np.stack(layers)


def render_pairs(scene: Scene, before: Floats, after: Floats) -> Iterator[Pixels]:
    """Each pair's two frames in turn."""
    progress = Progress("pair", len(before))
    for done, (controls, controls_after) in enumerate(zip(before, after, strict=True), start=1):
        yield (frame := scene.frame(controls))
        yield frame if np.array_equal(controls, controls_after) else scene.frame(controls_after)
        progress.update(done)
