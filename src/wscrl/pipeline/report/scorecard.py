"""Each published value beside ours, with a verdict."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from wscrl.pipeline.report.collected import Collected, Result
from wscrl.pipeline.report.frames import METRIC_TITLES, preset_label
from wscrl.pipeline.report.tables import NOT_APPLICABLE, Cell, Table

TOLERANCES = {
    "disentanglement": 0.03,
    "completeness": 0.03,
    "informativeness": 0.01,
    "intervention_accuracy": 0.03,
    "shd": 0.0,
}
LOWER_IS_BETTER = {"informativeness", "shd"}
NOT_RUN, NOT_CONVERGED, NOT_COMPARABLE = "not run", "not converged", "not comparable"
STILL_IMPROVING = "its loss was still falling"
# E.2: its datasets had other causal mechanisms, which were not published.
INCOMPARABLE_SOURCES = {"table4"}
# The paper gives the mechanisms of these, or they have none.
KNOWN_MECHANISMS = {"toy", "causal3dident-trivial"}
DCI_SCORES = {"disentanglement", "completeness", "informativeness"}
GROUPS = {"ilcm-e": "ILCM", "ilcm-h": "ILCM", "elcm": "ELCM"}
KEYS = ["source", "dataset", "method", "metric"]
COLUMNS = [
    *("source", "dataset", "method", "metric", "published", "ours", "verdict", "tolerance"),
    *("lowest", "highest", "seeds", "diverged", "preset", "budget", "departures", "note"),
    *("group", "counted", "unstated"),
]


def read_published() -> pd.DataFrame:
    """Tables 2 and 4 of Brehmer et al.'s supplement. Nothing else reads them."""
    with files("wscrl.pipeline.report").joinpath("published.csv").open() as stream:
        return pd.read_csv(stream).rename(columns={"value": "published"})


def verdict(metric: str, published: float, ours: float) -> str:
    """Our score "matches", or is "better" or "worse" by more than the tolerance."""
    # Rounded, since 0.99 - 0.96 exceeds 0.03 in floating point.
    difference = round(ours - published, 9)
    if abs(difference) <= TOLERANCES[metric]:
        return "matches"
    return "better" if (difference < 0) == (metric in LOWER_IS_BETTER) else "worse"


def scorecard(
    published: pd.DataFrame, experiments: list[Collected], paper: Path | None = None
) -> Table:
    """`paper` is the scorecard of that preset, whose values then stand beside ours."""
    entries = [
        entry | _standing(entry) | _compare(entry, experiments)
        for entry in published.to_dict("records")
    ]
    data = pd.DataFrame(entries, columns=COLUMNS).astype({"seeds": "Int64", "diverged": "Int64"})
    data = beside(data, paper)
    others = data[["paper_ours", "paper_verdict"]].to_dict("records")
    rows = [
        _row(entry) | (_paper_cell(entry["metric"], **other) if paper else {})
        for entry, other in zip(entries, others, strict=True)
    ]
    return Table(data, rows, _caption(entries, tally(data), experiments))


def beside(card: pd.DataFrame, paper: Path | None) -> pd.DataFrame:
    """With the value and the verdict under `paper`, wherever that preset has run."""
    if paper is None:
        return card.assign(paper_ours=None, paper_verdict=None)
    other = pd.read_csv(paper, float_precision="round_trip").query("verdict != @NOT_RUN")
    other = card[KEYS].merge(other, on=KEYS, how="left")
    return card.assign(paper_ours=other["ours"].array, paper_verdict=other["verdict"].array)


def tally(card: pd.DataFrame) -> str:
    """The verdicts on distinct values, with ILCM's apart from the others'."""
    sentences = []
    for group, rows in card[card["counted"]].groupby("group", sort=False):
        counts = ", ".join(
            f"{name} {count}" for name, count in rows["verdict"].value_counts().items()
        )
        sentences.append(f"{group}, {len(rows)} values: {counts}.")
    return (
        f"{' '.join(sentences)} Not counted are {(~card['counted']).sum()} more: ILCM-H's copies "
        "of ILCM-E's scores, and dVAE's graphs, which are empty by construction."
    )


