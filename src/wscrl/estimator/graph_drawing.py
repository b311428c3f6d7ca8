"""A model's graph, drawn with its nodes on a circle, so that no edge passes through one."""

from io import BytesIO

import networkx as nx
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path as Curve

from wscrl.arrays import Floats
from wscrl.estimator.doubts import DOUBT
from wscrl.io.figures import BLUE

# Of the way from an edge's middle to the centre. Near the rim, a chord would graze other nodes.
BOW = 0.25


def curves_of(graph: nx.DiGraph) -> tuple[dict[str, Floats], dict[tuple[str, str], Floats]]:
    """Each node's place, clockwise in causal order, and each edge's three Bézier points."""
    order = [*nx.lexicographical_topological_sort(graph, key=list(graph).index)]
    angles = np.pi * (0.5 + 1 / len(order) - 2 * np.arange(len(order)) / len(order))
    places = dict(zip(order, np.c_[np.cos(angles), np.sin(angles)], strict=True))
    return places, {
        (s, t): np.array([places[s], (1 - BOW) * (places[s] + places[t]) / 2, places[t]])
        for s, t in graph.edges
    }


def graph_drawings(graph: nx.DiGraph) -> dict[str, bytes]:
    """By suffix. An edge's width shows its effect, and dashes that it is in doubt."""
    places, curves = curves_of(graph)
    figure = Figure(figsize=(side := 2.2 + 0.13 * len(graph), side))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), aspect="equal", xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
    for name, (x, y) in places.items():
        axes.plot(x, y, "o", markersize=9, markerfacecolor="white", markeredgecolor="black")
        is_left, slant = x < -1e-9, np.degrees(np.arctan2(y, x)) * (len(graph) > 12)
        axes.annotate(
            name,
            (x, y),
            (10 * x, 10 * y),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            rotation=slant + 180 * (is_left and len(graph) > 12),
            rotation_mode="anchor",
            size=10,
            parse_math=False,
        )
    for edge, points in curves.items():
        test = graph.edges[edge]
        axes.add_patch(
            FancyArrowPatch(
                path=Curve(
                    _shortened(points, 0.2 / side), [Curve.MOVETO, Curve.CURVE3, Curve.CURVE3]
                ),
                arrowstyle="-|>",
                mutation_scale=12,
                color=BLUE,
                linewidth=0.6 + 1.4 * min(1, test.get("effect", 0.5)),
                linestyle=":" if test.get("chance", 1) < 1 - DOUBT else "-",
            )
        )
    axes.set_axis_off()
    files = {}
    for suffix, undated in (("png", {}), ("pdf", {"CreationDate": None}), ("svg", {"Date": None})):
        # In the SVG, names stay text that can be searched and edited.
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "wscrl"}):
            figure.savefig(
                file := BytesIO(), format=suffix, dpi=130, bbox_inches="tight", metadata=undated
            )
        files[suffix] = file.getvalue()
    return files


def _shortened(points: Floats, gap: float) -> Floats:
    towards = points[1] - points
    return points + gap * towards / np.linalg.norm(towards, axis=1, keepdims=True).clip(min=1e-9)
