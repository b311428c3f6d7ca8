import csv
import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import mmread

from wscrl.evaluation.metrics.dci import concentration, dci
from wscrl.evaluation.metrics.graph_distance import shd, sid
from wscrl.evaluation.metrics.matching import intervention_accuracy, match_latents, mcc

SEEDS = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def factors():
    return np.random.default_rng(0).standard_normal((1000, 3))


def test_shd_and_sid_match_all_90_reference_pairs(third_party_data):
    folder = third_party_data / "graph-distance"
    with (folder / "SID-10-node-DAGs.csv").open() as stream:
        cases = list(csv.DictReader(stream))

    assert len(cases) == 90
    for case in cases:
        true, guess = (
            mmread(folder / f"10-node-DAG-{case[key]}.mtx").toarray().astype(bool)
            for key in ("G_true", "G_guess")
        )
        assert (shd(true, guess), sid(true, guess)) == (int(case["SHD"]), int(case["SID"]))


def test_graph_distances_on_a_chain():
    chain = np.eye(3, k=1, dtype=bool)
    cycle = chain | np.eye(3, k=-2, dtype=bool)
    full = np.triu(np.ones((3, 3), bool), k=1)

    assert (shd(chain, chain.T), sid(chain, chain.T)) == (2, 6)
    # A supergraph still gives valid adjustment sets, so SID forgives it.
    assert (shd(chain, full), sid(chain, full)) == (1, 0)
    assert (shd(chain, cycle), sid(chain, cycle)) == (1, None)


def test_dci_is_perfect_up_to_permutation_and_monotone_maps(factors):
    scores = dci(np.tanh(factors[:, [2, 0, 1]]), factors, 800)

    assert min(scores.disentanglement, scores.completeness) > 0.99
    assert scores.informativeness < 0.01
    assert match_latents(scores.importance).tolist() == [1, 2, 0]


def test_dci_is_near_zero_for_a_45_degree_rotation(factors):
    two = factors[:, :2]

    assert dci(two @ [[1, 1], [1, -1]], two, 800).disentanglement < 0.02


def test_spare_and_constant_latents_cost_nothing(factors):
    noise = np.random.default_rng(1).standard_normal(len(factors))
    codes = np.c_[np.full(len(factors), 0.1), factors, noise]

    scores = dci(codes, factors, 800)

    assert min(scores.disentanglement, scores.completeness) > 0.99
    assert match_latents(scores.importance).tolist() == [1, 2, 3]
    assert mcc(codes, factors) == pytest.approx(1)


def test_constant_codes_score_zero_and_explain_nothing(factors):
    codes = np.full_like(factors, 0.1)

    scores = dci(codes, 2 * factors, 800)

    assert (scores.disentanglement, scores.completeness, mcc(codes, factors)) == (0, 0, 0)
    assert scores.informativeness == pytest.approx(4, rel=0.15)


def test_informativeness_is_measured_on_held_out_samples(factors):
    unrelated = np.random.default_rng(1).standard_normal((100, 3))

    # The trees fit 80 samples almost perfectly.
    assert dci(unrelated, factors[:100], 800).informativeness > 0.8


def test_dci_does_not_depend_on_units(factors):
    codes = factors @ np.random.default_rng(1).standard_normal((3, 3))

    plain, scaled = dci(codes, factors, 300), dci(1e-9 * codes + 1, 1e-12 * factors, 300)

    assert scaled.disentanglement == pytest.approx(plain.disentanglement, abs=0.005)


def test_concentration_matches_a_worked_example():
    entropy = -(0.25 * math.log2(0.25) + 0.75 * math.log2(0.75))

    assert concentration(np.array([[1, 3], [2, 0], [0, 0]])) == pytest.approx(
        (4 * (1 - entropy) + 2) / 6
    )


@given(SEEDS, st.integers(1, 4))
def test_mcc_equals_the_best_of_all_permutations(seed, n):
    codes, factors = np.random.default_rng(seed).standard_normal((2, 30, n))
    correlation = np.abs(np.corrcoef(codes.T, factors.T)[:n, n:])

    best = max(correlation[list(order), range(n)].mean() for order in permutations(range(n)))

    assert mcc(codes, factors) == pytest.approx(best)


def test_mcc_counts_a_factor_without_a_latent_as_zero(factors):
    assert mcc(factors[:, :2], factors) == pytest.approx(2 / 3)


@given(SEEDS, st.integers(1, 5), st.integers(1, 40))
def test_accuracy_equals_the_best_of_all_permutations(seed, n, pairs):
    inferred, true = np.random.default_rng(seed).integers(n + 1, size=(2, pairs))

    best = max(
        np.mean(np.array([0, *order])[inferred] == true) for order in permutations(range(1, n + 1))
    )

    assert intervention_accuracy(inferred, true) == pytest.approx(best)


def test_accuracy_relabels_100_variables_but_never_none():
    rng = np.random.default_rng(0)
    true = rng.integers(101, size=5000)

    assert intervention_accuracy(np.r_[0, 1 + rng.permutation(100)][true], true) == 1
    assert intervention_accuracy(np.array([1, 0]), np.array([0, 1])) == 0
