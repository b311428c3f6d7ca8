"""Six objects modelled in Blender, so that Causal3DIdent needs no third-party file.

Each function leaves its parts in the scene, upright and facing the camera on +x.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import bpy
import numpy as np

from wscrl.arrays import Floats


def monkey() -> None:
    bpy.ops.mesh.primitive_monkey_add(rotation=(-0.5, 0, math.radians(70)))
    bpy.context.object.modifiers.new("smooth", "SUBSURF").render_levels = 2


def knot() -> None:
    t = np.linspace(0, 2 * math.pi, 160, endpoint=False)
    ring = 2 + np.cos(3 * t)
    _tube(np.c_[ring * np.cos(2 * t), ring * np.sin(2 * t), 1.2 * np.sin(3 * t)], 0.62, True)


def pawn() -> None:
    head = [(0.62 * math.sin(a), 2.75 - 0.62 * math.cos(a)) for a in np.linspace(0.6, math.pi, 12)]
    foot = [(0, 0), (1.15, 0), (1.15, 0.25), (0.95, 0.35), (1.0, 0.55), (0.65, 0.8)]
    _lathe([*foot, (0.42, 1.3), (0.32, 1.95), (0.72, 2.05), (0.72, 2.18), *head])


def mug() -> None:
    wall = [(0.85, 0), (1, 0.15), (1, 1.9), (0.97, 2), (0.87, 2), (0.84, 1.9), (0.84, 0.25)]
    _lathe([(0, 0), *wall, (0, 0.2)])
    t = np.linspace(0, math.pi, 24)
    _tube(np.c_[0 * t, 0.92 + 0.75 * np.sin(t), 1.05 + 0.6 * np.cos(t)], 0.17, False)


def spring() -> None:
    t = np.linspace(0, 6 * math.pi, 200)
    _tube(np.c_[np.cos(t), t / 6, np.sin(t)], 0.34, False)


def molecule() -> None:
    # A UV sphere orders its faces anew on each call, so its frames would not repeat.
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=4, radius=0.85)
    legs = [(1.5 * math.cos(a), 1.5 * math.sin(a), -0.53) for a in np.radians([50, 170, 290])]
    for atom in [(0, 0, 1.6), *legs]:
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=4, radius=0.55, location=atom)
        _tube(np.array([(0, 0, 0), atom]), 0.22, False)


SHAPES: dict[str, Callable[[], None]] = {
    shape.__name__: shape for shape in (monkey, knot, pawn, mug, spring, molecule)
}


def _tube(points: Floats, radius: float, closed: bool) -> None:
    curve = bpy.data.curves.new("tube", "CURVE")
    curve.dimensions, curve.bevel_depth, curve.bevel_resolution = "3D", radius, 6
    curve.use_fill_caps = True
    line = curve.splines.new("POLY")
    line.points.add(len(points) - 1)
    line.points.foreach_set("co", np.c_[points, np.ones(len(points))].ravel())
    line.use_cyclic_u = closed
    _link(curve)


def _lathe(profile: Sequence[tuple[float, float]]) -> None:
    """Turn (radius, height) points about the vertical axis."""
    mesh = bpy.data.meshes.new("profile")
    edges = [(i, i + 1) for i in range(len(profile) - 1)]
    mesh.from_pydata([(radius, 0, height) for radius, height in profile], edges, [])
    screw = _link(mesh).modifiers.new("turn", "SCREW")
    screw.steps = screw.render_steps = 48


def _link(data: Any) -> Any:
    part = bpy.data.objects.new(data.name, data)
    bpy.context.collection.objects.link(part)
    return part
