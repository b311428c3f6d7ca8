"""Disentanglement and graph error as each assumption of the theorem is broken."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from wscrl.config.datasets import VIOLATIONS
from wscrl.io.figures import GREY, line_style, method_style
from wscrl.report.collected import Collected
from wscrl.report.frames import edge_count, method_title, metrics_frame
from wscrl.report.panels import handles_of, is_leftmost, legend_above, stacks, wrapped
from wscrl.report.plots import Plot

PANELS_PER_ROW = 4
LEAST_INCHES = 1.35


def draw_limits(data: pd.DataFrame) -> Plot:
    assumptions = data.groupby("assumption", sort=False)
    figure, grid = stacks(len(assumptions), (2.3, 1.75), LEAST_INCHES, 2, PANELS_PER_ROW)
    # Graph finders share their model's variables, so each model gets one line of D.
    first_names = data.groupby("model")["method"].first()
    for (upper, lower), (assumption, runs) in zip(grid, assumptions, strict=True):
        violation = VIOLATIONS[assumption]
        _draw(upper, runs[runs["method"].isin(first_names)], "disentanglement")
        _draw(lower, runs, "shd")
        lower.axhline(data["edges"].max(), color=GREY, ls=":", label="Empty graph")
        diverged = runs[runs["metric"] == "diverged"].drop_duplicates(["degree", "seed"])
        title = violation.title + (f"\n{len(diverged)} diverged" if len(diverged) else "")
        upper.set(title=wrapped(title, LEAST_INCHES), ylim=(0, 1.05), xticklabels=[])
        lower.set(xlabel=wrapped(violation.unit, LEAST_INCHES), ylim=(-0.3, 6.3))
        for axes, label in ((upper, "Disentanglement"), (lower, "SHD")):
            axes.set_ylabel(label * is_leftmost(axes))
            axes.tick_params(labelleft=is_leftmost(axes))
    legend_above(figure, handles_of(*grid[0]), "Lines join the median seeds; dots are the others")
    return Plot(figure, data)


def by_degree(experiments: list[Collected]) -> pd.DataFrame:
    """The intact dataset stands in every assumption's series."""
    (experiment,) = experiments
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
    data = pd.DataFrame(places, columns=["dataset", "assumption", "degree"]).merge(runs)
    return data.assign(
        model=data["method"].map({run.method: run.model for run in experiment.results}),
        edges=[edge_count(experiment, name) for name in data["dataset"]],
    )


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
