"""Simulated pictures of a light tunnel: a six-sided lamp seen through two polarisers.

They are our own drawing, and no model of the real camera. Malus's law shows only the difference of
the two angles, so each polariser's frame has a sheen that turns with it.
"""

import numpy as np

from wscrl.arrays import Floats, Pixels

SIDE = 32
IMAGES_AT_ONCE = 2000
# In deviations, which span 0 to 255 of a colour and ±90° of an angle.
CLIP = 5
# Of each colour, the share that parallel and crossed polarisers let through.
PARALLEL, CROSSED = np.array([[0.9, 0.95, 0.85], [0.05, 0.04, 0.25]], np.float32)
# How the camera's channels (columns) answer the lamp's colours.
RESPONSE = np.array([[0.85, 0.1, 0.02], [0.08, 0.8, 0.15], [0.02, 0.15, 0.85]], np.float32)
# Radii and a width, where the image spans -1 to 1.
LAMP = 0.4
FRAMES = (0.62, 0.86)
FRAME_WIDTH = 0.09
# The camera's. Its noise is about one grey level.
GAMMA = 0.7
NOISE = 0.004


def tunnel_images(z: Floats, rng: np.random.Generator) -> Pixels:
    """From standardised R, G, B, θ1 and θ2."""
    down, across = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].reshape(2, -1).astype("f4")
    radius = np.hypot(down, across)
    bearing = np.arctan2(down, across)
    to_edge = radius * np.cos(bearing % (np.pi / 3) - np.pi / 6)
    lamp = ((LAMP - to_edge) * SIDE / 2 + 0.5).clip(0, 1)[:, None]
    frames = [np.exp(-(((radius - each) / FRAME_WIDTH) ** 2)) for each in FRAMES]
    images = []
    for part in np.array_split(
        z.clip(-CLIP, CLIP).astype("f4") / CLIP, 1 + len(z) // IMAGES_AT_ONCE
    ):
        colour = (part[:, :3] + 1) / 2
        angles = part[:, 3:] * np.pi / 2
        passed = CROSSED + (PARALLEL - CROSSED) * np.cos(angles[:, :1] - angles[:, 1:]) ** 2
        sheen = sum(
            frame * (0.08 + 0.4 * np.cos(bearing - angle[:, None]) ** 8)
            for frame, angle in zip(frames, angles.T, strict=True)
        )
        light = lamp * (colour * passed @ RESPONSE)[:, None]
        light += np.asarray(sheen)[..., None] * (colour @ RESPONSE)[:, None]
        shown = light**GAMMA + NOISE * rng.standard_normal(light.shape, np.float32)
        images.append(np.rint(255 * shown.clip(0, 1)).astype(np.uint8))
    return np.concatenate(images).reshape(-1, SIDE, SIDE, 3)
