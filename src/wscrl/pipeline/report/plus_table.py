"""ILCM-plus beside ILCM, on the paper's datasets."""

import pandas as pd

from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.frames import METRIC_TITLES, method_title, metrics_frame, preset_label
from wscrl.pipeline.report.tables import Cell, Table

METHODS = ("ilcm-e", "ilcm-plus")
DECIMALS = {"disentanglement": 3, "intervention_accuracy": 3, "shd": 0}


def plus_table(experiments: list[Collected]) -> Table:
    runs = metrics_frame(experiments).query("selected and method in @METHODS")
    data = runs[runs["dataset"].isin(runs.query("method == 'ilcm-plus'")["dataset"])]
    rows: list[dict[str, Cell]] = []
    for dataset, group in data.groupby("dataset", sort=False):
        values = group.set_index(["method", "metric"])["value"]
        row: dict[str, Cell] = {"Dataset": dataset}
        for metric, digits in DECIMALS.items():
            for method in METHODS:
                absent = "diverged" if (method, "diverged") in values else "not run"
                value = values.get((method, metric))
                title = f"{METRIC_TITLES[metric]}, {method_title(method)}"
                row[title] = absent if pd.isna(value) else f"{value:.{digits}f}"
        rows.append(row)
    label = preset_label(experiments)
    caption = (
        f"ILCM-plus, which is not the paper's method, beside ILCM, preset {label}. Each is its "
        "median seed. Of the scaling datasets, these are the first of each size."
    )
    return Table(data.assign(preset=label), rows or [{"Dataset": "not run"}], caption)
