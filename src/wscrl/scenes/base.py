"""What a scene offers to the two renderers."""

from typing import Protocol

from wscrl.arrays import Floats, Pixels


class Scene(Protocol):
    """Controls lie in [0, 1]. The first moves something; the others only colour it."""

    def frame(self, controls: Floats) -> Pixels:
        """One image (height, width, 3), rendered directly."""

    def layers(self, position: float) -> Floats:
        """The images, stacked, whose weighted sums give every frame at this first control."""
