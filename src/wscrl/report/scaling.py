"""The scaling experiment: its table, Figure 11, and disentanglement against the size."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wscrl.io.figures import line_style, method_style, side_by_side
from wscrl.report.collected import Collected
from wscrl.report.frames import (
    CONTROL,
    EMPTY_GRAPH_NOTE,
    METRIC_TITLES,
    means_by_size,
    method_title,
)
from wscrl.report.panels import handles_of, is_leftmost, legend_above, say, share_y, stacks
from wscrl.report.plots import Plot
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table

DECIMALS = {"disentanglement": 3, "mcc": 3, "intervention_accuracy": 3, "shd": 1, "sid": 1}
PANEL = (4.4, 3.0)
LEAST_INCHES = 2.4
MEANS = "Mean and standard error over datasets and seeds"
RELEASED = "released_shd"
# Both small and large errors must be legible, so the axis is logarithmic above 1.
SHD_TICKS = (0, 1, 3, 10, 30, 100, 300, 1000)


def scaling_table(experiments: list[Collected]) -> Table:
    (experiment,) = experiments
    means = means_by_size(experiment).sort_values("variables", kind="stable")
    has_released = (means["metric"] == RELEASED).any()
    rows: list[dict[str, Cell]] = []
    for (size, method), group in means.groupby(["variables", "method"], sort=False):
        by_metric = group.set_index("metric")
        finished = by_metric["runs"].get("shd" if method == CONTROL else "disentanglement", 0)
        row: dict[str, Cell] = {"n": str(size), "Edges": _edges(experiment, size)}
        row["Method"] = method_title(method)
        for name, decimals in DECIMALS.items():
            row[METRIC_TITLES[name]] = _cell(by_metric, name, decimals, finished)
        if has_released:
            row["SHD, ENCO as released"] = _cell(by_metric, RELEASED, 1, finished)
        rows.append(row | {"Runs": str(finished), "Diverged": str(group["diverged"].iloc[0])})
    caption = (
        f"Scaling with the number n of causal variables, preset {experiment.label}. "
        "Edges are those of each true graph. Mean ± standard error over the datasets and seeds "
        "that did not diverge. SID is undefined where ENCO returns a cycle. "
        "A count in brackets gives the runs behind a mean, if they are fewer. " + EMPTY_GRAPH_NOTE
    )
    return Table(means.assign(preset=experiment.label), rows, caption)


def _edges(experiment: Collected, size: int) -> str:
    graphs = [facts.adjacency or [] for facts in experiment.datasets.values()]
    return ", ".join(str(sum(map(sum, graph))) for graph in graphs if len(graph) == size)


def _cell(by_metric: pd.DataFrame, metric: str, decimals: int, finished: int) -> str:
    if metric not in by_metric.index:
        return NOT_APPLICABLE
    mean, error, runs = by_metric.loc[metric, ["mean", "standard_error", "runs"]]
    if runs == 0:
        return "undefined"
    text = f"{mean:.{decimals}f}"
    if runs > 1:
        text += f" ± {error:.{decimals}f}"
    return text if runs == finished else f"{text} ({runs:.0f})"


@dataclass(frozen=True)
class Curve:
    method: str
    metric: str
    title: str


def draw_shd(experiments: list[Collected]) -> Plot:
    """The methods and the control. Where the released ENCO ran, a second panel sets it beside."""
    (experiment,) = experiments
    titles = {result.method: method_title(result.method) for result in experiment.results}
    titles |= {"dvae": "dVAE (empty graph)", CONTROL: method_title(CONTROL)}
    compared = [run for run in experiment.results if RELEASED in run.metrics]
    figure, grid = stacks(1 + bool(compared), PANEL, LEAST_INCHES)
    share_y(panels := [axes for (axes,) in grid])
    curves = [Curve(method, "shd", title) for method, title in titles.items()]
    drawn = [_draw(panels[0], experiment, curves, MEANS).assign(panel="methods")]
    if compared:
        curves = [
            Curve(method, metric, f"{title}, {schedule}")
            for method, title in (("ilcm-e", "ILCM's variables"), (CONTROL, "True variables"))
            for metric, schedule in (("shd", "settled"), (RELEASED, "as released"))
        ]
        title = "ENCO's two schedules, on the same runs"
        schedules = _draw(panels[1], replace(experiment, results=compared), curves, title)
        drawn.append(schedules.assign(panel="schedules"))
    data = pd.concat(drawn)
    if not data.empty:
        highest = max(3, 1.5 * data["mean"].max())
        panels[0].set_yscale("symlog", linthresh=1, linscale=0.5)
        panels[0].set_yticks([tick for tick in SHD_TICKS if tick <= highest])
        panels[0].yaxis.set_major_formatter("{x:g}")
        for axes in filter(is_leftmost, panels):
            axes.set(ylabel="SHD (lower is better;\nlogarithmic above 1)", ylim=(-0.15, highest))
    return Plot(figure, data)


def draw_disentanglement(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    # Graph finders share their model's variables, so each model gets one line.
    one_name_each = {result.model: result.method for result in reversed(experiment.results)}
    curves = [
        Curve(method, "disentanglement", method_title(model))
        for model, method in reversed(one_name_each.items())
    ]
    figure, ((axes,),) = stacks(1, PANEL, LEAST_INCHES)
    data = _draw(axes, experiment, curves, MEANS)
    axes.set(ylabel="DCI disentanglement", ylim=(0, 1.03))
    return Plot(figure, data)


def _draw(axes: Axes, experiment: Collected, curves: list[Curve], title: str) -> pd.DataFrame:
    """Returns the means that it shows."""
    means = means_by_size(experiment).sort_values("variables", kind="stable")
    lines = {}
    for curve in curves:
        line = means[(means["method"] == curve.method) & (means["metric"] == curve.metric)]
        if not line.empty:
            lines[curve] = line
    if not lines:
        say(axes, f"No run has the metric {curves[0].metric}")
        return means[:0]
    sizes = means["variables"].unique()
    offsets = side_by_side(len(lines)) * min(np.diff(sizes), default=1)
    for place, (curve, line) in enumerate(lines.items()):
        colour, marker = method_style(curve.method)
        diverged = line["diverged"].sum()
        axes.errorbar(
            line["variables"] + offsets[place],
            line["mean"],
            line["standard_error"],
            color=colour,
            marker=marker,
            markersize=4,
            markerfacecolor="white" if curve.metric == RELEASED else colour,
            linestyle=line_style(place),
            capsize=2,
            label=curve.title + (f", without {diverged} diverged" if diverged else ""),
        )
    axes.set(xlabel="Causal variables", xticks=sizes)
    axes.grid(axis="y", alpha=0.4)
    legend_above(axes, handles_of(axes), title)
    return pd.concat(lines.values())
