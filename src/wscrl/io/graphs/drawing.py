"""A graph, drawn with its nodes on a circle, so that no edge passes through one."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import networkx as nx
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path as Curve

from wscrl.arrays import Floats
from wscrl.io.figures import BLUE, VERMILION

# Of the way from an edge's middle to the centre. Near the rim, a chord would graze other nodes.
BOW = 0.25
# With more nodes, level names would overlap, so they point outwards.
MOST_LEVEL_NAMES = 12
# An edge with a lower chance is dotted.
SURE_CHANCE = 0.85
ASIDE = 0.2  # So that two variables which act on each other show both edges.
LAG_PLACE = np.array([0.16, 0.48, 0.36])  # Past the middle of a curve, where fewer cross.


def places_of(count: int) -> Floats:
    """Points (count, 2) on the unit circle, clockwise from the upper left."""
    angles = np.pi * (0.5 + 1 / count - 2 * np.arange(count) / count)
    return np.c_[np.cos(angles), np.sin(angles)]


def curve_between(start: Floats, end: Floats, gap: float = 0, aside: float = 0) -> Floats:
    """An edge's three Bézier points. It stops `gap` short of each end, and bows to its left."""
    left = (end - start)[::-1] * [-1, 1] / np.linalg.norm(end - start)
    points = np.array([start, (1 - BOW) * (start + end) / 2 + aside * left, end])
    towards = points[1] - points
    return points + gap * towards / np.linalg.norm(towards, axis=1, keepdims=True).clip(min=1e-9)


def draw_graph(
    axes: Axes, names: Sequence[str], styles: Mapping[tuple[int, int], dict[str, Any]], gap: float
) -> None:
    """`styles` has each edge's line properties, and any lag as its label.

    `gap` is a node's radius in the axes' units.
    """
    places = places_of(len(names))
    is_lagged = any(style.get("label") for style in styles.values())
    for name, (x, y) in zip(names, places, strict=True):
        axes.plot(x, y, "o", markersize=9, markerfacecolor="white", markeredgecolor="black")
        is_left = x < -1e-9
        outwards = np.degrees(np.arctan2(y, x)) + 180 * is_left
        axes.annotate(
            name,
            (x, y),
            (10 * x, 12 * y),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            rotation=outwards if len(names) > MOST_LEVEL_NAMES else 0,
            rotation_mode="anchor",
            size="medium",
            parse_math=False,
        )
    for (i, j), style in styles.items():
        points = curve_between(places[i], places[j], gap, ASIDE * ((j, i) in styles and is_lagged))
        if is_lagged:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            x, y = LAG_PLACE @ points
            axes.text(x, y, style["label"], ha="center", va="center", size=8, bbox=box)
        curve = Curve(points, [Curve.MOVETO, Curve.CURVE3, Curve.CURVE3])
        axes.add_patch(FancyArrowPatch(path=curve, arrowstyle="-|>", mutation_scale=12, **style))
    axes.set_axis_off()


def graph_drawings(graph: nx.DiGraph) -> dict[str, bytes]:
    """A model's graph in causal order, by suffix. An edge's width and colour show its effect."""
    order = [*graph]
    if nx.is_directed_acyclic_graph(graph):
        order = [*nx.lexicographical_topological_sort(graph, key=list(graph).index)]
    styles = {
        (order.index(source), order.index(target)): {
            "color": VERMILION if edge.get("slope", 0) < 0 else BLUE,
            "linewidth": 0.6 + 1.4 * min(1, abs(edge.get("effect", 0.5))),
            "linestyle": ":" if edge.get("chance", 1) < SURE_CHANCE else "-",
            "label": str(edge.get("lag", "")),
        }
        for source, target, edge in graph.edges(data=True)
    }
    side = 2.2 + 0.13 * len(graph)
    figure = Figure(figsize=(side, side))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), aspect="equal", xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
    draw_graph(axes, order, styles, gap=0.2 / side)
    files = {}
    for suffix, undated in (("png", {}), ("pdf", {"CreationDate": None}), ("svg", {"Date": None})):
        file = BytesIO()
        # In the SVG, names stay text that can be searched and edited.
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "wscrl"}):
            figure.savefig(file, format=suffix, dpi=130, bbox_inches="tight", metadata=undated)
        files[suffix] = file.getvalue()
    return files
