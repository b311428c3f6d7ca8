"""Table 2's graphs, drawn."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.typing import LineStyleType

from wscrl.io.figures import BLUE, GREY, VERMILION, Plot, say
from wscrl.report.collected import Collected
from wscrl.report.frames import method_title
from wscrl.report.tables import GraphCell, keys_of

EDGE_STYLES: dict[str, tuple[str, LineStyleType]] = {
    "correct": (BLUE, "-"),
    "wrong": (VERMILION, "--"),
    "missing": (GREY, ":"),
    "unjudged": ("black", "-"),
}
NODE_DIAMETER = 19  # In points.


def draw_graphs(experiments: list[Collected]) -> Plot:
    datasets = {name: facts for each in experiments for name, facts in each.datasets.items()}
    selected = [run for each in experiments for run in each.results if run.selected]
    methods = list(dict.fromkeys(run.method for run in selected if run.graph))
    runs = {(run.dataset, run.method): run for run in selected}
    figure = Figure(figsize=(max(5, 1.6 * (len(methods) + 1)), 1.5 * len(datasets) + 0.9))
    grid = figure.subplots(len(datasets), len(methods) + 1, squeeze=False)
    edges = []
    for panels, (dataset, facts) in zip(grid, datasets.items(), strict=True):
        true = GraphCell(facts.variables, facts.adjacency or [])
        for axes, method in zip(panels, ["true", *methods], strict=True):
            run = runs.get((dataset, method))
            if method == "true" and not facts.adjacency:
                say(axes, f"{dataset}\ntrue graph\nnot available")
                continue
            if method == "true":
                graph, title = true, f"{dataset}\ntrue graph"
            elif run and run.graph:
                graph = GraphCell(facts.variables, run.graph)
                title = f"{method_title(method)}\nSHD {run.metrics.get('shd', 'not available')}"
            else:
                say(axes, f"{method_title(method)}\n{'diverged' if run else 'not run'}")
                continue
            judged = run is None or "shd" in run.metrics
            kinds = _edge_kinds(true, graph) if judged else dict.fromkeys(graph.edges(), "unjudged")
            _draw_graph(axes, graph, kinds)
            axes.set_title(title)
            edges += [
                (dataset, method, true.names[i], true.names[j], kind)
                for (i, j), kind in kinds.items()
            ]
    handles = [
        Line2D([], [], color=colour, linestyle=dashes, label=f"{kind} edge")
        for kind, (colour, dashes) in EDGE_STYLES.items()
        if kind != "unjudged" or any(edge[-1] == kind for edge in edges)
    ]
    keys = keys_of(GraphCell(facts.variables, []) for facts in datasets.values())
    figure.legend(
        handles=handles,
        loc="outside upper center",
        ncols=4,
        title="\n".join(keys).replace("$", r"\$"),
    )
    return Plot(
        figure, pd.DataFrame(edges, columns=["dataset", "method", "source", "target", "edge"])
    )


def _edge_kinds(true: GraphCell, graph: GraphCell) -> dict[tuple[int, int], str]:
    """A reversed edge shows once, as wrong, just as SHD counts it once."""
    kinds = {edge: "correct" if edge in true.edges() else "wrong" for edge in graph.edges()}
    missing = [(i, j) for i, j in true.edges() if (i, j) not in kinds and (j, i) not in kinds]
    return kinds | dict.fromkeys(missing, "missing")


def _draw_graph(axes: Axes, graph: GraphCell, kinds: dict[tuple[int, int], str]) -> None:
    positions = graph.positions()
    xs, ys = zip(*positions, strict=True)
    axes.scatter(xs, ys, s=NODE_DIAMETER**2, facecolor="white", edgecolor="black", clip_on=False)
    for name, (x, y) in zip(graph.labels, positions, strict=True):
        axes.text(x, y, name, ha="center", va="center", size=7.5, parse_math=False)
    for (i, j), kind in kinds.items():
        colour, dashes = EDGE_STYLES[kind]
        arrow = FancyArrowPatch(
            positions[i],
            positions[j],
            arrowstyle="->",
            mutation_scale=12,
            shrinkA=NODE_DIAMETER / 2 + 1,
            shrinkB=NODE_DIAMETER / 2 + 1,
            color=colour,
            linestyle=dashes,
            linewidth=1.4,
        )
        axes.add_patch(arrow)
    axes.set(xlim=(-1.7, 1.7), ylim=(-1.45, 1.4))
    axes.set_axis_off()
