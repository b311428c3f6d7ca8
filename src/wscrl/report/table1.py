"""Table 1: Table 2 with the Causal3DIdent datasets averaged."""

from typing import Any

import pandas as pd

from wscrl.report.frames import (
    EMPTY_GRAPH_NOTE,
    METRIC_TITLES,
    method_title,
    metrics_frame,
    preset_label,
)
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table
from wscrl.storage.experiments import Collected

METRICS = ["disentanglement", "intervention_accuracy", "shd"]


def table1(experiments: list[Collected]) -> Table:
    data: list[dict[str, Any]] = []
    for experiment in experiments:
        selected = metrics_frame([experiment]).query("selected")
        for method, runs in selected.groupby("method", sort=False):
            means = runs.groupby("metric")["value"].mean().reindex(METRICS)
            data.append(
                {"experiment": experiment.record.job["experiment"], "method": method, **means}
                | {"datasets": len(experiment.datasets)}
                | {"diverged": (runs["metric"] == "diverged").sum(), "preset": experiment.label}
            )
    rows: list[dict[str, Cell]] = [
        {"Experiment": entry["experiment"], "Method": method_title(entry["method"])}
        | {METRIC_TITLES[metric]: _cell(entry[metric]) for metric in METRICS}
        | {"Datasets": f"{entry['datasets']}", "Diverged": f"{entry['diverged']}"}
        for entry in data
    ]
    caption = (
        f"Table 1, preset {preset_label(experiments)}. Disentanglement D, intervention accuracy "
        "and structural Hamming distance of the median seed, averaged over the datasets on which "
        f"it did not diverge. {EMPTY_GRAPH_NOTE}"
    )
    return Table(pd.DataFrame(data), rows, caption)


def _cell(value: float) -> str:
    return NOT_APPLICABLE if pd.isna(value) else f"{value:.2f}"
