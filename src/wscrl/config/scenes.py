"""Settings of the scenes, their renderers and the reduction of their images."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from wscrl.config.base import Spec
from wscrl.config.datasets import Graph
from wscrl.config.methods import VaeSpec

# For each graph, the built-in shape and the paper's object.
OBJECTS: dict[Graph, tuple[str, str]] = {
    "trivial": ("mug", "teapot"),
    "edge": ("pawn", "armadillo"),
    "chain": ("monkey", "hare"),
    "fork": ("molecule", "cow"),
    "collider": ("spring", "dragon"),
    "full": ("knot", "horse"),
}

Resolution = Annotated[int, Field(ge=16, le=1024, multiple_of=16)]


class SpotlightSpec(Spec):
    """Causal3DIdent's scene with one object."""

    kind: Literal["spotlight"] = "spotlight"
    resolution: Resolution
    samples: PositiveInt
    object: str
    """A built-in shape, or the stem of a mesh file."""
    checksum: str = ""
    """Of a mesh file that the user gave."""
    circle_share: float = 0.7
    """Hues and the spotlight use this much of their circles, so that the ends stay far apart."""
    spotlight_saturation: float = 0.8


class CircuitSpec(Spec):
    """CausalCircuit's scene."""

    kind: Literal["circuit"] = "circuit"
    resolution: Resolution


SceneSpec = Annotated[SpotlightSpec | CircuitSpec, Field(discriminator="kind")]
# By name, so that only render jobs import Blender or MuJoCo.
SCENES = {
    "spotlight": "wscrl.data.scenes.spotlight:SpotlightScene",
    "circuit": "wscrl.data.scenes.circuit:CircuitScene",
}


class Rendering(Spec):
    """How a dataset's images are made."""

    renderer: Literal["composed", "frames"] = "composed"
    """Compose images from a basis of renders, or render each one."""
    resolution: Resolution = 64
    """Width and height in pixels."""
    positions: int = Field(128, ge=2, le=4096)
    """Composed: positions of the spotlight or the arm in the basis."""
    shard_positions: PositiveInt = 64
    """Composed: positions that one job renders."""
    shard_pairs: PositiveInt = 2000
    """Frames: pairs that one job renders."""

    @property
    def shard_size(self) -> int:
        return self.shard_positions if self.renderer == "composed" else self.shard_pairs


class BlenderRendering(Rendering):
    """How Causal3DIdent's images are made."""

    samples: PositiveInt = 512
    """Cycles' samples per pixel."""


class Reduction(Spec):
    """How images are condensed before training."""

    method: Literal["none", "pca", "vae"] = "none"
    """Train on pixels, on principal components or on a β-VAE's codes."""
    components: int = Field(0, ge=0, le=64)
    """Principal components to keep. With 0, the β-VAE reads pixels."""
    whitening: float = Field(0, ge=0, le=1)
    """From 0, which keeps distances, to 1, which gives all components one variance."""
    latents: int = Field(16, ge=4, le=64)
    """The β-VAE's latents."""
    vae: VaeSpec = VaeSpec()
    """The β-VAE's training."""

    def in_use(self) -> Self:
        """Without the settings that this reduction ignores, which must not rerun it."""
        unused = {"latents", "vae"} if self.method == "pca" else set()
        return self.model_validate(self.model_dump(exclude=unused))

    @model_validator(mode="after")
    def _check_components(self) -> Self:
        if self.components < 4 and (self.components or self.method == "pca"):
            raise ValueError(f"components must be at least 4, not {self.components}")
        return self
