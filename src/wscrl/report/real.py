"""Methods and graph finders on real measurements."""

import pandas as pd

from wscrl.report.collected import Collected
from wscrl.report.environments import title_of
from wscrl.report.frames import with_range
from wscrl.report.tables import Cell, Table
from wscrl.sorting.titles import FINDER_TITLES

TASKS = {
    "sensors": "Tunnel sensors",
    "images": "Tunnel images",
    "tunnel-graph": "Tunnel graph",
    "sachs": "Sachs",
}
SCORES = {
    "mcc": ("MCC", 3),
    "worst": ("Worst variable", 2),
    "shd": ("SHD", 0),
    "sid": ("SID", 0),
    "found": ("Edges found", 0),
}


def real_table(experiments: list[Collected]) -> Table:
    records, label = experiments[0].records("measure"), experiments[0].label
    data = pd.DataFrame(
        {"task": record.job["task"], **row, "warnings": " ".join(row.get("warnings", ()))}
        | {"credit": record.content["credit"], "preset": label}
        for record in records
        for row in record.content["rows"]
    )
    data = data.reindex(columns=data.columns.union([*SCORES, "var_sortability"], sort=False))
    rows: list[dict[str, Cell]] = [
        {
            "Task": TASKS[task],
            "Method": FINDER_TITLES.get(method) or title_of(method),
            **{title: with_range(runs[key], digits) for key, (title, digits) in SCORES.items()},
        }
        for (task, method), runs in data.groupby(["task", "method"], sort=False)
    ]
    audits = [
        f"{TASKS[row.task]} has a var-sortability of {row.var_sortability:.2f} and an "
        f"R²-sortability of {row.r2_sortability:.2f}."
        for row in data.dropna(subset="var_sortability").drop_duplicates("task").itertuples()
    ]
    caption = (
        f"Real measurements, preset {label}. Variables are scored on held-out rows of the "
        "reference; "
        "only invariant noise is told neither their number nor the targets. Sorting, PC and BOSS "
        "read the reference, and the other finders all environments with their targets. Undirected "
        "edges are directed at random, and a cycle leaves SID undefined."
    )
    return Table(data, rows, " ".join([caption, *audits, *data["credit"].unique()]))
