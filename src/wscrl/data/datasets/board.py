"""Where CausalCircuit's buttons lie, in metres, and how far the finger presses each."""

import numpy as np

from wscrl.arrays import Floats

ARC_CENTRE = (0.075, -0.04)
ARC_RADIUS = 0.15
ARC_ANGLE = 1.5
# Positions along the arc of the red, green and blue button.
BUTTONS = np.array([0.5, 0.18, 0.82])
BUTTON_RADIUS = 0.028


def on_arc(position: Floats | float, radius: float = ARC_RADIUS) -> Floats:
    """The points (..., 2) at positions from 0 to 1."""
    angle = ARC_ANGLE * (np.asarray(position) - 0.5)
    return np.stack([-np.sin(angle), np.cos(angle)], axis=-1) * radius + ARC_CENTRE


def pressed(position: Floats) -> Floats:
    """Each button's state (samples, 3): 1 at its centre, falling linearly to 0 at its rim."""
    distance = np.linalg.norm(on_arc(position)[:, None] - on_arc(BUTTONS), axis=-1)
    return np.clip(1 - distance / BUTTON_RADIUS, 0, 1)
