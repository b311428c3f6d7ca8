"""The scaling experiment: its table, Figure 11, and disentanglement against the size."""

import pandas as pd
from matplotlib.figure import Figure

from wscrl.io.figures import GREY, Plot, method_style, say
from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.frames import (
    EMPTY_GRAPH_NOTE,
    METRIC_TITLES,
    means_by_size,
    method_title,
)
from wscrl.pipeline.report.tables import NOT_APPLICABLE, Cell, Table

DECIMALS = {"disentanglement": 3, "mcc": 3, "intervention_accuracy": 3, "shd": 1, "sid": 1}


def scaling_table(experiments: list[Collected]) -> Table:
    (experiment,) = experiments
    means = means_by_size(experiment)
    rows: list[dict[str, Cell]] = []
    for (size, method), group in means.groupby(["variables", "method"], sort=False):
        by_metric = group.set_index("metric")
        finished = by_metric["runs"].get("disentanglement", 0)
        row: dict[str, Cell] = {"n": str(size), "Edges": _edges(experiment, size)}
        row["Method"] = method_title(method)
        row |= {METRIC_TITLES[name]: _cell(by_metric, name, finished) for name in DECIMALS}
        rows.append(row | {"Runs": str(finished), "Diverged": str(group["diverged"].iloc[0])})
    caption = (
        f"Scaling with the number n of causal variables, preset {experiment.label}. "
        "Edges are those of each true graph. Mean ± standard error over the datasets and seeds "
        "that did not diverge. "
        "SID is undefined where ENCO returns a cycle; a count in brackets gives the runs left. "
        + EMPTY_GRAPH_NOTE
    )
    return Table(means.assign(preset=experiment.label), rows, caption)


def _edges(experiment: Collected, size: int) -> str:
    graphs = [facts.adjacency or [] for facts in experiment.datasets.values()]
    return ", ".join(str(sum(map(sum, graph))) for graph in graphs if len(graph) == size)


def _cell(by_metric: pd.DataFrame, metric: str, finished: int) -> str:
    if metric not in by_metric.index:
        return NOT_APPLICABLE
    mean, error, runs = by_metric.loc[metric, ["mean", "standard_error", "runs"]]
    if runs == 0:
        return "undefined"
    text = f"{mean:.{DECIMALS[metric]}f}"
    if runs > 1:
        text += f" ± {error:.{DECIMALS[metric]}f}"
    return text if runs == finished else f"{text} ({runs:.0f})"


def draw_shd(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    titles = {result.method: method_title(result.method) for result in experiment.results}
    titles["dvae"] = "dVAE (empty graph)"
    return _draw(experiment, "shd", titles, "SHD (lower is better)")


def draw_disentanglement(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    # Graph finders share their model's variables, so each model gets one line.
    one_name_each = {result.model: result.method for result in reversed(experiment.results)}
    titles = {method: method_title(model) for model, method in one_name_each.items()}
    plot = _draw(experiment, "disentanglement", titles, "DCI disentanglement")
    plot.figure.axes[0].set_ylim(0, 1.03)
    return plot


def _draw(experiment: Collected, metric: str, titles: dict[str, str], axis_label: str) -> Plot:
    means = means_by_size(experiment)
    means = means[(means["metric"] == metric) & means["method"].isin(list(titles))]
    figure = Figure(figsize=(5, 3.6))
    axes = figure.subplots()
    if means.empty:
        say(axes, f"No run has the metric {metric}")
        return Plot(figure, means)
    for method, line in means.groupby("method", sort=False):
        colour, marker = method_style(method)
        diverged = line["diverged"].sum()
        axes.errorbar(
            line["variables"],
            line["mean"],
            line["standard_error"],
            color=colour,
            marker=marker,
            capsize=2,
            label=titles[method] + (f", without {diverged} diverged" if diverged else ""),
        )
    axes.set(xlabel="Causal variables", ylabel=axis_label, xticks=means["variables"].unique())
    axes.set_title("Mean and standard error over datasets and seeds", color=GREY, size=8)
    axes.grid(axis="y", alpha=0.4)
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1.0)
    return Plot(figure, means)
