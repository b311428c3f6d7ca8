"""The rule that judges a claim, and the answer that is made of the verdicts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import collected, median, result, three_seeds

from wscrl.pipeline.stages.collect import is_unconverged
from wscrl.report.answer import answers, sentences
from wscrl.report.claims import RULES, Claim, claims
from wscrl.report.collected import DatasetFacts
from wscrl.report.scorecard import read_published, scorecard, tally

NOT_REACHED = "not reached at this budget"
DATASETS = read_published()["dataset"].unique()


def judged(experiment, first_words):
    return next(claim for claim in claims([experiment]) if claim.text.startswith(first_words))


def row_of(experiment, metric, method="ilcm-e", dataset="toy"):
    card = scorecard(read_published(), [experiment]).data
    return card.set_index(["dataset", "method", "metric"]).loc[dataset, method, metric]


def ilcm(dataset="toy", disentanglement=0.99, shd=0, **changes):
    metrics = {"disentanglement": disentanglement, "intervention_accuracy": 0.99, "shd": shd}
    return three_seeds(median("ilcm", disentanglement, dataset, metrics=metrics, **changes))


def test_a_score_that_is_reached_is_met_at_any_budget_converged_or_not():
    experiment = collected(*(run for name in DATASETS for run in ilcm(name, unconverged=True)))

    for claim in (judged(experiment, "ILCM finds"), judged(experiment, "It finds the graph")):
        assert (claim.verdict, claim.covers) == ("holds", "all 8 datasets")
        assert "on 8 of the 8" in claim.evidence


def test_a_verdict_says_what_it_covers():
    claim = judged(collected(*ilcm()), "It finds the graph")

    assert (claim.verdict, claim.covers) == ("holds where tested", "1 of 8 datasets: toy")


@pytest.mark.parametrize(
    ("as_published", "seeds", "control", "of_variables", "of_graph"),
    [
        (True, 3, 0, "worse", "worse"),
        (True, 3, 1, "worse", NOT_REACHED),
        (True, 3, None, "worse", NOT_REACHED),
        (True, 2, 0, NOT_REACHED, NOT_REACHED),
        (False, 3, 0, NOT_REACHED, NOT_REACHED),
    ],
)
def test_a_miss_counts_only_at_the_full_budget_and_with_a_passed_control(
    as_published, seeds, control, of_variables, of_graph
):
    runs = ilcm(disentanglement=0.5, shd=1)[:seeds]
    experiment = collected(*runs, as_published=as_published, control=control)
    as_claim = {"worse": "does not hold", NOT_REACHED: NOT_REACHED}

    assert row_of(experiment, "disentanglement")["verdict"] == of_variables
    assert row_of(experiment, "shd")["verdict"] == of_graph
    assert judged(experiment, "ILCM finds").verdict == as_claim[of_variables]
    assert judged(experiment, "It finds the graph").verdict == as_claim[of_graph]


@given(st.lists(st.integers(0, 1), min_size=8, max_size=8), st.booleans())
def test_the_claim_counts_the_datasets_that_the_scorecard_calls_matched(errors, as_published):
    runs = [run for name, shd in zip(DATASETS, errors, strict=True) for run in ilcm(name, shd=shd)]
    experiment = collected(*runs, as_published=as_published, control=0)

    card = scorecard(read_published(), [experiment]).data
    matched = card.query("method == 'ilcm-e' and metric == 'shd' and verdict == 'matches'")
    claim = judged(experiment, "It finds the graph")

    assert len(matched) == errors.count(0)
    assert f"on {len(matched)} of the 8" in claim.evidence
    assert (claim.verdict == "holds") == (len(matched) == 8)


def test_table_4_is_never_held_against_the_paper_whose_datasets_had_other_mechanisms():
    runs = three_seeds(median("elcm", 0.2, "causal3dident-chain"))

    row = row_of(collected(*runs, as_published=True), "disentanglement", "elcm", runs[0].dataset)

    assert row["verdict"] == NOT_REACHED
    assert "other mechanisms" in row["note"]


def test_the_reducers_codes_stand_in_for_causalcircuit_under_their_own_name():
    experiment = collected(*ilcm("causalcircuit-codes"), name="circuit_codes", as_published=True)

    assert "on our reducer's codes" in row_of(experiment, "shd", dataset="causalcircuit")["note"]
    assert judged(experiment, "It finds").covers == "1 of 8 datasets: causalcircuit-codes"


@pytest.mark.parametrize(
    ("worst_ilcm", "best_dvae", "as_published", "expected"),
    [
        (0.9, 0.8, False, "holds"),
        (0.7, 0.8, False, NOT_REACHED),
        (0.7, 0.8, True, "holds in part"),
        (None, 0.5, True, "holds in part"),
    ],
)
def test_ilcms_worst_seed_must_beat_every_baselines_best(
    worst_ilcm, best_dvae, as_published, expected
):
    scores = {"ilcm": 0.99, "dvae": 0.5, "beta-vae": 0.5, "slot-attention": 0.5, "raw": 0.5}
    runs = [
        run
        for name in DATASETS
        for model, score in scores.items()
        for run in three_seeds(median(model, score, name))
    ]
    runs += [
        median("ilcm", worst_ilcm, seed=3, selected=False),
        median("dvae", best_dvae, seed=3, selected=False),
    ]

    assert judged(collected(*runs, as_published=as_published), "Baselines").verdict == expected


def against_baselines(**scores):
    scores = {"ilcm": 0.9, "dvae": 0.5, "beta-vae": 0.5, "slot-attention": 0.5, "raw": 0.5} | scores
    dataset = "causal3dident-chain"
    runs = [median(model, score, dataset) for model, score in scores.items() if score]
    return collected(*(seed for run in runs for seed in three_seeds(run)), as_published=True)


def test_losing_to_a_baseline_counts_only_if_that_had_the_papers_settings_too():
    altered = against_baselines(dvae=0.95)
    altered.record.job["departures"]["dvae"] = "steps=900000"
    counted = judged(against_baselines(dvae=0.95), "Baselines")

    assert counted.verdict == "does not hold"
    assert counted.covers.endswith("counted against it: the lead on causal3dident-chain")
    assert judged(altered, "Baselines").verdict == NOT_REACHED
    assert judged(against_baselines(**{"slot-attention": 0.95}), "Baselines").verdict == NOT_REACHED


def test_baselines_are_not_judged_without_the_raw_observations():
    assert judged(against_baselines(raw=None), "Baselines").verdict == "not tested"


def test_a_narrow_lead_does_not_read_as_none():
    assert "by 0.001." in judged(against_baselines(dvae=0.899), "Baselines").evidence


def test_a_stand_in_is_named_even_if_every_dataset_ran():
    names = [name.replace("causalcircuit", "causalcircuit-codes") for name in DATASETS]
    experiment = collected(*(run for name in names for run in ilcm(name)))

    claim = judged(experiment, "It finds the graph")

    assert claim.covers == "all 8 datasets, with causalcircuit-codes standing in"


def test_a_claim_of_which_no_dataset_ran_covers_nothing():
    claim = judged(collected(median("dvae", 0.5)), "It finds the graph")

    assert (claim.verdict, claim.covers) == ("not tested", "")


def test_the_answer_says_on_what_a_verdict_against_the_paper_rests():
    experiment = collected(*ilcm(disentanglement=0.5), as_published=True)

    first, *_ = sentences(answers(claims([experiment]), "paper"))

    assert (
        "we do not reproduce that ILCM finds the causal variables and the interventions "
        "(preset paper; 1 of 8 datasets: toy; counted against it: disentanglement on toy)"
    ) in first


def test_the_tally_of_a_cheaper_preset_does_not_hide_a_miss_at_the_papers_settings(tmp_path):
    at_paper = collected(*ilcm(disentanglement=0.5), as_published=True)
    scorecard(read_published(), [at_paper]).data.to_csv(path := tmp_path / "scorecard.csv")

    card = scorecard(read_published(), [collected(*ilcm())], path).data
    ours, theirs = tally(card).split("Under the preset paper")

    assert "worse" not in ours
    assert "worse 1" in theirs


def scaling(sizes, disentanglement=0.99, shd=0, draws=3, **conditions):
    """Chains, on which the baseline gets every edge wrong."""
    runs, facts = [], {}
    for n in sizes:
        for name in (f"scaling-n{n}-d{draw}" for draw in range(draws)):
            facts[name] = DatasetFacts(["z"] * n, np.eye(n, k=1, dtype=int).tolist())
            theirs = {"disentanglement": 0.5, "shd": n - 1}
            runs += ilcm(name, disentanglement, shd)
            runs.append(median("dvae", 0.5, name, method="dvae-e", metrics=theirs))
    return replace(collected(*runs, name="scaling", **conditions), datasets=facts)


SMALL, LARGE = (2, 4, 6, 8, 10), (15, 20)
AS_PUBLISHED = {"as_published": True, "control": 0}


@pytest.mark.parametrize(
    ("experiment", "expected"),
    [
        (scaling(SMALL), "holds"),
        (scaling(SMALL[:3]), "holds where tested"),
        (scaling(SMALL, draws=1), "holds where tested"),
        (scaling(SMALL, shd=30, control=0), NOT_REACHED),
        (scaling(SMALL, shd=30, as_published=True, control=2), NOT_REACHED),
        (scaling(SMALL, shd=30, draws=1, **AS_PUBLISHED), NOT_REACHED),
        (scaling(SMALL, shd=30, **AS_PUBLISHED), "does not hold"),
        (scaling(SMALL, shd=4, **AS_PUBLISHED), "holds in part"),
        (scaling(SMALL, disentanglement=0.5, as_published=True, control=2), "does not hold"),
        (scaling(LARGE), "not tested"),
    ],
)
def test_the_claim_up_to_ten_variables(experiment, expected):
    assert judged(experiment, "It works up to ten").verdict == expected


@pytest.mark.parametrize(
    ("experiment", "expected"),
    [
        (scaling(LARGE, disentanglement=0.5, **AS_PUBLISHED), "holds"),
        (scaling(LARGE, shd=30, **AS_PUBLISHED), "holds"),
        (scaling(LARGE, shd=30, as_published=True, control=9), NOT_REACHED),
        (scaling(LARGE, **AS_PUBLISHED), "does not hold"),
        (scaling(LARGE, disentanglement=0.5), "not tested"),
        (scaling(LARGE), "not tested"),
    ],
)
def test_only_the_papers_settings_decide_whether_it_fails_beyond_ten(experiment, expected):
    assert judged(experiment, "It does not yet scale").verdict == expected


def test_a_size_whose_runs_all_diverged_counts_against_the_scaling_claim():
    experiment = scaling(SMALL, **AS_PUBLISHED)
    experiment.results[:] = [
        replace(run, diverged=True, metrics={}) if "n10" in run.dataset else run
        for run in experiment.results
    ]

    claim = judged(experiment, "It works up to ten")

    assert claim.verdict == "holds in part"
    assert claim.covers.endswith("counted against it: n = 10")
    assert "At n = 10: D 0.000, SHD 9.0 of 9.0 edges" in claim.evidence


def test_a_mean_just_below_the_bar_does_not_read_as_reaching_it():
    claim = judged(scaling(SMALL, disentanglement=0.899, **AS_PUBLISHED), "It works up to ten")

    assert "D 0.899" in claim.evidence


def test_a_dataset_without_the_baseline_is_not_covered():
    experiment = scaling(SMALL, **AS_PUBLISHED)
    experiment.results[:] = [
        run for run in experiment.results if run.model == "ilcm" or run.dataset.endswith("d0")
    ]

    claim = judged(experiment, "It works up to ten")

    assert claim.verdict == "holds where tested"
    assert claim.covers.endswith("15 runs on 5 datasets")


@pytest.mark.parametrize(
    ("strong", "as_published", "expected"),
    [
        ([0.95, 0.87], False, "holds"),
        ([0.95, None], False, NOT_REACHED),
        ([0.95, None], True, "holds in part"),
        ([], True, "holds where tested"),
    ],
)
def test_the_frontier_claim_needs_its_hardest_case_and_counts_a_diverged_run(
    strong, as_published, expected
):
    scores = {"mild-n50-d0": 0.99} | {f"strong-n20-d{i}": d for i, d in enumerate(strong)}
    runs = [result(0, d, True, f"frontier-{name}") for name, d in scores.items()]
    runs = [replace(run, method="ilcm-plus") for run in runs]

    experiment = collected(*runs, name="frontier", as_published=as_published)

    assert judged(experiment, "ILCM-plus").verdict == expected


def test_beating_a_random_order_is_not_rivalling_established_methods(monkeypatch):
    sids = {"r2-sortnregress": 50, "random-sortnregress": 90, "pc": 40, "boss": 10}
    rows = pd.DataFrame({"method": [*sids], "sid": [*sids.values()], "r2_sortability": 0.9})
    monkeypatch.setattr("wscrl.report.claims.study_rows", lambda _: rows)

    study = collected(name="sortability-sortnregress", as_published=True)

    assert judged(study, "On sortable").verdict == "does not hold"


def all_claims(verdict):
    return [Claim(rule.topic.source, rule.text, verdict, "") for rule in RULES]


@pytest.mark.parametrize(
    ("cheaper", "at_paper", "decided_by"),
    [
        ("holds", "does not hold", "paper"),
        ("holds", "holds where tested", "laptop"),
        ("holds", NOT_REACHED, "laptop"),
        (NOT_REACHED, "holds where tested", "paper"),
        ("not tested", "holds in part", "paper"),
        (NOT_REACHED, "not tested", "laptop"),
    ],
)
def test_the_answer_takes_the_preset_that_says_most(cheaper, at_paper, decided_by):
    chosen = answers(all_claims(cheaper), "laptop", all_claims(at_paper))

    assert {answer.preset for answer in chosen} == {decided_by}


def test_the_answer_is_three_sentences_with_each_claim_of_the_two_works_under_its_verdict():
    verdicts = all_claims("holds")
    verdicts[4] = replace(verdicts[4], verdict="does not hold")

    first, second, third = sentences(answers(verdicts, "paper"))

    assert "we reproduce that ILCM finds the causal variables" in first
    assert second == (
        "On their larger graphs, we reproduce that it works up to ten variables (preset paper); "
        "we do not reproduce that it does not yet scale well beyond ten (preset paper)."
    )
    assert "that R²-sortability is high" in third


@pytest.mark.parametrize(
    ("phases", "expected"),
    [
        ([[100 - step for step in range(20)]], True),
        ([[10 + step for step in range(20)]], True),
        ([[20, 15, 12, *[10] * 17]], False),
        ([[3] * 20, [10] * 20], False),
        ([[30] * 20, [10] * 20], False),
        ([[100 - step for step in range(20)], [5]], True),
    ],
    ids=["falls", "rises", "flat", "lower before", "higher before", "short last phase"],
)
def test_a_loss_that_still_falls_or_has_risen_in_the_last_phase_is_unconverged(phases, expected):
    history = [
        {"phase": phase, "validation_loss": loss}
        for phase, losses in enumerate(phases)
        for loss in losses
    ]

    assert is_unconverged(history) == expected
