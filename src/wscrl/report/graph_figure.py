"""Table 2's graphs, drawn."""

from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from wscrl.io.figures import BLUE, GREY, VERMILION, cycled
from wscrl.io.graphs.drawing import draw_graph
from wscrl.report.collected import Collected
from wscrl.report.frames import method_title
from wscrl.report.panels import grid_figure, legend_above, say
from wscrl.report.plots import Plot
from wscrl.report.tables import GraphCell, keys_of

EDGE_STYLES: dict[str, dict[str, Any]] = {
    "correct": {"color": cycled(BLUE), "linestyle": "-"},
    "wrong": {"color": cycled(VERMILION), "linestyle": "--"},
    "missing": {"color": GREY, "linestyle": ":"},
    "unjudged": {"color": "black", "linestyle": "-"},
}


def draw_graphs(experiments: list[Collected]) -> Plot:
    datasets = {name: facts for each in experiments for name, facts in each.datasets.items()}
    selected = [run for each in experiments for run in each.results if run.selected]
    methods = list(dict.fromkeys(run.method for run in selected if run.graph))
    runs = {(run.dataset, run.method): run for run in selected}
    figure = grid_figure(max(5, 1.6 * (len(methods) + 1)), 1.5 * len(datasets) + 0.3)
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
                graph = true
                title = f"{_split(dataset)}\ntrue graph"
            elif run and run.graph:
                graph = GraphCell(facts.variables, run.graph)
                title = f"{method_title(method)}\nSHD {run.metrics.get('shd', 'not available')}"
            else:
                say(axes, f"{method_title(method)}\n{'diverged' if run else 'not run'}")
                continue
            judged = run is None or "shd" in run.metrics
            kinds = _edge_kinds(true, graph) if judged else dict.fromkeys(graph.edges(), "unjudged")
            styles = {edge: EDGE_STYLES[kind] for edge, kind in kinds.items()}
            draw_graph(axes, graph.labels, styles, gap=0.2)
            axes.set(title=title, xlim=(-1.9, 1.9), ylim=(-1.45, 1.4))
            edges += [
                (dataset, method, true.names[i], true.names[j], kind)
                for (i, j), kind in kinds.items()
            ]
    handles = [
        Line2D([], [], label=f"{kind} edge", **style)
        for kind, style in EDGE_STYLES.items()
        if kind != "unjudged" or any(edge[-1] == kind for edge in edges)
    ]
    keys = keys_of(GraphCell(facts.variables, []) for facts in datasets.values())
    legend_above(figure, handles, "\n".join(keys))
    return Plot(
        figure, pd.DataFrame(edges, columns=["dataset", "method", "source", "target", "edge"])
    )


def _split(dataset: str) -> str:
    """A long name would reach into the next panel."""
    return dataset.replace("-", "-\n", 1) if len(dataset) > 14 else dataset


def _edge_kinds(true: GraphCell, graph: GraphCell) -> dict[tuple[int, int], str]:
    """A reversed edge shows once, as wrong, just as SHD counts it once."""
    kinds = {edge: "correct" if edge in true.edges() else "wrong" for edge in graph.edges()}
    missing = [(i, j) for i, j in true.edges() if (i, j) not in kinds and (j, i) not in kinds]
    return kinds | dict.fromkeys(missing, "missing")
