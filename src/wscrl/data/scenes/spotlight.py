"""Causal3DIdent's scene in Blender: one object under a circling spotlight (D.3).

Light does not bounce, so each colour channel of an image is linear in the spotlight's colour
and affine in the object's. That is what lets frames be composed.
"""

import colorsys
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from wscrl.arrays import Floats, Pixels
from wscrl.config.scenes import SpotlightSpec
from wscrl.data.scenes.shapes import SHAPES
from wscrl.errors import InputError

OBJECT_SIZE = 4.44
SPOTLIGHT_ORBIT = 4.0
# The lights that never move are rendered once, so they can afford more samples.
STATIC_SAMPLE_FACTOR = 8


class SpotlightScene:
    """Controls: spotlight position, object hue, spotlight hue. One instance per process."""

    def __init__(self, spec: SpotlightSpec, mesh: Path | None) -> None:
        self.spec = spec
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.scene = bpy.context.scene
        _configure(self.scene, spec.resolution)
        self.albedo = _add_object(spec.object, mesh)
        _add_ground()
        self.scene.camera = _add(bpy.data.cameras.new("camera"), (8, 0, 8), (0, 0, 0))
        self.scene.camera.data.lens, self.scene.camera.data.sensor_width = 35, 50
        self.static_lights = [_add_light("SUN", 0.5), _add_light("AREA", 39.27)]
        self.spotlight = _add_light("SPOT", 3000)
        spot = self.spotlight.data
        spot.spot_size = math.radians(35)
        spot.spot_blend = 0.1
        spot.shadow_soft_size = 0.5

    def frame(self, controls: Floats) -> Pixels:
        position, object_hue, spotlight_hue = controls
        self._place_spotlight(position)
        colour = colorsys.hsv_to_rgb(self.spec.circle_share * object_hue, 1, 1)
        self.albedo.default_value = (*colour, 1)
        self.spotlight.data.color = colorsys.hsv_to_rgb(
            self.spec.circle_share * spotlight_hue, self.spec.spotlight_saturation, 1
        )
        light = self._render([self.spotlight, *self.static_lights], self.spec.samples).clip(0, 1)
        encoded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        return np.round(255 * encoded).astype(np.uint8)

    def layers(self, position: float) -> Floats:
        """Linear light, shape (4, height, width, 1).

        From the static lights and then from a white spotlight: what a black object would
        show, and what a white one adds.
        """
        # First, because a scene's first render samples differently, and shards must not show.
        static = self._static_layers
        self._place_spotlight(position)
        return np.concatenate([static, self._black_and_white([self.spotlight], self.spec.samples)])

    @cached_property
    def _static_layers(self) -> Floats:
        return self._black_and_white(self.static_lights, STATIC_SAMPLE_FACTOR * self.spec.samples)

    def _black_and_white(self, lights: list[Any], samples: int) -> Floats:
        # Under white light, each channel can hold another albedo.
        self.albedo.default_value = (0, 0.5, 1, 1)
        self.spotlight.data.color = (1, 1, 1)
        image = self._render(lights, samples)
        return np.stack([image[..., :1], image[..., 2:] - image[..., :1]])

    def _place_spotlight(self, position: float) -> None:
        # The unused part of the circle lies behind the object.
        angle = 2 * math.pi * self.spec.circle_share * (position - 0.5)
        x = SPOTLIGHT_ORBIT * math.cos(angle)
        y = SPOTLIGHT_ORBIT * math.sin(angle)
        _aim(self.spotlight, (x, y, 6 + OBJECT_SIZE), (0, 0, OBJECT_SIZE / 2))

    def _render(self, lights: list[Any], samples: int) -> Floats:
        """Linear light (height, width, 3) from only these lights."""
        for light in [self.spotlight, *self.static_lights]:
            light.hide_render = light not in lights
        self.scene.cycles.samples = samples
        # Without a display, Blender hands over pixels only through a file.
        with tempfile.TemporaryDirectory() as folder:
            self.scene.render.filepath = f"{folder}/frame.exr"
            with _silenced():
                bpy.ops.render.render(write_still=True)
            image = bpy.data.images.load(self.scene.render.filepath)
            pixels = np.array(image.pixels[:], dtype=np.float32)
            bpy.data.images.remove(image)
        return pixels.reshape(self.spec.resolution, self.spec.resolution, 4)[::-1, :, :3]


