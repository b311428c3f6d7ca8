"""Methods and graph finders on real measurements, each beside its floors and its ceiling."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from wscrl.arrays import Adjacency, Floats
from wscrl.config.tasks import REAL_TASKS
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.evaluation.metrics.matching import correlations_of, graph_over_factors, mcc
from wscrl.io.store.layout import read_codes
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.report.collected import Collected
from wscrl.report.environments import title_of
from wscrl.report.frames import preset_of, with_range
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table
from wscrl.sorting.titles import FINDER_TITLES

# Both were fixed before any fit was scored on a planted graph, and must not follow the fits.
CEILING_MARGIN = 0.1
FLOOR_MARGIN = 0.02
REFERENCES = {"raw": "Raw", "pca": "PCA", "fastica": "FastICA", "supervised": "Ceiling"}
COLUMNS = [
    *("task", "method", "encoder", "latents", "mcc", "worst", "shd", "sid", "warnings", "edges"),
    *("credit", "preset", "found", "var_sortability", "r2_sortability", "cev_sortability"),
    *("variables", "pearson", "solver", "doubts"),
]
SCORES = {
    "mcc": ("MCC", 2),
    **{key: (title, 2) for key, title in REFERENCES.items()},
    "variables": ("Variables", 0),
    "latents": ("Found", 0),
    "shd": ("SHD", 0),
    "edges": ("Empty graph", 0),
    "sid": ("SID", 0),
}


def judged_runs(experiments: list[Collected]) -> pd.DataFrame:
    (experiment,) = experiments
    scores = pd.DataFrame(_scores(experiment)).reindex(columns=COLUMNS)
    return judged(scores.assign(preset=experiment.label))


def real_table(data: pd.DataFrame) -> Table:
    label = preset_of(data)
    # The references have columns. A task on which only they ran keeps the empty graph's row.
    is_reference = data["method"].isin([*REFERENCES, "empty"])
    is_alone = ~data["task"].isin(data["task"][~is_reference])
    shown = data[~is_reference | (is_alone & (data["method"] == "empty"))]
    titles = shown["task"].map(lambda task: REAL_TASKS[task].title)
    rows: list[dict[str, Cell]] = [
        {
            "Task": task,
            "Method": FINDER_TITLES.get(method) or title_of(method),
            **{title: with_range(runs[key], digits) for key, (title, digits) in SCORES.items()},
            "Warned": _share(runs["warned"]),
            "Right": _share(runs["right"]),
        }
        for (task, method), runs in shown.groupby([titles, "method"], sort=False)
    ]
    audits = [
        f"{REAL_TASKS[row.task].title} has a var-sortability of {row.var_sortability:.2f} "
        f"and an R²-sortability of {row.r2_sortability:.2f}."
        for row in data.dropna(subset="var_sortability").drop_duplicates("task").itertuples()
    ]
    caption = (
        f"Real measurements, preset {label}. MCC is the mean absolute Spearman correlation on "
        "held-out rows, with the range over draws in brackets. The floors' features are picked "
        "with the truth, and the ceiling is a supervised ridge regression. A fit is right with "
        f"the true count, an MCC within {CEILING_MARGIN} of the ceiling, and at most one wrong "
        "edge, or none where the empty graph has at most one. "
        "The notice of outliers does not count as a warning. "
        "Only the default and invariant noise are told neither the count nor the "
        "targets. Sorting, PC and BOSS read the reference, and the other finders all environments "
        "with their targets. Undirected edges are directed at random, and a cycle leaves SID "
        "undefined."
    )
    return Table(data, rows, " ".join([caption, *audits, *data["credit"].unique()]))


def judged(scores: pd.DataFrame) -> pd.DataFrame:
    """Each row with its task's references, and each fit with its verdicts."""
    data = scores.copy()
    for method in REFERENCES:
        data[method] = data["task"].map(data[data["method"] == method].set_index("task")["mcc"])
    is_near = data["mcc"] >= data["supervised"] - CEILING_MARGIN
    recovered = is_near & (data["latents"] == data["variables"])
    verdicts = {
        "warned": data["doubts"] != 0,
        "below_floors": data["mcc"] < data[["pca", "fastica"]].max(axis=1) - FLOOR_MARGIN,
        "recovered": recovered,
        "right": recovered & (data["shd"] <= (data["edges"] > 1).astype(int)),
    }
    is_fit = data["latents"].notna()
    return data.assign(**{key: each.astype("boolean")[is_fit] for key, each in verdicts.items()})


def rank_scores(
    codes: Floats, graph: Adjacency, factors: Floats, true: Adjacency
) -> dict[str, Any]:
    """After matching the variables by Spearman's correlation, as the floors are."""
    ranks = rankdata(codes, axis=0)
    true_ranks = rankdata(factors, axis=0)
    correlations = correlations_of(ranks, true_ranks)
    matched = graph_over_factors(graph, correlations)
    return {
        "mcc": mcc(ranks, true_ranks),
        "worst": float(correlations.max(axis=0).min()),
        "shd": shd(true, matched),
        "sid": sid(true, matched),
    }


def _scores(experiment: Collected) -> Iterator[dict[str, Any]]:
    """A fit's own record has Pearson's scores, which all tasks share."""
    fits = {(fit.job["dataset"], fit.job["method"]): fit for fit in experiment.records("fit")}
    for manifest, scores in experiment.task_scores():
        row = scores | {
            "task": manifest.job["dataset"]["task"],
            "variables": len(manifest.content["variables"]),
            "warnings": " ".join(scores.get("warnings", ())),
            "credit": manifest.content["credit"],
        }
        fit = fits.get((manifest.path.parent.name, row["method"]))
        if fit and fit.content["diverged"]:
            row |= {"latents": 0, "doubts": 1}
        elif fit:
            # That a few rows were left out casts no doubt, and must not excuse a wrong fit.
            row["doubts"] = sum(code != "outliers" for code in fit.content["checks"])
            codes = read_codes(fit, "test")["z"][..., 0]
            graph = np.array(fit.content["graph"], dtype=bool)
            factors = read_truth(manifest, "test")["z"]
            row |= {"pearson": row["mcc"]} | rank_scores(
                codes, graph, factors, true_graph(manifest)
            )
        yield row


def _share(verdicts: pd.Series) -> str:
    return f"{verdicts.sum():.0f} of {verdicts.count()}" if verdicts.count() else NOT_APPLICABLE
