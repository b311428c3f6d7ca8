"""How an image dataset is cut into render jobs."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wscrl.plan.code import file_digest
from wscrl.specs.datasets import DatasetSpec, IdentSpec
from wscrl.specs.image_experiments import Causal3DIdent, ImageExperiment
from wscrl.specs.scenes import OBJECTS, CircuitSpec, SceneSpec, SpotlightSpec


class Shard(NamedTuple):
    part: str
    start: int
    stop: int
    total: int


def shards(experiment: ImageExperiment) -> Iterator[Shard]:
    for part, total in _totals(experiment).items():
        for start in range(0, total, experiment.render.shard_size):
            yield shard_at(experiment, part, start)


def shard_at(experiment: ImageExperiment, part: str, start: int) -> Shard:
    total = _totals(experiment)[part]
    return Shard(part, start, min(total, start + experiment.render.shard_size), total)


def _totals(experiment: ImageExperiment) -> dict[str, int]:
    render = experiment.render
    return {"basis": render.positions} if render.renderer == "composed" else dict(experiment.pairs)


def scene_of(dataset: DatasetSpec, experiment: ImageExperiment) -> tuple[SceneSpec, Path | None]:
    """The scene, and the mesh file that the user gave for it."""
    if not (isinstance(dataset, IdentSpec) and isinstance(experiment, Causal3DIdent)):
        return CircuitSpec(resolution=experiment.render.resolution), None
    shape, published = OBJECTS[dataset.graph]
    mesh = experiment.own_mesh(dataset.graph)
    scene = SpotlightSpec(
        resolution=experiment.render.resolution,
        samples=experiment.render.samples,
        object=shape if experiment.objects == "shapes" else published,
        checksum=file_digest(mesh) if mesh else "",
    )
    return scene, mesh
