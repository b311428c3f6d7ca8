"""How much of each dataset's graph is given away by sorting, on true and on learned variables."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from wscrl.arrays import Adjacency, Floats, Integers
from wscrl.config.sortability import SortingMethod
from wscrl.errors import InputError
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.io.store.layout import read_codes
from wscrl.io.store.truth import read_truth, true_graph
from wscrl.report.collected import Collected
from wscrl.report.frames import number, preset_label, preset_of
from wscrl.report.tables import Cell, Table
from wscrl.sorting.criteria import pair_counts, scores_of, sortability_of
from wscrl.sorting.moments import Moments
from wscrl.sorting.sortnregress import order_by, regress_along, scores_for

TIE_BREAKS = 20
TITLES = {
    "var_sortability": "Var-sortability",
    "r2_sortability": "R²-sortability",
    "var_shd": "SHD, Var",
    "r2_shd": "SHD, R²",
    "random_shd": "SHD, random",
    "ilcm_e_shd": "SHD, ILCM-E",
    "ilcm_h_shd": "SHD, ILCM-H",
}
DECIMALS = {"var_sortability": 2, "r2_sortability": 2, "var_shd": 1, "r2_shd": 1, "random_shd": 1}


def audits(experiments: list[Collected]) -> pd.DataFrame:
    sources = {name: each for each in experiments for name in each.datasets}
    sources |= {result.dataset: each for each in experiments for result in each.results}
    entries = [entry for name, each in sources.items() for entry in _entries(name, each)]
    data = pd.DataFrame(entries, columns=["dataset", "edges", "variables", *TITLES, "note"])
    return data.assign(preset=preset_label(experiments))


def audit_table(data: pd.DataFrame) -> Table:
    caption = (
        f"Sortability audit, preset {preset_of(data)}. Each row uses the test split before "
        "interventions: the true variables, or those of ILCM's median seed where its experiment "
        "has run. "
        "Sortability is against the true graph; 0.5 is chance, and it is undefined without edges. "
        "Var, R² and random are SortnRegress with that order, averaged over up to "
        f"{TIE_BREAKS} ways to break its ties. They regress linearly and see no interventions. "
        "An empty graph's SHD is the number of edges."
    )
    return Table(data, [*map(_row, data.to_dict("records"))], caption)


def _entries(dataset: str, experiment: Collected) -> list[dict[str, Any]]:
    manifest = experiment.manifest(dataset)
    true = true_graph(manifest)
    facts = {"dataset": dataset, "edges": int(true.sum())}
    z = read_truth(manifest, "test")["z"][:, : len(true)]
    entries = [facts | {"variables": "true"} | audit(z, true, np.arange(len(true)))]
    runs = [run for run in experiment.results if (run.dataset, run.model) == (dataset, "ilcm")]
    runs = [run for run in runs if run.selected]
    if not runs:
        return entries
    learned: dict[str, Any] = {"note": "diverged" if runs[0].diverged else "too few latents"}
    if (latent_of := runs[0].latent_of) is not None:
        codes = read_codes(experiment.fit(runs[0]), "test")["z"][..., 0]
        learned = audit(codes[:, sorted(latent_of)], true, np.argsort(latent_of).argsort())
        learned |= {f"{run.method.replace('-', '_')}_shd": run.metrics["shd"] for run in runs}
    return [*entries, facts | {"variables": "learned"} | learned]


def audit(
    z: Floats,
    true: Adjacency,
    column_of: Integers,
    methods: Sequence[Any] = get_args(SortingMethod),
) -> dict[str, Any]:
    """`column_of` gives each true variable's column. Only the comparison uses it."""
    moments = Moments(z.astype(float))
    graph = np.zeros_like(true)
    graph[np.ix_(column_of, column_of)] = true
    result: dict[str, Any] = {}
    try:
        if true.any():
            for criterion in ("var", "r2"):
                scores = scores_of(criterion, moments)
                result[f"{criterion}_sortability"] = sortability_of(scores, pair_counts(graph))
        for method in methods:
            errors = [
                shd(graph, regress_along(moments, np.array(order)) != 0)
                for order in _orders(method, moments)
            ]
            result[f"{method.partition('-')[0]}_shd"] = np.mean(errors)
    except InputError:
        result["note"] = "degenerate"
    return result


def _orders(method: SortingMethod, moments: Moments) -> list[tuple[int, ...]]:
    """The distinct orders that random tie-breaks give. Two variables always tie in R²."""
    scores = scores_for(method, moments)
    return sorted({tuple(order_by(scores, moments.names, seed)) for seed in range(TIE_BREAKS)})


def _row(entry: dict[str, Any]) -> dict[str, Cell]:
    note = "" if pd.isna(entry["note"]) else f" ({entry['note']})"
    row: dict[str, Cell] = {"Dataset": entry["dataset"], "Edges": str(entry["edges"])}
    row["Variables"] = entry["variables"] + note
    for key, title in TITLES.items():
        row[title] = number(entry.get(key), DECIMALS.get(key, 0))
    return row
