"""A model's graph, drawn, and its page of diagnostics."""

from io import BytesIO

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from wscrl.arrays import Floats
from wscrl.estimator.fitted import Fitted
from wscrl.io.figures import BLUE
from wscrl.io.pages import render_page

STRONGEST = 5
MOST_NAMED = 40


def graph_drawing(fitted: Fitted) -> bytes:
    """Causes above their effects, and each edge's stability beside it."""
    graph = nx.DiGraph()
    graph.add_nodes_from(fitted.variables)
    graph.add_weighted_edges_from(fitted.edges())
    levels = list(nx.topological_generations(graph))
    widest = max(map(len, levels))
    # Every other level is shifted, so that an edge that skips one passes beside its nodes.
    places = {
        node: (i - len(level) / 2 + 0.45 * (depth % 2) + 0.12 * (depth % 3), -depth)
        for depth, level in enumerate(levels)
        for i, node in enumerate(level)
    }
    figure = Figure(figsize=(max(4.5, 0.9 * widest), 0.9 + 1.0 * len(levels)), layout="constrained")
    axes, edges = figure.subplots(), fitted.edges()
    widths, shape = [0.5 + 2 * edge[2] for edge in edges], {"node_size": 700, "ax": axes}
    nx.draw_networkx_nodes(graph, places, node_color="white", edgecolors="black", **shape)
    nx.draw_networkx_labels(graph, places, font_size=9, ax=axes)
    nx.draw_networkx_edges(graph, places, [e[:2] for e in edges], widths, BLUE, **shape)
    labels = {edge[:2]: f"{edge[2]:.0%}" for edge in edges}
    nx.draw_networkx_edge_labels(graph, places, labels, 0.4, font_size=8, rotate=False, ax=axes)
    count = len(fitted.losses)
    title = f"Share of {count} restarts that found each edge" if count > 1 else "One run"
    axes.set_title(title if edges else "No edges", size=9)
    axes.margins(0.15)
    axes.set_axis_off()
    return _png(figure)


def page(fitted: Fitted, drawing: bytes) -> str:
    names = fitted.names or [f"column {i + 1}" for i in range(fitted.drives.shape[1])]
    shares = fitted.diagnostics.target_shares
    variables = [
        {
            "name": name,
            "share": shares and shares[i + 1],
            "drives": [] if fitted.features.is_image else _strongest(fitted.drives[i], names),
        }
        for i, name in enumerate(fitted.variables)
    ]
    return render_page(
        "diagnostics.html",
        fitted=fitted,
        variables=variables,
        drawing=drawing,
        drives=_pixels(fitted) if fitted.features.is_image else _columns(fitted, names),
    )


def _strongest(effects: Floats, names: list[str]) -> list[str]:
    order = np.argsort(-effects)[:STRONGEST]
    return [f"{names[i]} ({effects[i]:.2f})" for i in order if effects[i] > effects.max() / 4]


def _pixels(fitted: Fitted) -> bytes:
    count = len(fitted.variables)
    columns = min(count, 5)
    figure = Figure(figsize=(1.6 * columns, 1.8 * -(-count // columns)), layout="constrained")
    for number, (name, effects) in enumerate(zip(fitted.variables, fitted.drives, strict=True), 1):
        axes = figure.add_subplot(-(-count // columns), columns, number, title=name)
        axes.imshow(effects.mean(axis=2), cmap="viridis", vmin=0)
        axes.set_axis_off()
    return _png(figure)


def _columns(fitted: Fitted, names: list[str]) -> bytes:
    figure = Figure(figsize=(7.5, 1.8 + 0.25 * len(fitted.variables)), layout="constrained")
    axes = figure.subplots()
    cells = axes.imshow(fitted.drives, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(fitted.variables)), fitted.variables)
    if len(names) <= MOST_NAMED:
        short = [name if len(name) <= 20 else f"{name[:9]}…{name[-10:]}" for name in names]
        axes.set_xticks(range(len(names)), short, rotation=45, ha="right", parse_math=False)
    figure.colorbar(cells, label="Deviations")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(file := BytesIO(), format="png", dpi=110)
    return file.getvalue()
