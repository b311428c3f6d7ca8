"""The plots of `wscrl sortability` and `wscrl discover`."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wscrl.arrays import Adjacency
from wscrl.config.sortability import Criterion, PairRule
from wscrl.io.figures import BLUE, GREY, VERMILION
from wscrl.sorting.criteria import pair_counts, scores_of, sortability_of
from wscrl.sorting.moments import Moments
from wscrl.sorting.titles import CRITERION_TITLES, FINDER_TITLES, SORTABILITY_TITLES

MOST_LABELS = 40
EDGE_STYLES = {
    1.0: ("Effect higher", BLUE, "-"),
    0.5: ("Tied", GREY, ":"),
    0.0: ("Effect lower", VERMILION, "--"),
}


def draw_criteria(
    moments: Moments, adjacency: Adjacency, criteria: Sequence[Criterion], pairs: PairRule
) -> Figure:
    counts = pair_counts(adjacency, pairs)
    depth = np.zeros(len(adjacency))
    for level, nodes in enumerate(nx.topological_generations(nx.DiGraph(adjacency))):
        depth[nodes] = level
    figure = Figure(figsize=(4.5 * len(criteria), 4.2), layout="constrained")
    panels = figure.subplots(1, len(criteria), squeeze=False)[0]
    for axes, criterion in zip(panels, criteria, strict=True):
        scores = scores_of(criterion, moments, adjacency)
        points = np.stack([depth, scores.values], axis=1)
        edges = np.argwhere(adjacency)
        rises = scores.rises(*edges.T)
        for value, (_, colour, style) in EDGE_STYLES.items():
            lines = list(points[edges[rises == value]])
            axes.add_collection(
                LineCollection(lines, colors=colour, linestyles=style, lw=1, alpha=0.7)
            )
        axes.scatter(*points.T, color="black", s=12, zorder=3)
        if len(points) <= MOST_LABELS:
            for name, point in zip(map(str, moments.names), points, strict=True):
                axes.annotate(
                    name, point, (4, 2), textcoords="offset points", size=8, parse_math=False
                )
        title = f"{SORTABILITY_TITLES[criterion]} {sortability_of(scores, counts):.2f}"
        axes.set(title=title, xlabel="Depth in the graph", ylabel=CRITERION_TITLES[criterion])
        axes.locator_params(axis="x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        if criterion == "var" and 0 < 20 * scores.values.min() < scores.values.max():
            axes.set_yscale("log")
    key = [
        Line2D([], [], label=name, color=colour, ls=style)
        for name, colour, style in EDGE_STYLES.values()
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    return figure


def draw_discovered(graph: nx.DiGraph, method: str) -> Figure:
    """The adjacency matrix in causal order, shaded by stability if there was a bootstrap."""
    order = list(nx.topological_sort(graph) if nx.is_directed_acyclic_graph(graph) else graph)
    bootstrapped = bool(nx.get_edge_attributes(graph, "stability"))
    shades = nx.to_numpy_array(graph, order, weight="stability", nonedge=np.nan)
    figure = Figure(figsize=(6, 5.2), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shades, cmap="viridis_r", vmin=0, vmax=1, interpolation="nearest")
    if len(order) <= MOST_LABELS:
        names = [str(name) for name in order]
        axes.set_xticks(range(len(order)), names, rotation=90, size=8, parse_math=False)
        axes.set_yticks(range(len(order)), names, size=8, parse_math=False)
    axes.set(
        title=f"{FINDER_TITLES[method]}: {len(graph.edges)} edges", xlabel="Effect", ylabel="Cause"
    )
    if bootstrapped:
        figure.colorbar(image, label="Share of resamples with the edge", shrink=0.8)
    return figure
