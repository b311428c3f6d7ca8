"""Each published value beside ours, with a verdict."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from wscrl.config.datasets import CIRCUIT_CODES
from wscrl.config.methods import METHODS
from wscrl.migrations.snapshots import upgrade_scorecard
from wscrl.report.collected import Collected, Result
from wscrl.report.frames import COLLAPSED_NOTE, METRIC_TITLES, preset_label
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table
from wscrl.report.verdicts import (
    NOT_REACHED,
    PAPER_SEEDS,
    control_passes,
    has_paper_settings,
)

TOLERANCES = {
    "disentanglement": 0.03,
    "completeness": 0.03,
    "informativeness": 0.01,
    "intervention_accuracy": 0.03,
    "shd": 0.0,
}
LOWER_IS_BETTER = {"informativeness", "shd"}
AS_GOOD = {"matches", "better"}
COUNTED_MISSES = {"worse", "diverged"}
NOT_RUN = "not run"
NOT_COMPARABLE = "not comparable"
# Our datasets that take a published one's place where that has not run.
STAND_INS = {CIRCUIT_CODES: "causalcircuit"}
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
    *("group", "counted", "unstated", "our_dataset"),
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
        return card.assign(paper_ours=None, paper_verdict=None, paper_dataset=None)
    other = upgrade_scorecard(pd.read_csv(paper, float_precision="round_trip"))
    other = card[KEYS].merge(other.query("verdict != @NOT_RUN"), on=KEYS, how="left")
    return card.assign(
        paper_ours=other["ours"].array,
        paper_verdict=other["verdict"].array,
        paper_dataset=other["our_dataset"].array,
    )


def tally(card: pd.DataFrame) -> str:
    """The verdicts on distinct values, with ILCM's apart, and then any under `paper`."""
    counted = card[card["counted"]]
    text = (
        f"{_counts(counted, 'verdict')} Not counted are {len(card) - len(counted)} more: ILCM-H's "
        "copies of ILCM-E's scores, and dVAE's graphs, which are empty by construction."
    )
    if at_paper := _counts(counted, "paper_verdict"):
        text += f" Under the preset paper, of those that ran: {at_paper}"
    return text


def _counts(card: pd.DataFrame, column: str) -> str:
    sentences = []
    for group, verdicts in card.dropna(subset=column).groupby("group", sort=False)[column]:
        counts = ", ".join(f"{name} {count}" for name, count in verdicts.value_counts().items())
        sentences.append(f"{group}, {len(verdicts)} values: {counts}.")
    return " ".join(sentences)


def _standing(entry: dict[str, Any]) -> dict[str, Any]:
    # Both of ILCM's finders read one model, and dVAE looks for no graph.
    repeats = entry["method"] == ("dvae" if entry["metric"] == "shd" else "ilcm-h")
    return {
        "tolerance": TOLERANCES[entry["metric"]],
        "group": GROUPS.get(entry["method"], "Baselines"),
        "counted": not repeats,
    }


def runs_of(
    dataset: str, method: str, experiments: Iterable[Collected]
) -> tuple[Collected | None, list[Result]]:
    """Every seed on a published dataset, or else on its stand-in, and their experiment."""
    # Those that only borrow another experiment's runs do not describe them.
    described = [each for each in experiments if each.record.job["budgets"]]
    for name in (dataset, *(ours for ours, theirs in STAND_INS.items() if theirs == dataset)):
        for experiment in described:
            if runs := experiment.runs(name, method):
                return experiment, runs
    return None, []


def _compare(entry: dict[str, Any], experiments: list[Collected]) -> dict[str, Any]:
    experiment, runs = runs_of(entry["dataset"], entry["method"], experiments)
    if experiment is None:
        return {"verdict": NOT_RUN, "preset": preset_label(experiments)}
    metric = entry["metric"]
    median = next(run for run in runs if run.selected)
    values = [value for run in runs if (value := run.metrics.get(metric)) is not None]
    ours = median.metrics.get(metric)
    excuse = None
    judged = "diverged" if ours is None else verdict(metric, entry["published"], ours)
    if ours is not None and _set_by_mechanisms(entry, median):
        judged = NOT_COMPARABLE
    elif judged not in AS_GOOD and (excuse := _why_no_miss_counts(entry, runs, experiment)):
        judged = NOT_REACHED
    return _conditions(entry, median, experiment, excuse) | {
        "ours": ours,
        "verdict": judged,
        "lowest": min(values, default=None),
        "highest": max(values, default=None),
        "seeds": len(runs),
        "diverged": sum(run.diverged for run in runs),
        "our_dataset": median.dataset,
    }


def _why_no_miss_counts(
    entry: dict[str, Any], runs: list[Result], experiment: Collected
) -> str | None:
    run = runs[0]
    finder = METHODS[run.model].finders[run.method] if entry["metric"] == "shd" else None
    if not has_paper_settings(experiment, run.model):
        return "the settings are not the paper's"
    if len(runs) < PAPER_SEEDS:
        return "it had fewer seeds than in the paper"
    if entry["source"] in INCOMPARABLE_SOURCES:
        return "the paper's datasets had other mechanisms"
    if finder == "heuristic":
        return "the threshold is ours"
    if finder == "enco" and not control_passes(experiment, [run.dataset]):
        return "ENCO passes no control on the true variables"
    return None


def _set_by_mechanisms(entry: dict[str, Any], run: Result) -> bool:
    """dVAE finds the noise, and the mechanisms decide how like the variables that is."""
    is_ours = run.dataset not in KNOWN_MECHANISMS
    return run.model == "dvae" and entry["metric"] in DCI_SCORES and is_ours


def _conditions(
    entry: dict[str, Any], run: Result, experiment: Collected, excuse: str | None
) -> dict[str, str]:
    notes = []
    if run.method == "dvae" and entry["metric"] == "shd":
        notes.append("the graph is empty by construction")
    if _set_by_mechanisms(entry, run):
        notes.append("our mechanisms set this score")
    if run.model == "dvae" and entry["metric"] in DCI_SCORES:
        notes += [
            f"the true noise scores {score:.3f}"
            for other in experiment.results
            if (other.dataset, other.model) == (run.dataset, "true-noise")
            and (score := other.metrics.get(entry["metric"])) is not None
        ]
    notes += ["on our reducer's codes"] * (run.dataset in STAND_INS)
    notes += ["its loss was still moving"] * run.unconverged
    notes += [f"it {COLLAPSED_NOTE}"] * run.collapsed
    notes += ["it diverged"] * run.diverged
    notes += [excuse] if excuse else []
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
