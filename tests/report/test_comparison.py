"""The comparison's tests, its blocks, and its table."""

from itertools import product

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from nulls import NULLS, corrected, differs, frame_of
from scipy import stats
from workflows import TINY

from wscrl.checkout import PRESETS
from wscrl.evaluation.metrics.paired_tests import T_MARGIN, holm, p_value
from wscrl.pipeline.plan import Plan
from wscrl.report.ranking import AS_GOOD, BEST, TOO_FEW, WORSE, pairs_needed, ranked

SCORES = st.integers(-50, 50).map(lambda whole: whole / 8 + 0.01)


@given(st.lists(SCORES, min_size=1, max_size=8))
def test_on_one_dataset_the_p_value_is_that_of_trying_every_sign(differences):
    sums = [abs(np.dot(signs, differences)) for signs in product((1, -1), repeat=len(differences))]

    expected = np.mean(np.array(sums) >= sums[0] - 1e-9)

    assert p_value([np.array(differences)]) == pytest.approx(expected)


def test_where_datasets_disagree_it_is_that_of_their_means_however_many_seeds_there_are():
    means = np.array([1.1, 2.3, 0.2, 1.4])

    found = p_value([mean + np.tile([-0.01, 0.01], 20) for mean in means])

    assert found == pytest.approx(T_MARGIN * stats.ttest_1samp(means, 0).pvalue)


def test_holm_gives_the_textbooks_values():
    assert holm(np.array([0.04, 0.01, 0.03, 0.005])) == pytest.approx([0.06, 0.03, 0.06, 0.02])


@pytest.mark.parametrize("null", NULLS)
def test_no_difference_is_called_in_more_than_a_twentieth_of_the_cases(null):
    rng = np.random.default_rng(0)

    calls = sum(differs(null, rng, (4, 2, 3)) for _ in range(600))

    assert stats.binomtest(calls, 600, 0.05, "greater").pvalue > 0.01


@pytest.mark.parametrize("seed", range(8))
def test_a_table_calls_only_what_the_corrected_tests_of_every_two_methods_call(seed):
    rng = np.random.default_rng(seed)
    gains = np.array([3, 1.5, 0])[:, None]
    scores = {metric: NULLS["Gaussian"](rng, 6, 3, 2) + gains for metric in ("mcc", "completeness")}

    summary = ranked(frame_of(**scores), [*scores], 0.05).set_index(["metric", "method"])

    p_values = corrected([*scores.values()]).reshape(2, 3)
    for own, metric in zip(p_values, scores, strict=True):
        found = summary.loc[metric].loc[["m1", "m2"]]
        assert [*found["p_value"]] == pytest.approx(own[:2])
        assert [*found["verdict"].eq(WORSE)] == [*(own[:2] <= 0.05)]


def verdicts(**scores):
    summary = ranked(frame_of(**scores), [*scores], 0.05)
    return summary.groupby("metric")["verdict"].agg(list).to_dict()


def test_the_best_is_the_lowest_of_errors_and_a_near_one_is_not_worse():
    noise = np.random.default_rng(0).normal(size=(1, 3, 12))
    scores = noise - noise.mean(axis=2, keepdims=True) + np.array([9, 8.99, 0])[:, None]

    found = verdicts(mcc=scores, shd=-scores)

    assert found == {"mcc": [BEST, AS_GOOD, WORSE], "shd": [BEST, AS_GOOD, WORSE]}


@pytest.mark.parametrize(("seeds", "verdict"), [(5, TOO_FEW), (6, WORSE)])
def test_it_says_when_no_outcome_could_tell(seeds, verdict):
    scores = np.arange(seeds) / 100 + np.array([[[1.0], [0.0]]])

    summary = ranked(frame_of(mcc=scores), ["mcc"], 0.05)

    assert [*summary["verdict"]] == [BEST, verdict]
    assert pairs_needed(summary, 0.05) == 6


def test_two_datasets_that_agree_are_too_few_and_not_a_tie():
    mcc = np.random.default_rng(0).normal(0.9, 0.01, (2, 2, 10))

    found = verdicts(mcc=mcc, shd=np.zeros((2, 2, 10)) + np.array([0, 6])[:, None])

    assert found["shd"] == [BEST, TOO_FEW]


def test_seeds_that_repeat_every_score_count_once():
    assert verdicts(mcc=np.array([[[0.9], [0.1]]]).repeat(20, axis=2)) == {"mcc": [BEST, TOO_FEW]}


def test_a_method_that_lacks_a_score_in_one_run_has_no_mean():
    scores = np.random.default_rng(0).random((2, 3, 4))
    scores[0, 2, 0] = np.nan

    summary = ranked(frame_of(sid=scores), ["sid"], 0.05)

    assert [*summary["mean"].isna()] == [False, False, True]
    assert summary["verdict"][2] == ""


def plan_of(**comparison):
    return Plan(PRESETS, yaml.safe_load(TINY.read_text()) | {"comparison": comparison})


def test_each_kind_of_data_is_a_block_with_the_methods_that_take_it():
    plan = plan_of(
        datasets=["toy", "scaling-*", "sequences-*"], methods=["ilcm", "ilcm-h", "auto", "tdrl"]
    )

    job = plan.collect("comparison")

    assert [tuple(block.values()) for block in job.layout["blocks"]] == [
        ("Pairs", ["toy", "scaling-n3-d0"], ["ilcm-e", "ilcm-h", "auto"]),
        ("Series", ["sequences-dead-times-n3-d0"], ["auto", "tdrl"]),
    ]
    assert "runs/sequences-dead-times-n3-d0/auto/seed-1/score.json" in job.needs
    fit = plan.fit("toy", "ilcm", 0)
    assert job.needs[fit.record] == plan.collect("toy").needs[fit.record]


@pytest.mark.parametrize(
    ("comparison", "message"),
    [
        ({"datasets": "toi"}, "no 'toi' (did you mean 'toy'?)"),
        ({"methods": ["ilcm", "dvea"]}, "did you mean 'dvae'"),
        ({"methods": ["ilcm"]}, "two methods that take pairs"),
        ({"methods": ["ilcm", "dvae", "tdrl"]}, "tdrl takes series, and no dataset is such"),
        ({"methods": ["ilcm", "slot-attention"]}, "needs images"),
        ({"datasets": {"A": "toy", "B": "t*y"}}, "toy under two titles"),
    ],
)
def test_a_comparison_that_cannot_run_says_why(comparison, message):
    assert message in plan_of(**comparison).obstacle("table_comparison")
