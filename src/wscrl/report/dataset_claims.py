"""The claims of Table 2: on the toy, on Causal3DIdent and on CausalCircuit."""

from collections.abc import Mapping

from wscrl.report import scorecard as card
from wscrl.report.collected import Collected, Result
from wscrl.report.frames import method_title
from wscrl.report.verdicts import (
    NOTHING_RAN,
    PAPER_SEEDS,
    Finding,
    Outcome,
    has_paper_settings,
    outcome,
    with_misses,
)

BASELINES = ("dvae", "beta-vae", "slot-attention", "raw")


def finds_variables(results: Mapping[str, Collected]) -> Finding:
    rule = "is at most 0.03 below the paper's D and accuracy"
    return _published_scores(["disentanglement", "intervention_accuracy"], rule, results)


def finds_graph(results: Mapping[str, Collected]) -> Finding:
    return _published_scores(["shd"], "has the exact graph", results)


def _published_scores(metrics: list[str], rule: str, results: Mapping[str, Collected]) -> Finding:
    """Read off the scorecard's rows of ILCM-E, so that the two cannot disagree."""
    rows = card.scorecard(card.read_published(), list(results.values())).data
    rows = rows[(rows["method"] == "ilcm-e") & rows["metric"].isin(metrics)]
    rows = rows.assign(score=rows["metric"].str.replace("_", " "))
    cases: dict[str, Outcome] = {}
    for dataset, group in rows.groupby("dataset", sort=False):
        name = group["our_dataset"].fillna(dataset).iloc[0]
        verdicts = {*group["verdict"]}
        if card.NOT_RUN in verdicts:
            cases[name] = "not run"
        else:
            cases[name] = outcome(verdicts <= card.AS_GOOD, bool(verdicts & card.COUNTED_MISSES))
    ran = sum(each != "not run" for each in cases.values())
    if not ran:
        return NOTHING_RAN
    met = sum(each == "met" for each in cases.values())
    evidence = f"The median seed of ILCM-E {rule} on {met} of the {ran} that ran."
    evidence += _misses(cases) + "".join(
        f" On {row.our_dataset}, its {row.score} is {row.ours:.2f}, and the "
        f"paper's {row.published:.2f}."
        for row in rows[rows["ours"].notna() & ~rows["verdict"].isin(card.AS_GOOD)].itertuples()
    )
    misses = [
        f"{row.score} on {row.our_dataset}"
        for row in rows[rows["verdict"].isin(card.COUNTED_MISSES)].itertuples()
    ]
    return Finding([*cases.values()], with_misses(_covers(cases, "datasets"), misses), evidence)


def baselines(results: Mapping[str, Collected]) -> Finding:
    """On each dataset with edges, ILCM's worst seed must beat every baseline's best."""
    published = card.read_published().query("source == 'table2'")
    published = published[published["dataset"] != "causal3dident-trivial"]
    cases: dict[str, Outcome] = {}
    leads = []
    cheaper = set()
    for dataset, rows in published.groupby("dataset", sort=False):
        cases[dataset] = "not run"
        experiment, ilcm = card.runs_of(dataset, "ilcm-e", results.values())
        if experiment is None:
            continue
        name = ilcm[0].dataset
        rivals = [r for r in experiment.results if r.dataset == name and r.model in BASELINES]
        present = {run.model for run in rivals}
        expected = {method.removesuffix("-e") for method in rows["method"]} & {*BASELINES}
        if name != dataset:  # Slot attention reads no codes.
            expected.discard("slot-attention")
        if not {*expected, "raw"} <= present:
            continue
        worst = min(map(_score, ilcm))
        leads.append(worst - max(map(_score, rivals)))
        unbeaten = {run.model for run in rivals if _score(run) >= worst}
        is_full = has_paper_settings(experiment, "ilcm") and len(ilcm) >= PAPER_SEEDS
        is_fair = any(has_paper_settings(experiment, model) for model in unbeaten)
        del cases[dataset]
        cases[name] = outcome(not unbeaten, is_full and is_fair)
        cheaper |= {model for model in expected if not has_paper_settings(experiment, model)}
    if not leads:
        return NOTHING_RAN
    span = " to ".join(dict.fromkeys(f"{lead:.3f}" for lead in (min(leads), max(leads))))
    evidence = (
        "In D, ILCM's worst seed leads the best seed of every baseline, and the raw observations, "
        f"by {span}.{_misses(cases)}"
    )
    if cheaper:
        titles = ", ".join(map(method_title, sorted(cheaper)))
        evidence += f" These had other settings than the paper's: {titles}."
    misses = [f"the lead on {name}" for name, each in cases.items() if each == "missed"]
    covers = with_misses(_covers(cases, "datasets with edges"), misses)
    return Finding([*cases.values()], covers, evidence)


def _score(run: Result) -> float:
    """A diverged run has disentangled nothing."""
    return run.metrics.get("disentanglement") or 0


def _covers(cases: dict[str, Outcome], noun: str) -> str:
    ran = [name for name, each in cases.items() if each != "not run"]
    if len(ran) < len(cases):
        return f"{len(ran)} of {len(cases)} {noun}: {', '.join(ran)}"
    stand_ins = "".join(f", with {name} standing in" for name in ran if name in card.STAND_INS)
    return f"all {len(cases)} {noun}{stand_ins}"


def _misses(cases: dict[str, Outcome]) -> str:
    text = ""
    for each, words in (("missed", "It misses on"), ("not reached", "It is not reached on")):
        if names := [name for name, found in cases.items() if found == each]:
            text += f" {words} {', '.join(names)}."
    return text
