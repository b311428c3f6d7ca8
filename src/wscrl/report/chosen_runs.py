"""The runs that a user has picked from any experiments, as one frame."""

from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import pandas as pd

from wscrl.config.comparison import Metric
from wscrl.config.methods import METHODS
from wscrl.evaluation.metrics.graph_distance import sid
from wscrl.io.store.records import Record
from wscrl.report.collected import Collected
from wscrl.report.frames import METRIC_TITLES

METRICS = [*get_args(Metric)]
LOWER_IS_BETTER = ("informativeness", "shd", "sid")
OF_ANY_CODES = ("mcc", "disentanglement", "completeness")
FLOOR = "floor"
FLOOR_NOTE = "The floor is the raw observations, a guessed target and the empty graph."
FAILED_NOTE = "A failed run scores 0, and has the errors of the empty graph."
Row = dict[str, Any]


def metric_title(metric: str) -> str:
    return f"{METRIC_TITLES[metric]} {'↓' if metric in LOWER_IS_BETTER else '↑'}"


def digits_of(metric: str) -> int:
    return 1 if metric in ("shd", "sid") else 3


def runs_of(experiment: Collected) -> pd.DataFrame:
    """A row for each run under each of its reported names, and one for each dataset's floor."""
    records = experiment.records()
    fits = {each.path.parent: each for each in records if each.job["stage"] == "fit"}
    floors = {name: _trivial(facts.adjacency) for name, facts in experiment.datasets.items()}
    rows = []
    for score in (each for each in records if each.job["stage"] == "score"):
        fit, floor = fits[score.path.parent], floors[score.job["dataset"]]
        for row in _rows(score, fit):
            rows.append(row)
            if row["method"] == "raw":
                floor |= {key: row[key] for key in METRICS if key in row}
            elif "raw_mcc" in row:
                floor.setdefault("mcc", row["raw_mcc"])
    runs = pd.DataFrame(rows)
    runs[METRICS] = runs.reindex(columns=METRICS).astype(float)
    _score_failures(runs, floors)
    trivial = pd.DataFrame([*floors.values()]).assign(dataset=[*floors], method=FLOOR, failed=False)
    is_scored = runs.groupby("dataset")[METRICS].count().loc[trivial["dataset"]] > 0
    trivial[METRICS] = trivial.reindex(columns=METRICS).astype(float).where(is_scored.to_numpy())
    return pd.concat([runs, trivial], ignore_index=True).astype({"seed": "Int64"})


def _trivial(adjacency: list[list[int]] | None) -> Row:
    if adjacency is None:
        return {}
    true = np.array(adjacency, bool)
    graph = {"shd": true.sum(), "sid": sid(true, np.zeros_like(true))}
    return {key: value for key, value in graph.items() if value is not None} | {
        "intervention_accuracy": 1 / (len(true) + 1)
    }


def _rows(score: Record, fit: Record) -> Iterator[Row]:
    run = {key: score.job.get(key) for key in ("dataset", "seed", "setting")} | {
        "failed": fit.content["diverged"],
        "validation_loss": fit.content["validation_loss"],
        "settings": fit.job["settings"],
        "part_of_the_loss": fit.content.get("part_of_the_loss"),
    }
    names = [*METHODS[score.job["method"]].finders]
    if "rows" in score.content:  # A task's.
        yield score.content["rows"][0] | run | {"method": names[0]}
        return
    for name in names:
        graph = score.content["graphs"].get(name, {}).get("metrics", {})
        yield run | score.content["metrics"] | graph | {"method": name}


def _score_failures(runs: pd.DataFrame, floors: dict[str, Row]) -> None:
    """Leaving them out would reward a method for failing. It gets no score that it never has."""
    for metric in (metric for metric in METRICS if metric != "informativeness"):
        is_scored = runs[metric].notna()
        may_have = is_scored.groupby(runs["method"]).transform("any")
        may_have |= metric in OF_ANY_CODES
        may_have &= is_scored.groupby(runs["dataset"]).transform("any")
        worst = [floors[name].get(metric, np.nan) for name in runs["dataset"]]
        values = pd.Series(worst if metric in LOWER_IS_BETTER else 0.0, runs.index)
        runs.loc[runs["failed"] & may_have, metric] = values
