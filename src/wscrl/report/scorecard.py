"""Each published value beside ours, with a verdict."""

from collections import Counter
from importlib.resources import files
from typing import Any

import pandas as pd

from wscrl.report.convergence import still_improving
from wscrl.report.frames import METRIC_TITLES, preset_label
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table
from wscrl.specs.methods import METHODS
from wscrl.storage.experiments import Collected, Result

TOLERANCES = {
    "disentanglement": 0.03,
    "completeness": 0.03,
    "informativeness": 0.01,
    "intervention_accuracy": 0.03,
    "shd": 0.0,
}
LOWER_IS_BETTER = {"informativeness", "shd"}
NOT_RUN = "not run"
# E.2: its datasets had other causal mechanisms, which were not published.
INCOMPARABLE_SOURCES = {"table4"}
COLUMNS = [
    *("source", "dataset", "method", "metric", "published", "ours", "verdict", "tolerance"),
    *("lowest", "highest", "seeds", "diverged", "preset", "budget", "departures", "note"),
]


def read_published() -> pd.DataFrame:
    """Tables 2 and 4 of Brehmer et al.'s supplement. Nothing else reads them."""
    with files("wscrl.report").joinpath("published.csv").open() as stream:
        return pd.read_csv(stream).rename(columns={"value": "published"})


def verdict(metric: str, published: float, ours: float) -> str:
    """Our score "matches", or is "better" or "worse" by more than the tolerance."""
    # Rounded, since 0.99 - 0.96 exceeds 0.03 in floating point.
    difference = round(ours - published, 9)
    if abs(difference) <= TOLERANCES[metric]:
        return "matches"
    return "better" if (difference < 0) == (metric in LOWER_IS_BETTER) else "worse"


def scorecard(published: pd.DataFrame, experiments: list[Collected]) -> Table:
    entries = [
        entry | {"tolerance": TOLERANCES[entry["metric"]]} | _compare(entry, experiments)
        for entry in published.to_dict("records")
    ]
    data = pd.DataFrame(entries, columns=COLUMNS).astype({"seeds": "Int64", "diverged": "Int64"})
    return Table(data, [_row(entry) for entry in entries], _caption(entries, experiments))


def _compare(entry: dict[str, Any], experiments: list[Collected]) -> dict[str, Any]:
    for experiment in experiments:
        runs = [
            result
            for result in experiment.results
            if (result.dataset, result.method) == (entry["dataset"], entry["method"])
        ]
        if runs:
            median = next(run for run in runs if run.selected)
            return _judge(entry, runs) | _conditions(entry, median, experiment)
    return {"verdict": NOT_RUN, "preset": preset_label(experiments)}


def _judge(entry: dict[str, Any], runs: list[Result]) -> dict[str, Any]:
    metric = entry["metric"]
    values = [value for run in runs if (value := run.metrics.get(metric)) is not None]
    ours = next(run for run in runs if run.selected).metrics.get(metric)
    judged = "diverged" if ours is None else verdict(metric, entry["published"], ours)
    if ours is not None and entry["source"] in INCOMPARABLE_SOURCES:
        judged = "not directly comparable"
    return {
        "ours": ours,
        "verdict": judged,
        "lowest": min(values, default=None),
        "highest": max(values, default=None),
        "seeds": len(runs),
        "diverged": sum(run.diverged for run in runs),
    }


def _conditions(entry: dict[str, Any], run: Result, experiment: Collected) -> dict[str, str]:
    by_construction = entry["metric"] == "shd" and METHODS[run.model].finders[run.method] == "empty"
    notes = ["the graph is empty by construction"] * by_construction
    if run.model not in ("ilcm", "elcm") and still_improving(experiment, run):
        notes.append("this baseline had not converged")
    return {
        "preset": experiment.label,
        "budget": experiment.record.job["budgets"][run.model],
        "departures": experiment.record.job["departures"][run.model],
        "note": "; ".join(notes),
    }


def _row(entry: dict[str, Any]) -> dict[str, Cell]:
    whole = entry["metric"] == "shd"
    style = ".0f" if whole else ".3f"
    spread = NOT_APPLICABLE
    if entry.get("lowest") is not None:
        spread = f"{entry['lowest']:{style}} to {entry['highest']:{style}}"
    if entry.get("diverged"):
        spread += f", {entry['diverged']} diverged"
    return {
        "Source": entry["source"],
        "Dataset": entry["dataset"],
        "Method": entry["method"],
        "Metric": METRIC_TITLES[entry["metric"]],
        "Published": format(entry["published"], ".0f" if whole else ".2f"),
        "Ours": entry["verdict"] if entry.get("ours") is None else format(entry["ours"], style),
        "All seeds": spread,
        "Verdict": entry["verdict"] + (f" ({entry['note']})" if entry.get("note") else ""),
    }


def _caption(entries: list[dict[str, Any]], experiments: list[Collected]) -> str:
    counts = Counter(entry["verdict"] for entry in entries)
    tolerances = ", ".join(f"{METRIC_TITLES[name]} {value:g}" for name, value in TOLERANCES.items())
    budgets: dict[str, dict[str, None]] = {}
    for entry in (entry for entry in entries if "budget" in entry):
        budgets.setdefault(entry["budget"], {})[f"{entry['method']} on {entry['dataset']}"] = None
    return " ".join(
        [
            f"Scorecard, preset {preset_label(experiments)}.",
            "Verdicts: " + ", ".join(f"{name} {count}" for name, count in counts.items()) + ".",
            "Ours is the median seed by validation loss.",
            f"It matches if it is within these tolerances: {tolerances}.",
            *(f"Budget of {', '.join(runs)}: {budget}." for budget, runs in budgets.items()),
            "The CSV lists every departure from the paper's settings beside its verdict.",
        ]
    )
