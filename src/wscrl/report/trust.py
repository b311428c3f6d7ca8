"""How often `wscrl fit` is right, and whether it says so when it is not."""

import pandas as pd

from wscrl.config.trust import BROKEN
from wscrl.report.collected import Collected
from wscrl.report.tables import Cell, Table

OUTCOMES = {
    (True, False): "Right",
    (True, True): "Right but warned",
    (False, True): "Wrong and warned",
    (False, False): "Wrong in silence",
}


def trust_table(experiments: list[Collected]) -> Table:
    records = experiments[0].records("trial")
    data = pd.DataFrame([row for record in records for row in record.content["rows"]])
    data["outcome"] = [OUTCOMES[row.right, bool(row.warnings)] for row in data.itertuples()]
    data["warnings"] = data["warnings"].map(" ".join)
    data = data.reindex(columns=data.columns.union(["mcc", "raw_mcc", "shd"], sort=False))
    is_broken = data["family"].isin(BROKEN)
    parts = [*data.groupby("family", sort=False), ("All solvable", data[~is_broken]), ("All", data)]
    rows: list[dict[str, Cell]] = [
        {
            "Family": name + " †" * (name in BROKEN),
            "Systems": str(len(part)),
            **{each: str((part["outcome"] == each).sum()) for each in OUTCOMES.values()},
            "MCC": f"{part['mcc'].mean():.3f}",
            "Raw MCC": f"{part['raw_mcc'].mean():.2f}",
            "SHD": f"{part['shd'].mean():.1f}",
            "Edges": f"{part['edges'].mean():.1f}",
        }
        for name, part in parts
        if len(part)
    ]
    caption = (
        "wscrl fit with default flags on drawn systems, most of 2 to 10 variables and 1,000 to "
        "10,000 pairs. Right means the right count, an MCC of 0.95 and the exact graph, or one "
        "error from eight edges up, or one in twenty edges. The features' own MCC and the number "
        "of edges are the floors. † breaks an assumption, so a warning is due. "
        f"Data seed {records[0].job['seed']}, preset {experiments[0].label}."
    )
    return Table(data.assign(preset=experiments[0].label), rows, caption)
