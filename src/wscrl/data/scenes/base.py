"""From a scene's spec to the scene, importing only the program that it needs."""

import pkgutil
from pathlib import Path
from typing import Protocol

from wscrl.arrays import Floats, Pixels
from wscrl.config.scenes import SCENES, SceneSpec
from wscrl.data.scenes import libraries


class Scene(Protocol):
    """Controls lie in [0, 1]. The first moves something; the others only colour it."""

    def frame(self, controls: Floats) -> Pixels:
        """One image (height, width, 3), rendered directly."""

    def layers(self, position: float) -> Floats:
        """The images, stacked, whose weighted sums give every frame at this first control."""


def open_scene(spec: SceneSpec, mesh: Path | None = None) -> Scene:
    if spec.kind == "spotlight":
        libraries.prepare_blender()
        return pkgutil.resolve_name(SCENES[spec.kind])(spec, mesh)
    libraries.prepare_mujoco()
    return pkgutil.resolve_name(SCENES[spec.kind])(spec)