def _standing(entry: dict[str, Any]) -> dict[str, Any]:
    # Both of ILCM's finders read one model, and dVAE looks for no graph.
    repeats = entry["method"] == ("dvae" if entry["metric"] == "shd" else "ilcm-h")
    return {
        "tolerance": TOLERANCES[entry["metric"]],
        "group": GROUPS.get(entry["method"], "Baselines"),
        "counted": not repeats,
    }


def _compare(entry: dict[str, Any], experiments: list[Collected]) -> dict[str, Any]:
    # Those that only borrow another experiment's runs do not describe them.
    for experiment in (each for each in experiments if each.record.job["budgets"]):
        runs = [
            result
            for result in experiment.results
            if (result.dataset, result.method) == (entry["dataset"], entry["method"])
        ]
        if runs:
            median = next(run for run in runs if run.selected)
            conditions = _conditions(entry, median, experiment)
            # The paper's own run was as long, converged or not. Slot attention's length is ours.
            as_published = conditions["departures"] == "none" and median.model != "slot-attention"
            return _judge(entry, runs, median, as_published) | conditions
    return {"verdict": NOT_RUN, "preset": preset_label(experiments)}


def _judge(
    entry: dict[str, Any], runs: list[Result], median: Result, as_published: bool
) -> dict[str, Any]:
    metric = entry["metric"]
    values = [value for run in runs if (value := run.metrics.get(metric)) is not None]
    if (ours := median.metrics.get(metric)) is None:
        judged = "diverged"
    elif entry["source"] in INCOMPARABLE_SOURCES:
        judged = "not directly comparable"
    elif _set_by_mechanisms(entry, median):
        judged = NOT_COMPARABLE
    elif median.unconverged and not as_published:
        judged = NOT_CONVERGED
    else:
        judged = verdict(metric, entry["published"], ours)
    return {
        "ours": ours,
        "verdict": judged,
        "lowest": min(values, default=None),
        "highest": max(values, default=None),
        "seeds": len(runs),
        "diverged": sum(run.diverged for run in runs),
    }


def _set_by_mechanisms(entry: dict[str, Any], run: Result) -> bool:
    """dVAE finds the noise, and the mechanisms decide how like the variables that is."""
    is_ours = run.dataset not in KNOWN_MECHANISMS
    return run.model == "dvae" and entry["metric"] in DCI_SCORES and is_ours


def _conditions(entry: dict[str, Any], run: Result, experiment: Collected) -> dict[str, str]:
    notes = ["the graph is empty by construction"] * (
        run.method == "dvae" and entry["metric"] == "shd"
    )
    if _set_by_mechanisms(entry, run):
        notes.append("our mechanisms set this score")
    if run.model == "dvae" and entry["metric"] in DCI_SCORES:
        notes += [
            f"the true noise scores {score:.3f}"
            for other in experiment.results
            if (other.dataset, other.model) == (run.dataset, "true-noise")
            and (score := other.metrics.get(entry["metric"])) is not None
        ]
    notes += [STILL_IMPROVING] * run.unconverged
    return {
        "preset": experiment.label,
        "budget": experiment.record.job["budgets"][run.model],
        "departures": experiment.record.job["departures"][run.model],
        "unstated": experiment.record.job.get("unstated", {}).get(run.model, ""),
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


def _paper_cell(metric: str, paper_ours: float, paper_verdict: str) -> dict[str, Cell]:
    text = NOT_RUN if pd.isna(paper_verdict) else paper_verdict
    if not pd.isna(paper_ours):
        text = f"{paper_ours:.{0 if metric == 'shd' else 3}f}, {text}"
    return {"Preset paper": text}


def _caption(entries: list[dict[str, Any]], counts: str, experiments: list[Collected]) -> str:
    tolerances = ", ".join(f"{METRIC_TITLES[name]} {value:g}" for name, value in TOLERANCES.items())
    budgets: dict[str, dict[str, None]] = {}
    for entry in (entry for entry in entries if "budget" in entry):
        budgets.setdefault(entry["budget"], {})[f"{entry['method']} on {entry['dataset']}"] = None
    return " ".join(
        [
            f"Scorecard, preset {preset_label(experiments)}.",
            counts,
            "Ours is the median seed by validation loss.",
            f"It matches if it is within these tolerances: {tolerances}.",
            *(f"Budget of {', '.join(runs)}: {budget}." for budget, runs in budgets.items()),
            "The CSV lists every departure from the paper's settings beside its verdict,",
            "and the settings that the paper does not state.",
        ]
    )
