"""The two works' claims and our own, each judged by a stated rule."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from wscrl.pipeline.outputs import CORE, OF_THE_PAPER
from wscrl.pipeline.report.collected import Collected, Result
from wscrl.pipeline.report.frames import method_title, metrics_frame
from wscrl.pipeline.report.scorecard import (
    NOT_RUN,
    STILL_IMPROVING,
    read_published,
    scorecard,
)
from wscrl.pipeline.report.sortability_figures import study_rows
from wscrl.pipeline.report.tables import Cell, Table
from wscrl.sorting.titles import FINDER_TITLES

Results = dict[str, Collected]
# Whether each case passed, or None if no converged run covers it; and the evidence in words.
Finding = tuple[Sequence[bool | None], str]
BASELINES = ("dvae", "beta-vae", "slot-attention", "raw")
AS_GOOD, NOT_TESTED = {"matches", "better"}, "not tested"
MARGIN, HIGH, GOOD, MOST_ERRORS = 0.03, 0.7, 0.9, 0.25


@dataclass(frozen=True)
class Claim:
    source: str
    text: str
    verdict: str
    evidence: str


def _published(metrics: list[str], rule: str, results: Results) -> Finding:
    card = scorecard(read_published(), list(results.values())).data
    rows = card[(card["method"] == "ilcm-e") & card["metric"].isin(metrics)]
    if (rows["verdict"] == NOT_RUN).all():
        return [], ""
    is_open = (rows["verdict"] == NOT_RUN) | (rows["note"] == STILL_IMPROVING)
    cases = {
        dataset: None if is_open[verdicts.index].any() else {*verdicts} <= AS_GOOD
        for dataset, verdicts in rows.groupby("dataset", sort=False)["verdict"]
    }
    text = f"ILCM-E {rule} on {_count(cases)} datasets.{_listed('It misses on', cases, False)}"
    return [*cases.values()], text + _listed("No converged run covers", cases, None)


def _baselines(results: Results) -> Finding:
    """One case per dataset with edges, against its strongest baseline."""
    datasets = read_published().query("source == 'table2' and dataset != 'causal3dident-trivial'")
    runs = [run for name in OF_THE_PAPER if name in results for run in results[name].results]
    medians = {(run.dataset, run.model): run for run in runs if run.selected}
    cases: dict[str, bool | None] = dict.fromkeys(datasets["dataset"])
    leads, unfinished = [], set()
    for dataset, published in datasets.groupby("dataset"):
        rivals = [medians[dataset, name] for name in BASELINES if (dataset, name) in medians]
        if not (rivals and (ilcm := medians.get((dataset, "ilcm")))):
            continue
        ours, *theirs = (run.metrics.get("disentanglement") or 0 for run in (ilcm, *rivals))
        leads.append(lead := ours - max(theirs))
        expected = {method.removesuffix("-e") for method in published["method"]} & {*BASELINES}
        settled = {run.model for run in rivals if not (run.unconverged or run.diverged)}
        unfinished |= expected - settled
        # More training could overturn ILCM's defeat, or its win over an unfinished baseline.
        is_final = expected <= settled if lead > MARGIN else True
        cases[dataset] = lead > MARGIN if is_final and not ilcm.unconverged else None
    if not leads:
        return [], ""
    text = (
        f"On {len(leads)} of the {len(cases)} datasets with edges, ILCM's D leads the strongest "
        f"baseline's, or the raw observations', by {min(leads):.2f} to {max(leads):.2f}. "
        f"Over {MARGIN} counts, which converged runs show on {_count(cases)}."
    )
    if unfinished:
        titles = ", ".join(map(method_title, sorted(unfinished)))
        text += f" Not run to convergence everywhere: {titles}."
    return [*cases.values()], text


def _scaling(small: bool, results: Results) -> Finding:
    """A size counts if most of its runs converged, and then only those runs do."""
    runs: dict[int, dict[tuple[str, int], tuple[Result, int]]] = {}
    for experiment in (results[name] for name in SCALING if name in results):
        for run in (run for run in experiment.results if run.method == "ilcm-e"):
            graph = experiment.datasets[run.dataset].adjacency or []
            runs.setdefault(len(graph), {})[run.dataset, run.seed] = run, sum(map(sum, graph))
    cases: dict[str, bool | None] = {}
    shares = []
    for size in sorted(size for size in runs if (size <= 10 if small else size >= 15)):
        done = [(run, edges) for run, edges in runs[size].values() if not run.unconverged]
        cases[f"n = {size}"] = None
        if 2 * len(done) > len(runs[size]):
            # A diverged run has found none of the edges.
            errors = sum(max(1, e) if run.diverged else run.metrics["shd"] or 0 for run, e in done)
            share = errors / max(len(done), sum(edges for _, edges in done))
            cases[f"n = {size}"] = (share <= MOST_ERRORS) == small
            shares.append(f"{share:.0%} at n = {size}")
    if not cases:
        return [], ""
    cases.setdefault(f"n = {10 if small else 20}", None)  # The end of the claim's range.
    text = (
        f"ILCM-E's SHD in converged runs, as a share of the edges: {', '.join(shares) or 'none'}. "
        f"Good means at most {MOST_ERRORS:.0%}."
    )
    return [*cases.values()], text + _listed("Too few converged runs cover", cases, None)


def _count(cases: dict[str, bool | None]) -> str:
    return f"{sum(map(bool, cases.values()))} of {len(cases)}"


def _listed(words: str, cases: dict[str, bool | None], outcome: bool | None) -> str:
    names = [name for name, passed in cases.items() if passed is outcome]
    return f" {words} {', '.join(names)}." if names else ""


def _sortable(criterion: str, results: Results) -> Finding:
    rows, _ = study_rows([results["sortability-sizes"]])
    means = (
        rows.query("nodes >= 20").groupby(["family", "nodes"])[f"{criterion}_sortability"].mean()
    )
    text = f"From 20 nodes up, its mean is {means.min():.2f} to {means.max():.2f}."
    return [*(means >= HIGH)], f"{text} Chance is 0.5, and high means at least {HIGH}."


def _competitive(results: Results) -> Finding:
    rows, _ = study_rows([results["sortability-sortnregress"]])
    sortable = rows[rows["r2_sortability"] >= rows["r2_sortability"].quantile(0.75)]
    means = sortable.groupby("method")["sid"].mean()
    ours, others = means["r2-sortnregress"], means[~means.index.str.endswith("sortnregress")]
    listed = ", ".join(f"{FINDER_TITLES[name]} {value:.0f}" for name, value in others.items())
    text = f"On the most sortable quarter, its SID is {ours:.0f}, and lower is better: {listed}."
    return [*(ours <= others)], text


def _frontier(method: str, prefix: str, hardest: str, results: Results) -> Finding:
    runs = metrics_frame([results["frontier"]])
    runs = runs[runs["selected"] & runs["metric"].isin(["disentanglement", "diverged"])]
    runs = runs.assign(value=runs["value"].where(runs["metric"] != "diverged", 0))
    runs = runs[(runs["method"] == method) & runs["dataset"].str.startswith(prefix)]
    means = runs.groupby(runs["dataset"].str.extract(r"frontier-(.*)-d")[0])["value"].mean()
    listed = ", ".join(f"{case} {value:.2f}" for case, value in means.items())
    unfinished = " ".join(
        r.dataset
        for r in results["frontier"].results
        if r.method == method and r.selected and r.unconverged
    )
    cases = {
        case: None if f"-{case}-d" in unfinished else bool(d >= GOOD) for case, d in means.items()
    }
    text = f"The mean D of {method}, where at least {GOOD} counts: {listed}."
    text += _listed("Not converged:", cases, None)
    if cases and hardest not in cases:
        return [*cases.values(), None], f"{text} The claim reaches to {hardest}, which did not run."
    return [*cases.values()], text


BREHMER, REISACH, BEYOND = "Brehmer et al.", "Reisach et al.", "Beyond both"
SCALING, SIZES = ("scaling", *CORE), ("sortability-sizes",)
# Each with the experiments that it rests on.
RULES: list[tuple[str, str, tuple[str, ...], Callable[[Results], Finding]]] = [
    (
        BREHMER,
        "ILCM finds the causal variables and the interventions",
        OF_THE_PAPER,
        lambda r: _published(
            ["disentanglement", "intervention_accuracy"], "is at most 0.03 below the paper", r
        ),
    ),
    (
        BREHMER,
        "It finds the graph",
        OF_THE_PAPER,
        lambda r: _published(["shd"], "has the paper's SHD", r),
    ),
    (BREHMER, "Baselines without causal structure do worse", OF_THE_PAPER, _baselines),
    (BREHMER, "Its graphs are good up to ten variables", SCALING, lambda r: _scaling(True, r)),
    (BREHMER, "They fail well beyond ten", SCALING, lambda r: _scaling(False, r)),
    (REISACH, "Var-sortability is high", SIZES, lambda r: _sortable("var", r)),
    (REISACH, "R²-sortability is high", SIZES, lambda r: _sortable("r2", r)),
    (
        REISACH,
        "On sortable data, sorting by R² rivals established methods",
        ("sortability-sortnregress",),
        _competitive,
    ),
    (
        BEYOND,
        "The paper's scaling benchmark needs no network",
        ("frontier",),
        lambda r: _frontier("pair-lines", "frontier-paper", "paper-n20", r),
    ),
    (
        BEYOND,
        "ILCM-plus finds the variables of harder and larger systems",
        ("frontier",),
        lambda r: _frontier("ilcm-plus", "frontier", "strong-n20", r),
    ),
]


def claims(experiments: list[Collected]) -> list[Claim]:
    results = {each.record.job["experiment"]: each for each in experiments}
    judged = []
    for source, text, needed, test in RULES:
        passed, evidence = test(results) if results.keys() & {*needed} else ([], "")
        if not len(passed):
            evidence = "These results have no case that would test it."
        judged.append(Claim(source, text, _verdict(passed), evidence))
    return judged


def _verdict(passed: Sequence[bool | None]) -> str:
    tested = [case for case in passed if case is not None]
    if not all(tested):
        return "holds in part" if any(tested) else "does not hold"
    return "undecided" if len(tested) < len(passed) else "holds" if tested else NOT_TESTED


def verdict_table(judged: list[Claim], label: str) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Source": c.source, "Claim": c.text, "Verdict": c.verdict, "Evidence": c.evidence}
        for c in judged
    ]
    data = pd.DataFrame(map(asdict, judged)).assign(preset=label)
    return Table(data, rows, f"Which claims hold, preset {label}.")
