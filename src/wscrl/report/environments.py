"""Methods for unpaired environments, beside trivial floors."""

import numpy as np
import pandas as pd

from wscrl.config.environments import TITLES
from wscrl.config.methods import METHODS
from wscrl.report.collected import Collected
from wscrl.report.frames import data_seed_of, method_title, number, preset_of, with_range
from wscrl.report.panels import dot_plot
from wscrl.report.plots import Plot
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table

WITH_PAIRS = "with-pairs"
FLOOR_TITLES = {
    "raw": "Raw observations",
    "pca": "PCA",
    "fastica": "FastICA",
    "var-ica": "FastICA on a VAR's residuals",
    "supervised": "Supervised linear",
    "empty": "Empty graph",
}
COLUMNS = ["case", "system", "method", "encoder", "latents"]
COLUMNS += ["mcc", "worst", "shd", "sid", "edges", "warnings"]


def title_of(method: str) -> str:
    titles = FLOOR_TITLES | {WITH_PAIRS: "The default fit, with pairs"}
    return titles.get(method) or method_title(method)


def warned(method: str, runs: pd.DataFrame) -> Cell:
    if method in FLOOR_TITLES or (method in METHODS and METHODS[method].command):
        return NOT_APPLICABLE
    return f"{(runs['warnings'].fillna('') != '').sum()} of {len(runs)}"


def environments_table(data: pd.DataFrame) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Data": case,
            "Method": title_of(method),
            "MCC": with_range(runs["mcc"], 3),
            "SHD": with_range(runs["shd"], 1),
            "Warned": warned(method, runs),
        }
        for (case, method), runs in data.groupby(["case", "method"], sort=False)
    ]
    caption = (
        f"Unpaired environments, preset {preset_of(data)}, data seed "
        f"{number(data['data_seed'][0], 0)}. "
        "Means over systems, with the range in brackets, on further samples of the reference. "
        "The default and invariant noise estimate the number of variables, except on the unpaired "
        "datasets; the others are told it. Our methods get their graphs and warnings from the same "
        "tests. For images, raw observations are principal components."
    )
    return Table(data, rows, caption)


def draw_runs(data: pd.DataFrame) -> Plot:
    """Each case's MCC and graph errors, method by method."""
    data["shd_per_edge"] = data["shd"] / data["edges"].clip(lower=1)
    panels = {"mcc": "MCC", "shd_per_edge": "SHD per true edge (the empty graph has 1)"}
    methods = {name: title_of(name) for name in data["method"].unique() if name != "empty"}
    return Plot(dot_plot(data, panels, methods, "One system"), data)


def task_runs(experiments: list[Collected]) -> pd.DataFrame:
    """Case by case, with the methods before the fit of pairs, and that before the floors."""
    (experiment,) = experiments
    rows = []
    for manifest, scores in experiment.task_scores():
        task = manifest.job["dataset"]
        row = scores | {"warnings": " ".join(scores.get("warnings", ()))}
        if "source" in task:
            row |= {"case": f"{task['source']}, unpaired", "system": 0}
        else:
            title = TITLES[task["family"]]
            row |= {"case": f"{title}, n = {task['variables']}", "system": task["draw"]}
        if task.get("is_paired"):
            row["method"] = WITH_PAIRS
        rows.append(row)
    data = pd.DataFrame(rows).reindex(columns=COLUMNS)
    data = data.assign(preset=experiment.label, data_seed=data_seed_of(experiment))
    cases = data["case"].factorize()[0]
    methods = data["method"].factorize()[0]
    methods[data["method"].isin([*FLOOR_TITLES])] = len(data)
    return data.iloc[np.lexsort([methods, cases])].reset_index(drop=True)
