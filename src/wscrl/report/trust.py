"""How often `wscrl fit` is right, and whether it says so when it is not."""

import math
from typing import Any

import pandas as pd

from wscrl.config.trust import BROKEN
from wscrl.io.store.records import Record
from wscrl.report.collected import Collected
from wscrl.report.frames import data_seed_of, preset_of
from wscrl.report.tables import Cell, Table

OUTCOMES = {
    (True, False): "Right",
    (True, True): "Right but warned",
    (False, True): "Wrong and warned",
    (False, False): "Wrong in silence",
}
COLUMNS = ("latents", "solver", "mcc", "raw_mcc", "shd")
# These three define a right fit, as the caption says.
LEAST_MCC = 0.95
EDGES_FOR_ONE_ERROR = 8
EDGES_PER_ERROR = 20


def is_right(scores: dict[str, Any], variables: int, edges: int) -> bool:
    """A refusal has no latents, and is wrong."""
    allowed = max(int(edges >= EDGES_FOR_ONE_ERROR), edges // EDGES_PER_ERROR)
    is_counted = scores.get("latents") == variables
    # Of a series, an edge with another lag is wrong too.
    errors = max(scores["shd"], edges - scores.get("right_lags", edges))
    return is_counted and scores["mcc"] >= LEAST_MCC and errors <= allowed


def _system(manifest: Record, scores: dict[str, Any]) -> dict[str, Any]:
    variables = len(manifest.content["variables"])
    right = is_right(scores, variables, scores["edges"])
    return {
        "family": manifest.job["dataset"]["family"],
        "system": manifest.job["dataset"]["draw"],
        "variables": variables,
        "pairs": manifest.content["splits"]["train"]["observations"]["shapes"]["x"][0],
        "edges": scores["edges"],
        **{key: scores[key] if "latents" in scores else math.nan for key in COLUMNS},
        "right": right,
        "warnings": " ".join(scores["warnings"]),
        "outcome": OUTCOMES[right, bool(scores["warnings"])],
    }


def systems(experiments: list[Collected]) -> pd.DataFrame:
    (experiment,) = experiments
    data = pd.DataFrame([_system(manifest, row) for manifest, row in experiment.task_scores()])
    return data.assign(preset=experiment.label, data_seed=data_seed_of(experiment))


def trust_table(data: pd.DataFrame) -> Table:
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
        "20,000 pairs or rows. Right means the right count, an MCC of 0.95 and the exact graph, or "
        "one error from eight edges up, or one in twenty edges. In a log, a wrong lag is an error. "
        "The features' own MCC and the "
        "number of edges are the floors. † breaks an assumption, so a warning is due. "
        f"Data seed {data['data_seed'][0]}, preset {preset_of(data)}."
    )
    return Table(data, rows, caption)
