"""The colours, markers and dashes that all figures share."""

import numpy as np
from matplotlib.typing import LineStyleType

from wscrl.arrays import Floats

# Okabe and Ito's palette, which stays distinct under every common colour blindness.
BLUE, SKY, GREEN, ORANGE, VERMILION, PURPLE, GREY = PALETTE = (
    "#0072B2",
    "#56B4E9",
    "#009E73",
    "#E69F00",
    "#D55E00",
    "#CC79A7",
    "#777777",
)
# Markers repeat what the colours say.
METHOD_STYLES = {
    "ilcm": (BLUE, "o"),
    "ilcm-e": (BLUE, "o"),
    "ilcm-h": (SKY, "^"),
    "dvae": (ORANGE, "s"),
    "dvae-e": (VERMILION, "D"),
    "beta-vae": (GREEN, "v"),
    "slot-attention": (PURPLE, "<"),
    "ilcm-plus": (VERMILION, "o"),
    "pair-lines": (BLUE, "s"),
    "invariant-noise": (VERMILION, "o"),
    "score-differences": (BLUE, "s"),
    "contrastive": (GREEN, "v"),
    "with-pairs": (ORANGE, "D"),
    "auto": (VERMILION, "o"),
    "biscuit": (BLUE, "s"),
    "tdrl": (GREEN, "v"),
    "pca": (PURPLE, "<"),
    "fastica": (SKY, "^"),
    "var-ica": (ORANGE, "D"),
    "supervised": ("black", "*"),
    "true-variables-e": ("black", "*"),
    "raw": (GREY, "X"),
}
DASH_PERIOD = 5  # In line widths.


def cycled(colour: str) -> str:
    """Its place in the style's cycle, which is the palette unless a user sets another."""
    return f"C{PALETTE.index(colour)}" if colour in PALETTE[:-1] else colour


def method_style(method: str) -> tuple[str, str]:
    """A colour and a marker."""
    colour, marker = METHOD_STYLES.get(method, (PURPLE, "P"))
    return cycled(colour), marker


def side_by_side(count: int) -> Floats:
    """Shifts for so many curves, in units of the gap between points, so that none hides another."""
    return 0.1 * (np.arange(count) - (count - 1) / 2) / max(1, count / 6)


def line_style(place: int) -> LineStyleType:
    """Of the curve drawn in this place. Its dashes are shorter than those of all curves below it.

    So curves that coincide all show, as shifting them sideways cannot ensure where they are flat.
    """
    dash = DASH_PERIOD / (place + 1)
    return (0, (dash, DASH_PERIOD - dash)) if place else "-"
