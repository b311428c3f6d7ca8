"""The scaling experiment in numbers."""

import pandas as pd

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
