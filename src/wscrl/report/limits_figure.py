"""Disentanglement and graph error as each assumption of the theorem is broken."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wscrl.config.datasets import VIOLATIONS
from wscrl.io.figures import GREY, Plot, line_style, method_style
from wscrl.report.collected import Collected
from wscrl.report.frames import edge_count, method_title, metrics_frame

PANELS_PER_ROW = 5


def draw_limits(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    data = _by_degree(experiment)
    assumptions = list(dict.fromkeys(data["assumption"]))
    columns = min(PANELS_PER_ROW, len(assumptions))
    blocks = -(-len(assumptions) // columns)
    figure = Figure(figsize=(max(6, 2.3 * columns), 3.5 * blocks + 0.8))
    grid = figure.subplots(2 * blocks, columns, squeeze=False, sharey="row")
    # Graph finders share their model's variables, so each model gets one line of D.
    models = {result.model: result.method for result in reversed(experiment.results)}
    edges = max(edge_count(experiment, name) for name in experiment.datasets)
    for index in range(blocks * columns):
        upper, lower = grid[2 * (index // columns) :, index % columns][:2]
        if index >= len(assumptions):
            upper.set_axis_off()
            lower.set_axis_off()
            continue
        runs = data[data["assumption"] == assumptions[index]]
        violation = VIOLATIONS[assumptions[index]]
        _draw(upper, runs[runs["method"].isin(list(models.values()))], "disentanglement")
        _draw(lower, runs, "shd")
        lower.axhline(edges, color=GREY, ls=":", label="Empty graph")
        diverged = runs[runs["metric"] == "diverged"].drop_duplicates(["degree", "seed"])
        title = violation.title + (f"\n{len(diverged)} diverged" if len(diverged) else "")
        upper.set(title=title, ylim=(0, 1.05), xticklabels=[])
        lower.set(xlabel=violation.unit, ylim=(-0.3, 6.3))
        if index % columns == 0:
            upper.set_ylabel("Disentanglement")
            lower.set_ylabel("SHD")
    key = {
        label: line
        for axes in grid[:2, 0]
        for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    title = "Lines join the median seeds; dots are the others"
    figure.legend(key.values(), key, loc="outside upper center", ncols=6, title=title)
    return Plot(figure, data)


def _by_degree(experiment: Collected) -> pd.DataFrame:
    """The intact dataset stands in every assumption's series."""
    specs = {name: experiment.manifest(name).job["dataset"] for name in experiment.datasets}
    broken = dict.fromkeys(spec["assumption"] for spec in specs.values() if spec["assumption"])
    places = []
    for assumption in broken:
        for name, spec in specs.items():
            if spec["assumption"] == assumption:
                places.append((name, assumption, spec["degree"]))
            elif spec["assumption"] is None:
                places.append((name, assumption, VIOLATIONS[assumption].intact))
    runs = metrics_frame([experiment]).query("metric in ('disentanglement', 'shd', 'diverged')")
    return pd.DataFrame(places, columns=["dataset", "assumption", "degree"]).merge(runs)


def _draw(axes: Axes, runs: pd.DataFrame, metric: str) -> None:
    """Degrees are spaced evenly, since most rise by factors."""
    degrees = sorted(set(runs["degree"]))
    runs = runs[runs["metric"] == metric]
    for order, (method, own) in enumerate(runs.groupby("method", sort=False)):
        colour, marker = method_style(method)
        own = own.assign(place=own["degree"].map(degrees.index) + 0.06 * order)
        median = own[own["selected"]].sort_values("place")
        style: dict[str, Any] = {"color": colour, "marker": marker, "linestyle": line_style(order)}
        axes.plot(median["place"], median["value"], ms=4, label=method_title(method), **style)
        others = own[~own["selected"]]
        axes.scatter(others["place"], others["value"], color=colour, s=6, alpha=0.6)
    axes.set_xticks(range(len(degrees)), [f"{degree:g}" for degree in degrees])
    axes.set_xlim(-0.3, len(degrees) - 0.7)
    axes.grid(axis="y", alpha=0.4)
