"""The supplement's Tables 1, 2 and 4, with the published values in brackets.

People read one row for each trained model. The CSV has one for each name that it is reported under.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from statistics import mean
from typing import Any

import pandas as pd

from wscrl.report.collected import Collected, Result
from wscrl.report.frames import (
    EMPTY_GRAPH_NOTE,
    MARKS_NOTE,
    METRIC_TITLES,
    marks,
    method_title,
    metrics_frame,
    preset_label,
    unavailable,
)
from wscrl.report.scorecard import STAND_INS, read_published, scorecard
from wscrl.report.tables import (
    NOT_APPLICABLE,
    NOT_AVAILABLE,
    Cell,
    GraphCell,
    Table,
    keys_of,
)

MAIN_METRICS = ["disentanglement", "mcc", "intervention_accuracy", "shd"]
SCORES = ("disentanglement", "completeness", "informativeness", "mcc", "intervention_accuracy")
TITLES = {"toy": "Toy", "causal3dident": "Causal3DIdent", "causalcircuit": "CausalCircuit"}
TITLES["circuit_codes"] = "CausalCircuit, our reducer's codes"
BRACKETS_NOTE = "The published values are in brackets."
FINDERS_NOTE = f"A model's second graph finder follows its first. {EMPTY_GRAPH_NOTE}"

# One model's median run under each of its reported names, for each dataset that is averaged.
Medians = dict[str, list[Result]]


def table1(experiments: list[Collected]) -> Table:
    data: list[dict[str, Any]] = []
    rows: list[dict[str, Cell]] = []
    for experiment in experiments:
        datasets = list(experiment.datasets)
        # A user's datasets have nothing in common, so they are not averaged.
        groups = {experiment.name: datasets}
        if experiment.name == "own":
            groups = {each: [each] for each in datasets}
        for title, group in groups.items():
            data += _averages(experiment, title, group)
            unknown = unavailable(experiment, group[0])
            label = TITLES.get(title, title) + f", mean of {len(group)}" * (len(group) > 1)
            for model, medians in _models(experiment, group):
                rows.append(
                    {"Dataset": label, "Method": method_title(model)}
                    | {METRIC_TITLES[m]: _score(medians, m, unknown) for m in MAIN_METRICS[:-1]}
                    | _graph_errors(medians, unknown)
                )
                label = ""
    caption = (
        f"Table 1, preset {preset_label(experiments)}. Disentanglement D, MCC, intervention "
        "accuracy and structural Hamming distance of the median seed. "
        f"{BRACKETS_NOTE} {FINDERS_NOTE}"
    )
    return Table(pd.DataFrame(data), rows, caption)


def _averages(experiment: Collected, title: str, group: list[str]) -> Iterator[dict[str, Any]]:
    frame = metrics_frame([experiment])
    for method in dict.fromkeys(result.method for result in experiment.results):
        every = frame[frame["dataset"].isin(group) & (frame["method"] == method)]
        selected = every.query("selected")
        means = selected.groupby("metric")["value"].mean().reindex(MAIN_METRICS)
        ends = every.groupby(["metric", "dataset"])["value"].agg(["min", "max"])
        ends = ends.groupby("metric").mean().reindex(MAIN_METRICS)
        yield (
            {"experiment": title, "method": method, **means, "datasets": len(group)}
            | {"diverged": (selected["metric"] == "diverged").sum(), "preset": experiment.label}
            | {f"{m}_{end}": ends.loc[m, end] for m in MAIN_METRICS for end in ends}
            | {f"published_{m}": _published(group, [method], m) for m in MAIN_METRICS if m != "mcc"}
        )


def table2(experiments: list[Collected]) -> Table:
    data: list[dict[str, Any]] = []
    rows: list[dict[str, Cell]] = []
    graphs = []
    for experiment in experiments:
        for dataset, facts in experiment.datasets.items():
            true = GraphCell(facts.variables, facts.adjacency) if facts.adjacency else None
            graphs.append(GraphCell(facts.variables, []))
            unknown = unavailable(experiment, dataset)
            heading: dict[str, Cell] = {"Dataset": dataset, "True graph": true or NOT_AVAILABLE}
            for model, medians in _models(experiment, [dataset]):
                runs = [run for (run,) in medians.values()]
                data += [_entry(experiment, run, true) for run in runs]
                seeds = experiment.runs(dataset, runs[0].method)
                rows.append(
                    heading
                    | {"Method": method_title(model) + marks(runs[0])}
                    | {METRIC_TITLES[m]: _score(medians, m, unknown) for m in SCORES}
                    | {"Learned graph": _learned(experiment, runs[0]) or NOT_APPLICABLE}
                    | _graph_errors(medians, unknown)
                    | {"D of all seeds": _range(seeds, "disentanglement", ".2f")}
                )
                heading = dict.fromkeys(heading, "")
    caption = (
        f"Table 2, preset {preset_label(experiments)}. The median seed by validation loss: "
        "disentanglement D, completeness C, informativeness I (an error, so lower is better), MCC, "
        f"intervention accuracy and structural Hamming distance. {BRACKETS_NOTE} For images, raw "
        f"observations are the reduced codes. {FINDERS_NOTE} {MARKS_NOTE}"
    )
    caption += "".join(f" {key}." for key in keys_of(graphs))
    return Table(pd.DataFrame(data), rows, caption, picture="../figures/table2.png")


def _entry(experiment: Collected, run: Result, true: GraphCell | None) -> dict[str, Any]:
    compared = [metric for metric in (*SCORES, "shd") if metric != "mcc"]
    return (
        {"dataset": run.dataset, "method": run.method, "seed": run.seed}
        | {metric: run.metrics.get(metric) for metric in METRIC_TITLES}
        | {"true_graph": true, "learned_graph": _learned(experiment, run), "diverged": run.diverged}
        | {"preset": experiment.label, "unconverged": run.unconverged, "collapsed": run.collapsed}
        | {f"published_{m}": _published([run.dataset], [run.method], m) for m in compared}
    )


def table4(experiments: list[Collected]) -> Table:
    """The CSV has every seed."""
    (experiment,) = experiments
    ((method, departures),) = experiment.record.job["departures"].items()
    card = scorecard(read_published(), experiments).data.query("method == @method")
    verdicts = card.set_index(["dataset", "metric"])["verdict"]
    data: list[dict[str, Any]] = []
    rows: list[dict[str, Cell]] = []
    for dataset, facts in experiment.datasets.items():
        true = GraphCell(facts.variables, facts.adjacency or [])
        seeds = experiment.runs(dataset, method)
        data += [
            {"dataset": dataset, "seed": run.seed, "selected": run.selected}
            | {m: run.metrics.get(m) for m in ("validation_loss", "disentanglement", "shd")}
            | {"true_graph": true, "learned_graph": _learned(experiment, run)}
            | {"diverged": run.diverged, "unconverged": run.unconverged}
            for run in seeds
        ]
        median = next(run for run in seeds if run.selected)
        row: dict[str, Cell] = {
            "Dataset": dataset + marks(median),
            "True graph": true,
            "D": _score({method: [median]}, "disentanglement", set()),
            "Learned graph": _learned(experiment, median) or NOT_APPLICABLE,
            "SHD": _score({method: [median]}, "shd", set()),
            "D of all seeds": _range(seeds, "disentanglement", ".2f"),
            "SHD of all seeds": _range(seeds, "shd", "d"),
        }
        if (dataset, "shd") in verdicts:
            row["Verdict on D"] = verdicts[dataset, "disentanglement"]
            row["Verdict on SHD"] = verdicts[dataset, "shd"]
        rows.append(row)
    title = "Table 4" if method == "elcm" else "ELCM-plus"
    caption = (
        f"{title}, preset {experiment.label}. Explicit latent causal models: each seed's best "
        f"graph by validation loss, and the median seed by that loss. {MARKS_NOTE}"
    )
    if method == "elcm":
        caption += f" {BRACKETS_NOTE} They are from other causal mechanisms, so no miss counts."
    if method == "elcm-plus" or "solved_encoder=true" in departures:
        caption += " Here the encoder ends in the SCM's solution, which the paper's does not."
    caption += "".join(f" {key}." for key in keys_of(entry["true_graph"] for entry in data))
    return Table(pd.DataFrame(data).assign(preset=experiment.label), rows, caption)


def _models(experiment: Collected, datasets: Sequence[str]) -> Iterable[tuple[str, Medians]]:
    models: dict[str, Medians] = {}
    for run in experiment.results:
        if run.selected and run.dataset in datasets:
            models.setdefault(run.model, {}).setdefault(run.method, []).append(run)
    return models.items()


def _score(medians: Medians, metric: str, unknown: set[str]) -> str:
    """The mean over the datasets, and the published one. A model's names share its scores."""
    runs = next(iter(medians.values()))
    if metric in unknown:
        return NOT_AVAILABLE
    diverged = sum(run.diverged for run in runs)
    values = [value for run in runs if (value := run.metrics.get(metric)) is not None]
    if not values:
        return "diverged" if diverged else NOT_APPLICABLE
    style = ".0f" if metric == "shd" and len(runs) == 1 else ".2f"
    text = format(mean(values), style)
    if (published := _published([run.dataset for run in runs], medians, metric)) is not None:
        text += f" ({published:{style}})"
    return text + f", without {diverged} diverged" * bool(diverged)