@contextmanager
def _silenced() -> Iterator[None]:
    """Cycles prints dozens of lines a frame, past Python's own streams."""
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _configure(scene: Any, resolution: int) -> None:
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    render.resolution_x = render.resolution_y = resolution
    render.threads_mode, render.threads = "FIXED", 1
    render.use_persistent_data = True
    render.image_settings.file_format, render.image_settings.color_depth = "OPEN_EXR", "32"
    scene.view_settings.view_transform = "Standard"
    cycles.max_bounces = 0
    cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_light_tree = False
    cycles.sample_clamp_direct = cycles.sample_clamp_indirect = cycles.light_sampling_threshold = 0


def _add_object(name: str, mesh: Path | None) -> Any:
    """Join, scale and centre the object's parts, and return the socket of its colour."""
    if mesh is None:
        SHAPES[name]()
    else:
        bpy.ops.wm.obj_import(filepath=str(mesh), forward_axis="Y", up_axis="Z")
    parts = list(bpy.context.scene.objects)
    if not any(part.type == "CURVE" or part.modifiers or part.data.polygons for part in parts):
        raise InputError(f"{mesh} holds no faces. It must be a mesh in Wavefront OBJ format.")
    bpy.context.view_layer.objects.active = parts[0]
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.convert(target="MESH")
    if len(parts) > 1:
        bpy.ops.object.join()
    bpy.ops.object.transform_apply()
    data = bpy.context.object.data
    points = np.array([vertex.co for vertex in data.vertices])
    low, high = points.min(axis=0), points.max(axis=0)
    data.transform(
        Matrix.Translation((0, 0, OBJECT_SIZE / 2))
        @ Matrix.Scale(OBJECT_SIZE / (high - low).max(), 4)
        @ Matrix.Translation(-(low + high) / 2)
    )
    data.shade_smooth()
    return _paint(data, gloss=0.05)


def _add_ground() -> None:
    bpy.ops.mesh.primitive_plane_add(size=400, location=(0, 0, -OBJECT_SIZE))
    _paint(bpy.context.object.data, gloss=0).default_value = (0.5, 0.5, 0.5, 1)


def _paint(mesh: Any, gloss: float) -> Any:
    """A diffuse material with a share of white gloss. Returns the socket of its colour."""
    material = bpy.data.materials.new("paint")
    material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    diffuse, glossy, mix = (
        nodes.new(f"ShaderNode{kind}") for kind in ("BsdfDiffuse", "BsdfAnisotropic", "MixShader")
    )
    glossy.inputs["Roughness"].default_value = 0.4
    mix.inputs[0].default_value = gloss
    links.new(diffuse.outputs[0], mix.inputs[1])
    links.new(glossy.outputs[0], mix.inputs[2])
    links.new(mix.outputs[0], nodes["Material Output"].inputs["Surface"])
    mesh.materials.clear()
    mesh.materials.append(material)
    return diffuse.inputs["Color"]


def _add_light(kind: str, power: float) -> Any:
    light = bpy.data.lights.new(kind, kind)
    light.energy = power
    return _add(light, (0, 0, 7), (0, 0, 0))


def _add(data: Any, location: tuple[float, ...], target: tuple[float, ...]) -> Any:
    item = bpy.data.objects.new(data.name, data)
    bpy.context.collection.objects.link(item)
    _aim(item, location, target)
    return item


def _aim(item: Any, location: tuple[float, ...], target: tuple[float, ...]) -> None:
    item.location = location
    item.rotation_euler = (Vector(target) - Vector(location)).to_track_quat("-Z", "Y").to_euler()
