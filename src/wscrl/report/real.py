"""Methods and graph finders on real measurements."""

import pandas as pd

from wscrl.config.tasks import REAL_TASKS
from wscrl.report.collected import Collected
from wscrl.report.environments import title_of
from wscrl.report.frames import with_range
from wscrl.report.tables import Cell, Table
from wscrl.sorting.titles import FINDER_TITLES

COLUMNS = [
    *("task", "method", "encoder", "latents", "mcc", "worst", "shd", "sid", "warnings", "edges"),
    *("credit", "preset", "found", "var_sortability", "r2_sortability", "cev_sortability"),
]
SCORES = {
    "mcc": ("MCC", 3),
    "worst": ("Worst variable", 2),
    "shd": ("SHD", 0),
    "sid": ("SID", 0),
    "found": ("Edges found", 0),
}


def real_table(experiments: list[Collected]) -> Table:
    label = experiments[0].label
    data = pd.DataFrame(
        {
            **scores,
            "task": manifest.job["dataset"]["task"],
            "warnings": " ".join(scores.get("warnings", ())),
            "credit": manifest.content["credit"],
            "preset": label,
        }
        for manifest, scores in experiments[0].task_scores()
    ).reindex(columns=COLUMNS)
    rows: list[dict[str, Cell]] = [
        {
            "Task": REAL_TASKS[task].title,
            "Method": FINDER_TITLES.get(method) or title_of(method),
            **{title: with_range(runs[key], digits) for key, (title, digits) in SCORES.items()},
        }
        for (task, method), runs in data.groupby(["task", "method"], sort=False)
    ]
    audits = [
        f"{REAL_TASKS[row.task].title} has a var-sortability of {row.var_sortability:.2f} "
        f"and an R²-sortability of {row.r2_sortability:.2f}."
        for row in data.dropna(subset="var_sortability").drop_duplicates("task").itertuples()
    ]
    caption = (
        f"Real measurements, preset {label}. Variables are scored on held-out rows of the "
        "reference; only the default and invariant noise are told neither their number nor the "
        "targets. Sorting, PC and BOSS read the reference, and the other finders all environments "
        "with their targets. Undirected edges are directed at random, and a cycle leaves SID "
        "undefined."
    )
    return Table(data, rows, " ".join([caption, *audits, *data["credit"].unique()]))
