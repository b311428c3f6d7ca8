"""Tables that set runs side by side: graph finders, ILCM-plus, the core and the departures."""

from typing import Any

import pandas as pd

from wscrl.config.methods import DEPARTURE_ABLATIONS
from wscrl.report.collected import Collected, Result
from wscrl.report.frames import (
    METRIC_TITLES,
    UNCONVERGED_NOTE,
    edge_count,
    method_title,
    metrics_frame,
    number,
    preset_label,
    preset_of,
)
from wscrl.report.outputs import CORE
from wscrl.report.tables import NOT_APPLICABLE, Cell, GraphCell, Table
from wscrl.sorting.titles import FINDER_TITLES


def searches(experiments: list[Collected]) -> pd.DataFrame:
    (experiment,) = experiments
    entries = []
    for record in experiment.records("compare"):
        dataset = record.job["dataset"]
        for row in record.content["rows"]:
            graph = GraphCell(experiment.datasets[dataset].variables, row["adjacency"])
            scores = {key: value for key, value in row.items() if key != "adjacency"}
            entries.append({"dataset": dataset, **scores, "graph": graph})
    columns = ["dataset", "variables", "finder", "shd", "sid", "seconds", "graph"]
    return pd.DataFrame(entries, columns=columns).assign(preset=experiment.label)


def discovery_table(data: pd.DataFrame) -> Table:
    rows: list[dict[str, Cell]] = []
    for (variables, finder), runs in data.groupby(["variables", "finder"], sort=False):
        errors = dict(zip(runs["dataset"], runs["shd"], strict=True))
        rows.append(
            {"Variables": variables, "Finder": FINDER_TITLES[finder]}
            | {
                name.partition("-")[2]: str(errors.get(name, NOT_APPLICABLE))
                for name in data["dataset"].unique()
            }
            | {
                "Exact": f"{(runs['shd'] == 0).sum()} of {len(runs)}",
                "CPU s": f"{runs['seconds'].mean():.2f}",
            }
        )
    caption = (
        f"Graph finders, preset {preset_of(data)}. SHD on each Causal3DIdent dataset, from the "
        "validation split's true variables and targets, and from those of ILCM's median seed, "
        "with the mean CPU seconds of one search. GIES is linear, and these mechanisms are not. "
        "ELCM's searches use the pairing and no targets; ENCO, DCDI and GIES use the targets and "
        "no pairing."
    )
    return Table(data, rows, caption)


RIVALS = ("ilcm-e", "ilcm-plus")
DECIMALS = {"disentanglement": 3, "intervention_accuracy": 3, "shd": 0}


def rival_runs(experiments: list[Collected]) -> pd.DataFrame:
    runs = metrics_frame(experiments).query("selected and method in @RIVALS")
    data = runs[runs["dataset"].isin(runs.query("method == 'ilcm-plus'")["dataset"])]
    return data.assign(preset=preset_label(experiments))


def plus_table(data: pd.DataFrame) -> Table:
    rows: list[dict[str, Cell]] = []
    for dataset, group in data.groupby("dataset", sort=False):
        values = group.set_index(["method", "metric"])["value"]
        row: dict[str, Cell] = {"Dataset": dataset}
        for metric, digits in DECIMALS.items():
            for method in RIVALS:
                absent = "diverged" if (method, "diverged") in values else "not run"
                value = values.get((method, metric))
                title = f"{METRIC_TITLES[metric]}, {method_title(method)}"
                row[title] = absent if pd.isna(value) else f"{value:.{digits}f}"
        rows.append(row)
    label = preset_of(data)
    caption = (
        f"ILCM-plus, which is not the paper's method, beside ILCM, preset {label}. Each is its "
        "median seed. Of the scaling datasets, these are the first of each size."
    )
    return Table(data, rows or [{"Dataset": "not run"}], caption)


SEED_DECIMALS = {"disentanglement": 3, "mcc": 3, "intervention_accuracy": 3, "shd": 0}
FLOOR_NOTE = "The raw observations, with the empty graph, are the floor."


def core_runs(experiments: list[Collected]) -> pd.DataFrame:
    data = []
    for experiment in experiments:
        by_heuristic = {r.seed: r for r in experiment.results if r.method == "ilcm-h"}
        for run in (run for run in experiment.results if run.method != "ilcm-h"):
            size = len(experiment.datasets[run.dataset].variables)
            facts = _facts(experiment, run)
            errors = (
                facts["shd"] if run.model == "raw" else by_heuristic[run.seed].metrics.get("shd")
            )
            data.append(facts | {"variables": size, "heuristic_shd": errors})
    return pd.DataFrame(data)


def core_table(data: pd.DataFrame) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "n": str(run["variables"]),
            "Method": method_title(run["method"]),
            **_cells(run),
            "SHD of ILCM-H": number(run["heuristic_shd"], 0),
        }
        for run in data.to_dict("records")
    ]
    caption = (
        f"Every seed of ILCM on the first scaling dataset of each size n, preset "
        f"{preset_of(data)}. {FLOOR_NOTE} {UNCONVERGED_NOTE}"
    )
    if missing := sorted({*CORE.values()} - {*data["variables"]}):
        caption += f" Not run: n = {', '.join(map(str, missing))}."
    return Table(data, rows, caption)


def departure_runs(experiments: list[Collected]) -> pd.DataFrame:
    (experiment,) = experiments
    order = ["ilcm", *DEPARTURE_ABLATIONS, "raw"]
    runs = [run for run in experiment.results if run.method != "ilcm-h"]
    runs.sort(key=lambda run: (run.dataset != "toy", order.index(run.model)))
    changes = experiment.record.job["departures"]
    return pd.DataFrame(
        _facts(experiment, run) | {"changes": changes.get(f"{run.model} on {run.dataset}", "")}
        for run in runs
    )


def departures_table(data: pd.DataFrame) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Dataset": run["dataset"],
            "Undone": "Nothing" if run["method"] == "ilcm-e" else method_title(run["method"]),
            **_cells(run),
        }
        for run in data.to_dict("records")
    ]
    caption = (
        f"ILCM-E with the departures of the preset {preset_of(data)} undone one at a time, and "
        "nothing tuned anew. The seeds with nothing undone show how much a score varies by itself. "
        f"{FLOOR_NOTE} {UNCONVERGED_NOTE} The CSV gives each row's changed settings."
    )
    return Table(data, rows, caption)


def _facts(experiment: Collected, run: Result) -> dict[str, Any]:
    edges = edge_count(experiment, run.dataset)
    metrics = run.metrics | ({"shd": edges} if run.model == "raw" else {})
    return (
        {"dataset": run.dataset, "method": run.method, "seed": run.seed}
        | {name: metrics.get(name) for name in SEED_DECIMALS}
        | {"diverged": run.diverged, "unconverged": run.unconverged, "preset": experiment.label}
    )


def _cells(facts: dict[str, Any]) -> dict[str, Cell]:
    seed = f"{facts['seed']}{' †' * facts['unconverged']}{' diverged' * facts['diverged']}"
    scores = {METRIC_TITLES[name]: number(facts[name], n) for name, n in SEED_DECIMALS.items()}
    return {"Seed": NOT_APPLICABLE if facts["method"] == "raw" else seed, **scores}
