"""Methods for time series, beside trivial floors."""

import pandas as pd

from wscrl.config.sequences import TITLES
from wscrl.report.collected import Collected
from wscrl.report.environments import FLOOR_TITLES, title_of, warned
from wscrl.report.frames import data_seed_of, preset_of, with_range
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table

COLUMNS = [
    "case",
    "system",
    "method",
    "solver",
    "variables",
    "latents",
    "mcc",
    "r2",
    "shd",
    "edges",
]
COLUMNS += ["right_lags", "warnings", "credit"]
SCORES = {
    "mcc": ("MCC", 3),
    "r2": ("R²", 3),
    "latents": ("Found", 1),
    "shd": ("Wrong edges", 1),
}


def sequences_table(data: pd.DataFrame) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Data": case,
            "Method": title_of(method),
            **{title: with_range(runs[key], digits) for key, (title, digits) in SCORES.items()},
            "Right lags": NOT_APPLICABLE
            if method in FLOOR_TITLES
            else f"{runs['right_lags'].sum():.0f} of {runs['edges'].sum()}",
            "Warned": warned(method, runs),
        }
        for (case, method), runs in data.groupby(["case", "method"], sort=False)
    ]
    caption = (
        f"Time series, preset {preset_of(data)}, data seed "
        f"{data['data_seed'][0]}. Means over systems, with the range in "
        "brackets, on rows that no fit saw. R² is that of a curve of each factor's own variable. "
        "Right lags counts the true edges that were found with their lag. The default estimates "
        "the number of variables; the others are told it. Our methods get their graphs and "
        "warnings from the same tests. BISCUIT and TDRL train far more briefly than their "
        "authors do."
    )
    credits = [*data["credit"].dropna().unique()] or ["The tunnel's case needs real.folder."]
    return Table(data, rows, " ".join([caption, *credits]))


def task_runs(experiments: list[Collected]) -> pd.DataFrame:
    (experiment,) = experiments
    rows = []
    for manifest, scores in experiment.task_scores():
        task = manifest.job["dataset"]
        facts = {
            "case": f"{TITLES[task['family']]}, n = {task['variables']}",
            "system": task["draw"],
            "variables": task["variables"],
            "warnings": " ".join(scores.get("warnings", ())),
            "credit": manifest.content.get("credit"),
        }
        rows.append(scores | facts)
    data = pd.DataFrame(rows).reindex(columns=COLUMNS)
    return data.assign(preset=experiment.label, data_seed=data_seed_of(experiment))
