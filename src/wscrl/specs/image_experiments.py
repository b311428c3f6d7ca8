"""Settings of the experiments on rendered images."""

from pathlib import Path
from typing import Self, get_args

from pydantic import model_validator

from wscrl.specs.base import Distinct
from wscrl.specs.datasets import CircuitDataSpec, DatasetSpec, Graph, IdentSpec
from wscrl.specs.experiments import Experiment
from wscrl.specs.methods import METHODS, NEED_FEATURES, SlotSpec, Source, VaeSpec, source_of
from wscrl.specs.scenes import OBJECTS, BlenderRendering, Reduction, Rendering


class ImageExperiment(Experiment):
    """An experiment on rendered images."""

    render: Rendering = Rendering()
    reduce: Reduction = Reduction()

    def source(self, method: str) -> Source:
        """What the method reads: what it asks for, where the reduction has that."""
        asked = source_of(self.method_spec(method))
        if self.reduce.method == "none" or METHODS[method].needs_pixels or asked == "pixels":
            return "pixels"
        if self.reduce.method == "pca":
            return "components"
        return asked if self.reduce.components else "codes"

    def reads_pixels(self, method: str) -> bool:
        return self.source(method) == "pixels"

    def check_method(self, method: str) -> None:
        if METHODS[method].reads_truth:
            return
        spec, size = self.method_spec(method), self.render.resolution
        if isinstance(spec, SlotSpec) and size % spec.resolution:
            raise ValueError(
                f"per_method.{method}.resolution {spec.resolution} must divide "
                f"render.resolution {size}"
            )
        if self.reduce.method == "none" and (
            method in NEED_FEATURES or not METHODS[method].trained
        ):
            raise ValueError(f"methods: {method} needs reduce.method pca or vae")
        unreduced = self.reads_pixels(method)
        convolutional = spec if unreduced else self.reduce.vae
        if isinstance(convolutional, VaeSpec) and (unreduced or not self.reduce.components):
            if size % (smallest := 16 * convolutional.stem_stride):
                raise ValueError(
                    f"render.resolution {size} must be a multiple of {smallest}, "
                    "which is 16 times stem_stride"
                )
            if convolutional.learn_decoder_std:
                raise ValueError("learn_decoder_std must be false for a model of pixels")


class Causal3DIdent(ImageExperiment):
    """The six Causal3DIdent datasets (D.3)."""

    graphs: Distinct[Graph] = get_args(Graph)
    """The datasets, by their causal graphs."""
    objects: str = "shapes"
    """Built-in `shapes`, a `download` of the paper's objects, or a folder that holds those."""
    render: BlenderRendering = BlenderRendering()

    def datasets(self) -> list[DatasetSpec]:
        graphs = (graph for graph in OBJECTS if graph in self.graphs)
        return [IdentSpec(graph=graph, seed=self.data_seed, pairs=self.pairs) for graph in graphs]

    def own_mesh(self, graph: Graph) -> Path | None:
        """The file in the user's folder, if they named one."""
        if self.objects in ("shapes", "download"):
            return None
        name = f"{OBJECTS[graph][1]}.obj"
        folder = Path(self.objects).expanduser()
        return next(
            (path for path in sorted(folder.glob("*")) if path.name.lower() == name), folder / name
        )

    @model_validator(mode="after")
    def _check_meshes(self) -> Self:
        for mesh in filter(None, map(self.own_mesh, self.graphs)):
            if not mesh.is_file():
                raise ValueError(
                    f"objects: {mesh} is missing; give shapes, download or a folder that holds it"
                )
        return self


class CausalCircuit(ImageExperiment):
    """The CausalCircuit dataset (D.4)."""

    def datasets(self) -> list[DatasetSpec]:
        return [CircuitDataSpec(seed=self.data_seed, pairs=self.pairs)]
