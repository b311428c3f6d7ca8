"""Table 1: Table 2 with the Causal3DIdent datasets averaged."""

from typing import Any

import pandas as pd

from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.frames import (
    EMPTY_GRAPH_NOTE,
    METRIC_TITLES,
    method_title,
    metrics_frame,
    preset_label,
    unavailable,
)
from wscrl.pipeline.report.tables import NOT_APPLICABLE, NOT_AVAILABLE, Cell, Table

METRICS = ["disentanglement", "intervention_accuracy", "shd"]


def table1(experiments: list[Collected]) -> Table:
    data: list[dict[str, Any]] = []
    rows: list[dict[str, Cell]] = []
    for experiment in experiments:
        selected = metrics_frame([experiment]).query("selected")
        name, datasets = experiment.record.job["experiment"], list(experiment.datasets)
        # A user's datasets have nothing in common, so they are not averaged.
        groups = {each: [each] for each in datasets} if name == "own" else {name: datasets}
        for title, group in groups.items():
            unknown = unavailable(experiment, group[0])
            for method in dict.fromkeys(result.method for result in experiment.results):
                runs = selected[selected["dataset"].isin(group) & (selected["method"] == method)]
                means = runs.groupby("metric")["value"].mean().reindex(METRICS)
                diverged = (runs["metric"] == "diverged").sum()
                data.append(
                    {"experiment": title, "method": method, **means, "datasets": len(group)}
                    | {"diverged": diverged, "preset": experiment.label}
                )
                rows.append(
                    {"Experiment": title, "Method": method_title(method)}
                    | {METRIC_TITLES[m]: _cell(means[m], m in unknown) for m in METRICS}
                    | {"Datasets": f"{len(group)}", "Diverged": f"{diverged}"}
                )
    caption = (
        f"Table 1, preset {preset_label(experiments)}. Disentanglement D, intervention accuracy "
        "and structural Hamming distance of the median seed, averaged over the datasets on which "
        f"it did not diverge. {EMPTY_GRAPH_NOTE}"
    )
    return Table(pd.DataFrame(data), rows, caption)


def _cell(value: float, unknown: bool) -> str:
    if unknown:
        return NOT_AVAILABLE
    return NOT_APPLICABLE if pd.isna(value) else f"{value:.2f}"
