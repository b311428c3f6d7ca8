"""The supplement's Tables 1, 2 and 4."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from wscrl.pipeline.report.collected import Collected, Result
from wscrl.pipeline.report.frames import (
    EMPTY_GRAPH_NOTE,
    METRIC_TITLES,
    UNCONVERGED_NOTE,
    method_title,
    metrics_frame,
    preset_label,
    unavailable,
)
from wscrl.pipeline.report.tables import (
    NOT_APPLICABLE,
    NOT_AVAILABLE,
    Cell,
    GraphCell,
    Table,
    keys_of,
)

MAIN_METRICS = ["disentanglement", "mcc", "intervention_accuracy", "shd"]


def table1(experiments: list[Collected]) -> Table:
    data: list[dict[str, Any]] = []
    rows: list[dict[str, Cell]] = []
    for experiment in experiments:
        selected = (frame := metrics_frame([experiment])).query("selected")
        name, datasets = experiment.record.job["experiment"], list(experiment.datasets)
        # A user's datasets have nothing in common, so they are not averaged.
        groups = {each: [each] for each in datasets} if name == "own" else {name: datasets}
        for title, group in groups.items():
            unknown = unavailable(experiment, group[0])
            for method in dict.fromkeys(result.method for result in experiment.results):
                runs = selected[selected["dataset"].isin(group) & (selected["method"] == method)]
                means = runs.groupby("metric")["value"].mean().reindex(MAIN_METRICS)
                every = frame[frame["dataset"].isin(group) & (frame["method"] == method)]
                ends = every.groupby(["metric", "dataset"])["value"].agg(["min", "max"])
                ends = ends.groupby("metric").mean().reindex(MAIN_METRICS)
                diverged = (runs["metric"] == "diverged").sum()
                data.append(
                    {"experiment": title, "method": method, **means, "datasets": len(group)}
                    | {"diverged": diverged, "preset": experiment.label}
                    | {f"{m}_{end}": ends.loc[m, end] for m in MAIN_METRICS for end in ends}
                )
                rows.append(
                    {"Experiment": title, "Method": method_title(method)}
                    | {
                        METRIC_TITLES[m]: _mean_cell(means[m], m in unknown)
                        + _spread(ends.loc[m], ".2f")
                        for m in MAIN_METRICS
                    }
                    | {"Datasets": f"{len(group)}", "Diverged": f"{diverged}"}
                )
    caption = (
        f"Table 1, preset {preset_label(experiments)}. Disentanglement D, MCC, intervention "
        "accuracy "
        "and structural Hamming distance of the median seed, averaged over the datasets on which "
        "it did not diverge. Brackets hold the range over seeds, averaged alike. "
        f"{EMPTY_GRAPH_NOTE}"
    )
    return Table(pd.DataFrame(data), rows, caption)


def _spread(values: Iterable[float | None], style: str) -> str:
    """Nothing if it would show one number."""
    known = [value for value in values if value is not None and not pd.isna(value)]
    low, high = (format(end(known, default=0), style) for end in (min, max))
    return "" if low == high else f" ({low}–{high})"


def _mean_cell(value: float, unknown: bool) -> str:
    if unknown:
        return NOT_AVAILABLE
    return NOT_APPLICABLE if pd.isna(value) else f"{value:.2f}"


SCORES = (
    "disentanglement",
    "completeness",
    "informativeness",
    "mcc",
    "intervention_accuracy",
    "noisy_intervention_accuracy",
)


def table2(experiments: list[Collected]) -> Table:
    data: list[dict[str, Any]] = []
    rows = []
    for experiment in experiments:
        for result in (result for result in experiment.results if result.selected):
            facts = experiment.datasets[result.dataset]
            true = GraphCell(facts.variables, facts.adjacency) if facts.adjacency else None
            learned = GraphCell(facts.variables, result.graph) if result.graph else None
            data.append(
                {"dataset": result.dataset, "method": result.method, "seed": result.seed}
                | {metric: result.metrics.get(metric) for metric in METRIC_TITLES}
                | {"true_graph": true, "learned_graph": learned, "diverged": result.diverged}
                | {"preset": experiment.label, "unconverged": result.unconverged}
            )
            row: dict[str, Cell] = {
                "Dataset": result.dataset,
                "True graph": true or NOT_AVAILABLE,
                "Method": method_title(result.method) + " †" * result.unconverged,
            }
            unknown = unavailable(experiment, result.dataset)
            row |= {METRIC_TITLES[m]: _cell(result, m, ".2f", unknown) for m in SCORES}
            row["Learned graph"] = learned or NOT_APPLICABLE
            row["SHD"] = _cell(result, "shd", "d", unknown)
            seeds = [
                r
                for r in experiment.results
                if (r.dataset, r.method) == (result.dataset, result.method)
            ]
            for metric, style in (("disentanglement", ".2f"), ("mcc", ".2f"), ("shd", "d")):
                spread = _spread((each.metrics.get(metric) for each in seeds), style)
                row[METRIC_TITLES[metric]] = f"{row[METRIC_TITLES[metric]]}{spread}"
            rows.append(row)
    caption = (
        f"Table 2, preset {preset_label(experiments)}. The median seed by validation loss: "
        "disentanglement D, completeness C, informativeness I (an error, so lower is better), MCC, "
        "intervention accuracy, the same under pixel noise of deviation 2/255, and structural "
        "Hamming distance. Brackets hold the range over seeds. For images, raw observations "
        f"are the reduced codes. {EMPTY_GRAPH_NOTE} " + UNCONVERGED_NOTE
    )
    graphs = (entry[key] for entry in data for key in ("true_graph", "learned_graph") if entry[key])
    caption += "".join(f" {key}." for key in keys_of(graphs))
    return Table(pd.DataFrame(data), rows, caption, picture="../figures/table2.png")


def _cell(result: Result, metric: str, number_format: str, unknown: set[str]) -> str:
    if metric in unknown:
        return NOT_AVAILABLE
    if result.diverged:
        return "diverged"
    value = result.metrics.get(metric)
    return NOT_APPLICABLE if value is None else format(value, number_format)


ELCM_FORMATS = {"validation_loss": ".3f", "disentanglement": ".2f", "shd": "d"}


def table4(experiments: list[Collected]) -> Table:
    (experiment,) = experiments
    data: list[dict[str, Any]] = []
    rows: list[dict[str, Cell]] = []
    for run in experiment.results:
        facts = experiment.datasets[run.dataset]
        true = GraphCell(facts.variables, facts.adjacency or [])
        learned = GraphCell(facts.variables, run.graph) if run.graph else None
        data.append(
            {"dataset": run.dataset, "seed": run.seed, "selected": run.selected}
            | {metric: run.metrics.get(metric) for metric in ELCM_FORMATS}
            | {"true_graph": true, "learned_graph": learned, "diverged": run.diverged}
            | {"unconverged": run.unconverged}
        )
        loss, score, errors = (
            "diverged" if run.diverged else format(run.metrics[metric], style)
            for metric, style in ELCM_FORMATS.items()
        )
        rows.append(
            {
                "Dataset": run.dataset,
                "True graph": true,
                "Seed": f"{run.seed}{' (median)' * run.selected}{' †' * run.unconverged}",
                "Validation loss": loss,
                "D": score,
                "Learned graph": learned or NOT_APPLICABLE,
                "SHD": errors,
            }
        )
    ((method, departures),) = experiment.record.job["departures"].items()
    solved = method == "elcm-plus" or "solved_encoder=true" in departures
    title = "Table 4" if method == "elcm" else "ELCM-plus"
    caption = (
        f"{title}, preset {experiment.label}. Explicit latent causal models: each seed's best "
        "graph by validation loss, and the median seed by that loss. The paper's table used other "
        "causal mechanisms, so it is not directly comparable. " + UNCONVERGED_NOTE
    )
    if solved:
        caption += " Here the encoder ends in the SCM's solution, which the paper's does not."
    caption += "".join(f" {key}." for key in keys_of(entry["true_graph"] for entry in data))
    return Table(pd.DataFrame(data).assign(preset=experiment.label), rows, caption)
