"""The frontier benchmark: its table, its figure, and what each ingredient is worth."""

from typing import Any

import numpy as np
import pandas as pd

from wscrl.config.datasets import FAMILIES
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.report.audit import TITLES, audit
from wscrl.report.collected import Collected
from wscrl.report.frames import (
    METRIC_TITLES,
    edge_count,
    method_title,
    metrics_frame,
    number,
    preset_of,
)
from wscrl.report.panels import dot_plot
from wscrl.report.plots import Plot
from wscrl.report.tables import Cell, Table

DECIMALS = {"disentanglement": 3, "mcc": 3, "intervention_accuracy": 3, "shd": 1}
AUDITED = {"var_sortability": 2, "r2_sortability": 2, "var_shd": 0, "r2_shd": 0}
PANELS = {
    "disentanglement": "DCI disentanglement",
    "intervention_accuracy": "Intervention accuracy",
    "shd_per_edge": "SHD per true edge\n(lower is better)",
}
MEANS = "Means over datasets of the median seed, with the range in brackets."


def audited_runs(experiments: list[Collected]) -> pd.DataFrame:
    (experiment,) = experiments
    audits = pd.DataFrame(_audit(experiment, name) for name in experiment.datasets)
    audits = audits.reindex(columns=["dataset", *AUDITED])
    return median_runs(experiments).merge(audits, on="dataset")


def frontier_table(data: pd.DataFrame) -> Table:
    rows = [
        {"Data": case, "Edges": f"{runs['edges'].mean():.0f}", "Method": method_title(method)}
        | _scores(runs)
        | {TITLES[key]: number(runs[key].mean(), digits) for key, digits in AUDITED.items()}
        for (case, method), runs in data.groupby(["case", "method"], sort=False)
    ]
    caption = (
        f"The frontier benchmark, preset {preset_of(data)}. {MEANS} Above 20 variables, D comes "
        "from trees on binned values. The last four columns audit the true variables: their "
        "sortability, and the SHD of sorting alone."
    )
    return Table(data, rows, caption)


def ablation_table(data: pd.DataFrame) -> Table:
    rows = [
        {"Variant": method_title(method)} | _scores(runs)
        for method, runs in data.groupby("method", sort=False)
    ]
    caption = (
        f"ILCM-plus with one ingredient left out, preset {preset_of(data)}. Data: "
        f"{data['case'][0]}, with {data['edges'].mean():.0f} edges. {MEANS}"
    )
    return Table(data, rows, caption)


def draw_frontier(data: pd.DataFrame) -> Plot:
    data["shd_per_edge"] = data["shd"] / data["edges"].clip(lower=1)
    titles = {method: method_title(method) for method in data["method"].unique()}
    figure = dot_plot(data, PANELS, titles, "One dataset")
    for axes, metric in zip(figure.axes, PANELS, strict=True):
        highest = max(1, data[metric].fillna(0).max())
        axes.set_xlim(-0.04 * highest, 1.04 * highest)
    return Plot(figure, data)


def median_runs(experiments: list[Collected]) -> pd.DataFrame:
    """One row for each dataset's and method's median seed."""
    (experiment,) = experiments
    rows = []
    selected = metrics_frame([experiment]).query("selected")
    for (dataset, method), metrics in selected.groupby(["dataset", "method"], sort=False):
        spec = experiment.manifest(dataset).job["dataset"]
        case = f"{FAMILIES[spec['family']].title}, n = {spec['variables']}"
        edges = edge_count(experiment, dataset)
        values = metrics.set_index("metric")["value"].reindex([*DECIMALS, "diverged"])
        rows.append({"case": case, "dataset": dataset, "edges": edges, "method": method, **values})
    return pd.DataFrame(rows).fillna({"diverged": 0}).assign(preset=experiment.label)


def _audit(experiment: Collected, dataset: str) -> dict[str, Any]:
    manifest = experiment.manifest(dataset)
    true = true_graph(manifest)
    z = read_truth(manifest, "test")["z"]
    methods = ("var-sortnregress", "r2-sortnregress")
    return {"dataset": dataset} | audit(z, true, np.arange(len(true)), methods)


def _scores(runs: pd.DataFrame) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    for metric, digits in DECIMALS.items():
        values = runs[metric].dropna()
        text = number(values.mean(), digits)
        if len(values) > 1 and metric in ("disentanglement", "shd"):
            text += f" ({values.min():.{digits}f} to {values.max():.{digits}f})"
        cells[METRIC_TITLES[metric]] = text
    return cells | {"Diverged": f"{runs['diverged'].sum():.0f}"}
