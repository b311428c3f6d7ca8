"""From a scene's spec to the scene, importing only the program that it needs."""

import pkgutil
from pathlib import Path

from wscrl.scenes import libraries
from wscrl.scenes.base import Scene
from wscrl.specs.scenes import SCENES, SceneSpec


def open_scene(spec: SceneSpec, mesh: Path | None = None) -> Scene:
    if spec.kind == "spotlight":
        libraries.prepare_blender()
        return pkgutil.resolve_name(SCENES[spec.kind])(spec, mesh)
    libraries.prepare_mujoco()
    return pkgutil.resolve_name(SCENES[spec.kind])(spec)
