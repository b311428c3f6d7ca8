"""The two works' claims and our own, each judged by the rule of `verdicts`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from wscrl.io.tables.csv_text import unguarded
from wscrl.report.collected import Collected
from wscrl.report.dataset_claims import baselines, finds_graph, finds_variables
from wscrl.report.frames import metrics_frame
from wscrl.report.outputs import IN_THE_SCORECARD
from wscrl.report.scaling_claims import fails_well_beyond, works_up_to_ten
from wscrl.report.sortability_figures import study_rows
from wscrl.report.tables import Table
from wscrl.report.verdicts import NOTHING_RAN, Finding, outcome, verdict_on
from wscrl.sorting.titles import FINDER_TITLES

Results = Mapping[str, Collected]
# Chance is 0.5.
HIGH_SORTABILITY = 0.7
# Sortability rises with a graph's size, and the slides speak of large graphs.
LEAST_NODES = 20
GOOD_DISENTANGLEMENT = 0.9


@dataclass(frozen=True)
class Claim:
    source: str
    text: str
    verdict: str
    evidence: str
    covers: str = ""


def _is_as_published(study: Collected) -> bool:
    """`laptop` has the sortability studies of `paper`, and `quick` smaller ones."""
    return study.label in ("laptop", "paper")


def _sortable(criterion: str, results: Results) -> Finding:
    study = results["sortability-sizes"]
    rows = study_rows([study]).query(f"nodes >= {LEAST_NODES}")
    if rows.empty:
        return NOTHING_RAN
    means = rows.groupby(["family", "nodes"])[f"{criterion}_sortability"].mean()
    return Finding(
        [outcome(mean >= HIGH_SORTABILITY, _is_as_published(study)) for mean in means],
        f"{len(rows):,} random graphs of {rows['nodes'].min()} to {rows['nodes'].max()} nodes",
        f"Its mean at each size and family is {means.min():.2f} to {means.max():.2f}. "
        f"Chance is 0.5, and high means at least {HIGH_SORTABILITY}.",
    )


def _competitive(results: Results) -> Finding:
    study = results["sortability-sortnregress"]
    rows = study_rows([study])
    sortable = rows[rows["r2_sortability"] >= rows["r2_sortability"].quantile(0.75)]
    means = sortable.groupby("method")["sid"].mean()
    ours = means["r2-sortnregress"]
    others = means[~means.index.str.endswith("sortnregress")]
    listed = ", ".join(f"{FINDER_TITLES[name]} {value:.0f}" for name, value in others.items())
    return Finding(
        [outcome(ours <= theirs, _is_as_published(study)) for theirs in others],
        f"the most sortable quarter of {(rows['method'] == 'r2-sortnregress').sum():,} graphs",
        f"Its SID is {ours:.0f}, and lower is better: {listed}.",
    )


def _frontier(method: str, prefix: str, hardest: str, results: Results) -> Finding:
    """These claims are ours, and their budget is that of `paper`."""
    experiment = results["frontier"]
    runs = metrics_frame([experiment])
    runs = runs[runs["selected"] & runs["metric"].isin(["disentanglement", "diverged"])]
    runs = runs.assign(value=runs["value"].where(runs["metric"] != "diverged", 0))
    runs = runs[(runs["method"] == method) & runs["dataset"].str.startswith(prefix)]
    means = runs.groupby(runs["dataset"].str.extract(r"frontier-(.*)-d")[0])["value"].mean()
    if means.empty:
        return NOTHING_RAN
    is_full = experiment.label == "paper"
    outcomes = [outcome(score >= GOOD_DISENTANGLEMENT, is_full) for score in means]
    listed = ", ".join(f"{case} {value:.2f}" for case, value in means.items())
    evidence = f"The mean D of {method}, where at least {GOOD_DISENTANGLEMENT} counts: {listed}."
    if hardest not in means:
        outcomes.append("not run")
        evidence += f" The claim reaches to {hardest}, which did not run."
    return Finding(outcomes, ", ".join(means.index), evidence)


@dataclass(frozen=True)
class Topic:
    """`opening` starts its sentence of the answer. Our own claims are in none."""

    source: str
    opening: str | None


@dataclass(frozen=True)
class Rule:
    topic: Topic
    text: str
    experiments: tuple[str, ...]
    test: Callable[[Results], Finding]


TABLE_2 = Topic("Brehmer et al.", "On the toy and the images of Brehmer et al.")
SCALING = Topic("Brehmer et al.", "On their larger graphs")
SORTING = Topic("Reisach et al.", "Of Reisach et al.'s findings")
OURS = Topic("Beyond both", None)
RULES = [
    Rule(
        TABLE_2,
        "ILCM finds the causal variables and the interventions",
        IN_THE_SCORECARD,
        finds_variables,
    ),
    Rule(TABLE_2, "It finds the graph", IN_THE_SCORECARD, finds_graph),
    Rule(TABLE_2, "Baselines without causal structure do worse", IN_THE_SCORECARD, baselines),
    Rule(SCALING, "It works up to ten variables", ("scaling",), works_up_to_ten),
    Rule(SCALING, "It does not yet scale well beyond ten", ("scaling",), fails_well_beyond),
    Rule(SORTING, "Var-sortability is high", ("sortability-sizes",), partial(_sortable, "var")),
    Rule(SORTING, "R²-sortability is high", ("sortability-sizes",), partial(_sortable, "r2")),
    Rule(
        SORTING,
        "On sortable data, sorting by R² rivals established methods",
        ("sortability-sortnregress",),
        _competitive,
    ),
    Rule(
        OURS,
        "The paper's scaling benchmark needs no network",
        ("frontier",),
        partial(_frontier, "pair-lines", "frontier-paper", "paper-n20"),
    ),
    Rule(
        OURS,
        "ILCM-plus finds the variables of harder and larger systems",
        ("frontier",),
        partial(_frontier, "ilcm-plus", "frontier", "strong-n20"),
    ),
]


def claims(experiments: Iterable[Collected]) -> list[Claim]:
    results = {each.name: each for each in experiments}
    judged = []
    for rule in RULES:
        finding = rule.test(results) if results.keys() & {*rule.experiments} else NOTHING_RAN
        verdict = verdict_on(finding.outcomes)
        judged.append(
            Claim(rule.topic.source, rule.text, verdict, finding.evidence, finding.covers)
        )
    return judged


def verdict_table(judged: list[Claim], label: str) -> Table:
    data = pd.DataFrame(map(asdict, judged)).assign(preset=label)
    shown = data[["source", "text", "verdict", "covers", "evidence"]]
    rows = shown.rename(columns={"text": "claim"}).rename(columns=str.title).to_dict("records")
    return Table(data, rows, f"Which claims hold, preset {label}.")


def read_claims(path: Path) -> list[Claim]:
    """Those of a snapshot's verdicts.csv, if it has one."""
    if not path.exists():
        return []
    rows = pd.read_csv(path, dtype=str, keep_default_na=False).map(unguarded)
    return [Claim(**row) for row in rows.drop(columns="preset").to_dict("records")]
