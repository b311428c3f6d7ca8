"""The two works' claims and our own, each judged by a stated rule."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from wscrl.report.convergence import still_improving
from wscrl.report.frames import metrics_frame, preset_label
from wscrl.report.scorecard import NOT_RUN, read_published, scorecard
from wscrl.report.sortability_figures import study_rows
from wscrl.report.tables import Cell, Table
from wscrl.report.titles import FINDER_TITLES
from wscrl.specs.outputs import OF_THE_PAPER
from wscrl.storage.experiments import Collected

Results = dict[str, Collected]
# Each case that was tested and whether it passed, and the evidence in words.
Finding = tuple[Sequence[bool], str]
BASELINES = ("dvae", "beta-vae", "slot-attention")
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
    rows = rows[rows["verdict"] != NOT_RUN]
    passed = rows["verdict"].isin(["matches", "better"]).groupby(rows["dataset"]).all()
    missed = f" It misses on {', '.join(passed.index[~passed])}." * (not passed.all())
    return [*passed], f"ILCM-E {rule} on {passed.sum()} of {len(passed)} datasets.{missed}"


def _baselines(results: Results) -> Finding:
    passed, unfinished = [], 0
    for experiment in (results[name] for name in OF_THE_PAPER if name in results):
        runs = {(r.dataset, r.model): r for r in experiment.results if r.selected and r.metrics}
        for (dataset, model), run in runs.items():
            has_edges = any(map(any, experiment.datasets[dataset].adjacency or []))
            if model in BASELINES and has_edges and (ilcm := runs.get((dataset, "ilcm"))):
                ours, theirs = (r.metrics["disentanglement"] or 0 for r in (ilcm, run))
                if still_improving(experiment, run):
                    unfinished += 1
                else:
                    passed.append(ours > theirs + MARGIN)
    return passed, (
        f"On datasets with edges, ILCM's D is over {MARGIN} above a baseline's in {sum(passed)} "
        f"of {len(passed)} comparisons. No win is claimed in {unfinished} more, whose baseline "
        "had not converged."
    )


def _scaling(small: bool, results: Results) -> Finding:
    experiment = results["scaling"]
    edges = {
        name: sum(map(sum, each.adjacency or [])) for name, each in experiment.datasets.items()
    }
    runs = metrics_frame([experiment]).query("method == 'ilcm-e' and metric in ('shd', 'diverged')")
    sizes = runs["dataset"].map(lambda name: len(experiment.datasets[name].variables))
    true = runs["dataset"].map(edges)
    # A diverged run has found none of the edges.
    errors = runs["value"].where(runs["metric"] == "shd", true.clip(lower=1))
    shares = errors.groupby(sizes).mean() / true.groupby(sizes).mean().clip(lower=1)
    shares = shares[shares.index <= 10] if small else shares[shares.index >= 15]
    listed = ", ".join(f"{share:.0%} at n = {size}" for size, share in shares.items())
    text = f"ILCM-E's SHD, as a share of the edges: {listed}. Good means at most {MOST_ERRORS:.0%}."
    return [*((shares <= MOST_ERRORS) == small)], text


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


def _frontier(method: str, prefix: str, results: Results) -> Finding:
    runs = metrics_frame([results["frontier"]])
    runs = runs[runs["selected"] & runs["metric"].isin(["disentanglement", "diverged"])]
    runs = runs.assign(value=runs["value"].where(runs["metric"] != "diverged", 0))
    runs = runs[(runs["method"] == method) & runs["dataset"].str.startswith(prefix)]
    means = runs.groupby(runs["dataset"].str.extract(r"frontier-(.*)-d")[0])["value"].mean()
    listed = ", ".join(f"{case} {value:.2f}" for case, value in means.items())
    return [*(means >= GOOD)], f"The mean D of {method}, where at least {GOOD} counts: {listed}."


BREHMER, REISACH, BEYOND = "Brehmer et al.", "Reisach et al.", "Beyond both"
RULES: list[tuple[str, str, str | None, Callable[[Results], Finding]]] = [
    (
        BREHMER,
        "ILCM finds the causal variables and the interventions",
        None,
        lambda r: _published(
            ["disentanglement", "intervention_accuracy"], "is at most 0.03 below the paper", r
        ),
    ),
    (BREHMER, "It finds the graph", None, lambda r: _published(["shd"], "has the paper's SHD", r)),
    (BREHMER, "Baselines without causal structure do worse", None, _baselines),
    (BREHMER, "Its graphs are good up to ten variables", "scaling", lambda r: _scaling(True, r)),
    (BREHMER, "They fail well beyond ten", "scaling", lambda r: _scaling(False, r)),
    (REISACH, "Var-sortability is high", "sortability-sizes", lambda r: _sortable("var", r)),
    (REISACH, "R²-sortability is high", "sortability-sizes", lambda r: _sortable("r2", r)),
    (
        REISACH,
        "On sortable data, sorting by R² rivals established methods",
        "sortability-sortnregress",
        _competitive,
    ),
    (
        BEYOND,
        "The paper's scaling benchmark needs no network",
        "frontier",
        lambda r: _frontier("pair-lines", "frontier-paper", r),
    ),
    (
        BEYOND,
        "ILCM-plus finds the variables of harder and larger systems",
        "frontier",
        lambda r: _frontier("ilcm-plus", "frontier", r),
    ),
]


def claims(experiments: list[Collected]) -> list[Claim]:
    results = {each.record.job["experiment"]: each for each in experiments}
    judged = []
    for source, text, needed, test in RULES:
        passed, evidence = test(results) if needed in (None, *results) else ([], "")
        verdict = "holds" if all(passed) else "holds in part" if any(passed) else "does not hold"
        if not len(passed):
            verdict, evidence = "not tested", "These results have no case that would test it."
        judged.append(Claim(source, text, verdict, evidence))
    return judged


def verdict_table(experiments: list[Collected]) -> Table | None:
    """None while an experiment is missing, since the verdicts would then rest on a part."""
    needed = {*OF_THE_PAPER, *(name for _, _, name, _ in RULES if name)}
    if needed - {each.record.job["experiment"] for each in experiments}:
        return None
    judged, label = claims(experiments), preset_label(experiments)
    rows: list[dict[str, Cell]] = [
        {"Source": c.source, "Claim": c.text, "Verdict": c.verdict, "Evidence": c.evidence}
        for c in judged
    ]
    data = pd.DataFrame(map(asdict, judged)).assign(preset=label)
    return Table(data, rows, f"Which claims hold, preset {label}.")
