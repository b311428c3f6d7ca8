"""Time a few renders, each scene in a process of its own as in the workflow."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context

import numpy as np

from wscrl.config.scenes import SceneSpec
from wscrl.data.scenes.base import open_scene
from wscrl.io.frames import pack


@dataclass(frozen=True)
class SceneCost:
    """Seconds before the first item, and the seconds and bytes of a position or a pair."""

    opening: float
    item: float
    size: int


@cache
def scene_cost(scene: SceneSpec, of_basis: bool) -> SceneCost:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_measure, scene, of_basis).result()


def _measure(spec: SceneSpec, of_basis: bool) -> SceneCost:
    # Blender prints, and standard output is for the answer.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    started = time.perf_counter()
    scene = open_scene(spec)

    def item() -> int:
        if of_basis:
            return scene.layers(0.5).astype(np.float16).nbytes
        frame = scene.frame(np.full(3 if spec.kind == "spotlight" else 4, 0.5))
        return 2 * pack([frame])["bytes"].nbytes

    item()
    warm = time.perf_counter()
    size = item()
    seconds = time.perf_counter() - warm
    return SceneCost(warm - started - seconds, seconds * (1 if of_basis else 2), size)