def _graph_errors(medians: Medians, unknown: set[str]) -> dict[str, Cell]:
    first, *others = (_score({name: runs}, "shd", unknown) for name, runs in medians.items())
    named = zip([*medians][1:], others, strict=True)
    second = ", ".join(f"{method_title(name)} {text}" for name, text in named)
    return {"SHD": first, "Second finder": second or NOT_APPLICABLE}


def _published(datasets: Sequence[str], methods: Iterable[str], metric: str) -> float | None:
    """The mean over the datasets, under the first of the names that the paper has for all."""
    values = _published_values()
    for method in methods:
        keys = [(STAND_INS.get(name, name), method, metric) for name in datasets]
        if all(key in values for key in keys):
            return mean(values[key] for key in keys)
    return None


@cache
def _published_values() -> dict[tuple[str, str, str], float]:
    return read_published().set_index(["dataset", "method", "metric"])["published"].to_dict()


def _learned(experiment: Collected, run: Result) -> GraphCell | None:
    return GraphCell(experiment.datasets[run.dataset].variables, run.graph) if run.graph else None


def _range(runs: Sequence[Result], metric: str, style: str) -> str:
    known = [value for run in runs if (value := run.metrics.get(metric)) is not None]
    if not known:
        return NOT_APPLICABLE
    low, high = format(min(known), style), format(max(known), style)
    text = low if low == high else f"{low}–{high}"
    return text + f", {len(runs) - len(known)} diverged" * (len(known) < len(runs))
