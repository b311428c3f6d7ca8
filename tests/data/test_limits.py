"""Each dataset of `limits` breaks its own assumption, by its degree, and is scored fairly."""

import numpy as np
import pytest

from wscrl.config.datasets import VIOLATIONS, LimitsSpec
from wscrl.config.loading import load_config
from wscrl.data.datasets.scm import build_model
from wscrl.errors import InputError
from wscrl.evaluation.metrics.dci import dci
from wscrl.evaluation.metrics.matching import graph_over_factors


def draw(assumption=None, degree=0):
    """The model, its pairs, and the additive noise that they imply before and after."""
    model = build_model(LimitsSpec(assumption=assumption, degree=degree))
    pairs = model.sample_pairs(100_000, np.random.default_rng(0))
    return model, pairs, *(z - z @ model.weights for z in (pairs.z, pairs.z_after))


def moved(noise, noise_after):
    return np.abs(noise_after - noise) > 1e-9


def test_the_intact_model_meets_every_assumption():
    model, pairs, noise, noise_after = draw()

    np.testing.assert_array_equal(
        moved(noise, noise_after), np.eye(5, dtype=bool)[pairs.target, 1:]
    )
    np.testing.assert_allclose(np.cov(noise.T), np.eye(4), atol=0.02)
    np.testing.assert_allclose(np.bincount(pairs.target) / 1e5, 0.2, atol=0.01)
    np.testing.assert_allclose(model.observe(pairs.z) @ model.rotation, pairs.z, atol=1e-12)


@pytest.mark.parametrize("assumption", VIOLATIONS)
def test_every_dataset_has_the_intact_weights_and_at_no_degree_its_pairs(assumption):
    intact, pairs, *_ = draw()

    np.testing.assert_array_equal(
        draw(assumption, 2 if VIOLATIONS[assumption].whole else 0.5)[0].weights[:4, :4],
        intact.weights,
    )
    np.testing.assert_array_equal(
        draw(assumption, VIOLATIONS[assumption].intact)[1].z_after, pairs.z_after
    )


@pytest.mark.parametrize("degree", [0, 0.5])
def test_an_imperfect_intervention_keeps_its_share_of_the_parents_effect(degree):
    model, pairs, *_ = draw("imperfect", degree)
    after = pairs.z_after[pairs.target == 4]

    slopes = np.linalg.lstsq(after[:, :3], after[:, 3], rcond=None)[0]
    np.testing.assert_allclose(slopes, degree * model.weights[:3, 3], atol=0.03)


def test_targets_go_missing_or_double():
    _, _, *noises = draw("multiple", 0.3)
    counts = np.bincount(moved(*noises).sum(axis=1)) / 1e5

    np.testing.assert_allclose(counts, [0.2, 0.8 * 0.7, 0.8 * 0.3], atol=0.01)
    assert moved(*draw("unintervened", 3)[2:]).any(axis=0).tolist() == [True, False, False, False]


def test_noise_is_unshared_or_confounded():
    _, pairs, noise, noise_after = draw("unshared", 0.6)
    idle = pairs.target == 0
    confounded = np.eye(4)
    confounded[1, 2] = confounded[2, 1] = 0.7

    np.testing.assert_allclose((noise * noise_after)[idle].mean(axis=0), 0.8, atol=0.03)
    np.testing.assert_allclose(np.cov(draw("confounded", 0.7)[2].T), confounded, atol=0.02)


def test_without_invertible_mechanisms_only_the_counterfactuals_change():
    _, pairs, noise, noise_after = draw("noninvertible", 1)

    np.testing.assert_allclose(np.cov(noise.T), np.eye(4), atol=0.02)
    assert not moved(noise, noise_after)[pairs.target == 0].any()
    assert moved(noise, noise_after)[pairs.target == 2].mean(axis=0).round(2).tolist() == [
        0,
        1,
        0,
        1,
    ]


def test_a_circle_is_seen_without_a_seam_and_a_vector_is_set_whole():
    circle, *_ = draw("circular", 1)
    vector, pairs, *noises = draw("vector", 2)

    np.testing.assert_allclose(
        *circle.observe(np.array([[0, -np.pi, 0, 0], [0, np.pi, 0, 0]])), atol=1e-12
    )
    assert vector.facts() == {"latents": 6, "variable_of": [0, 1, 2, 3, 1, 3]}
    np.testing.assert_array_equal(moved(*noises), pairs.target[:, None] == [1, 2, 3, 4, 2, 4])


def test_mixing_within_a_vector_valued_variable_costs_no_disentanglement():
    z = np.random.default_rng(0).standard_normal((1500, 3))
    codes = np.c_[z[:, 0] + z[:, 2], z[:, 1], z[:, 0] - z[:, 2]]

    assert dci(codes, z, 1000, variable_of=[0, 1, 0]).disentanglement > 0.97
    assert dci(codes, z, 1000).disentanglement < 0.7


def test_graphs_over_spare_or_too_few_latents():
    chain = np.eye(3, k=1, dtype=bool)
    spare, scarce = (
        np.array([[0, 1.0], [0.7, 0], [0.3, 0]]),
        np.array([[0, 0.2, 0.9], [1, 0.8, 0.1]]),
    )

    assert np.argwhere(graph_over_factors(chain, spare)).tolist() == [[1, 0]]
    assert np.argwhere(graph_over_factors(chain[:2, :2], scarce)).tolist() == [[2, 0]]


@pytest.mark.parametrize(
    ("degrees", "message"),
    [
        ({"unintervened": [1.5]}, "whole numbers from 0 to 3, not 1.5"),
        ({"imperfect": [2]}, "numbers from 0 to 1, not 2"),
        ({"imperfekt": [1]}, "'imperfect', 'unintervened'"),
        ({name: [] for name in VIOLATIONS}, "break at least one"),
    ],
)
def test_a_degree_out_of_range_is_named(degrees, message, repository):
    with pytest.raises(InputError, match=message):
        load_config(repository / "config/presets", {"limits": {"degrees": degrees}})


def test_the_mask_of_targets_holds_the_second_one_too():
    model = build_model(LimitsSpec(assumption="multiple", degree=1))
    pairs = model.sample_pairs(500, np.random.default_rng(0))

    mask = pairs.target_mask(4)

    assert np.array_equal(mask.sum(axis=1), 2 * (pairs.target > 0))
    assert mask[pairs.target > 0, pairs.target[pairs.target > 0] - 1].all()
    assert np.array_equal(mask[:, 0], pairs.z[:, 0] != pairs.z_after[:, 0])  # The root.


def test_discrete_variables_have_three_levels_that_interventions_draw_evenly():
    _, pairs, *_ = draw("discrete", 2)
    new = pairs.z_after[pairs.target == 2, 1]

    assert [len(np.unique(column)) == 3 for column in pairs.z_after.T] == [False, True, False, True]
    np.testing.assert_allclose(np.unique(new, return_counts=True)[1] / len(new), 1 / 3, atol=0.01)
    assert abs(np.corrcoef(pairs.z[:, :2].T)[0, 1]) > 0.3
