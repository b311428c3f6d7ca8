from typing import get_args

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wscrl.config.datasets import (
    FAMILIES,
    CircuitDataSpec,
    FrontierSpec,
    Graph,
    IdentSpec,
    LimitsSpec,
    PairCounts,
    ScalingSpec,
    ToySpec,
)
from wscrl.data.datasets.board import BUTTONS, pressed
from wscrl.data.datasets.scm import build_model, sample_splits
from wscrl.pipeline.stages.generate import sampled

SEEDS = st.integers(0, 2**32 - 1)
SPECS = {
    "toy": st.builds(ToySpec, seed=SEEDS),
    "scaling": st.builds(
        ScalingSpec, seed=SEEDS, variables=st.integers(2, 20), draw=st.integers(0, 5)
    ),
    "causal3dident": st.builds(IdentSpec, seed=SEEDS, graph=st.sampled_from(get_args(Graph))),
    "causalcircuit": st.builds(CircuitDataSpec, seed=SEEDS),
    "frontier": st.builds(
        FrontierSpec, seed=SEEDS, variables=st.integers(2, 8), family=st.sampled_from([*FAMILIES])
    ),
}


def noise_encoding(model, z):
    """e = s⁻¹(z), by solving each unintervened mechanism for its noise numerically."""
    low, high = np.full((2, *z.shape), [[[-1e5]], [[1e5]]])
    for _ in range(50):  # Every mechanism rises with its noise.
        middle = (low + high) / 2
        values = np.stack([model.mechanism(i, e, z) for i, e in enumerate(middle.T)], axis=1)
        low, high = np.where(values < z, [middle, high], [low, middle])
    return low


@pytest.mark.parametrize("kind", SPECS)
@given(data=st.data())
def test_lemma_3_only_the_targets_noise_encoding_changes(kind, data):
    model = build_model(data.draw(SPECS[kind]))
    pairs = model.sample_pairs(100, np.random.default_rng(data.draw(SEEDS)))

    change = noise_encoding(model, pairs.z_after) - noise_encoding(model, pairs.z)

    is_target = pairs.target[:, None] == np.arange(1, change.shape[1] + 1)
    assert np.array_equal(np.abs(change) > 1e-7, is_target)


@pytest.mark.parametrize("kind", SPECS)
@given(data=st.data())
def test_exactly_the_target_and_its_descendants_move(kind, data):
    model = build_model(data.draw(SPECS[kind]))
    pairs = model.sample_pairs(100, np.random.default_rng(0))
    graph = nx.DiGraph(model.adjacency)

    for z, z_after, target in zip(pairs.z, pairs.z_after, pairs.target, strict=True):
        expected = {target - 1, *nx.descendants(graph, target - 1)} if target else set()
        moved = set(np.flatnonzero(z != z_after))
        # Between the circuit's buttons, the arm changes no light.
        assert moved == expected or (kind == "causalcircuit" and {target - 1} <= moved <= expected)


def test_the_toy_follows_its_equations():
    pairs = build_model(ToySpec()).sample_pairs(50_000, np.random.default_rng(0))
    z1, z2 = pairs.z.T
    new_values = [pairs.z_after[pairs.target == i + 1, i] for i in range(2)]

    for sample in (z1, (z2 - 0.3 * z1**2 - 0.6 * z1) / 0.8, *new_values):
        assert stats.kstest(sample, "norm").pvalue > 0.001
    assert np.bincount(pairs.target) / 50_000 == pytest.approx([1 / 3] * 3, abs=0.01)
    # A perfect intervention cuts z2 off from its parent.
    assert abs(np.corrcoef(pairs.z_after[pairs.target == 2].T)[0, 1]) < 0.03


@given(SPECS["toy"])
def test_the_toy_flow_is_invertible_nonlinear_and_tame(spec):
    model = build_model(spec)
    z = model.sample_pairs(2000, np.random.default_rng(0)).z
    x = model.observe(z)

    back = torch.from_numpy(x)
    for coupling, permutation in reversed(model.layers):
        back = coupling().inv(back[:, np.argsort(permutation).tolist()])
    np.testing.assert_allclose(back.numpy(), z, atol=1e-6)
    residual = np.linalg.lstsq(np.c_[z, np.ones(len(z))], x, rcond=None)[1]
    assert (residual / len(z) / x.var(axis=0)).max() > 0.01
    assert np.abs(x).max() < 200


def test_scaling_graphs_weights_and_rotations_follow_the_paper():
    models = [build_model(ScalingSpec(variables=20, draw=draw)) for draw in range(20)]
    weights = np.concatenate([model.weights[model.adjacency] for model in models])

    assert len(weights) / (20 * 190) == pytest.approx(0.5, abs=0.03)
    assert (weights > 0).mean() == pytest.approx(0.5, abs=0.04)
    assert (np.abs(weights).mean(), np.abs(weights).std()) == pytest.approx((1, 0.3), abs=0.02)
    for model in models:
        np.testing.assert_allclose(model.rotation @ model.rotation.T, np.eye(20), atol=1e-12)
        assert np.linalg.det(model.rotation) == pytest.approx(1)


def test_scaling_observations_have_the_closed_form_covariance():
    model = build_model(ScalingSpec(variables=5, seed=3))
    x = model.observe(model.sample_pairs(100_000, np.random.default_rng(0)).z)

    mixing = np.linalg.inv(np.eye(5) - model.weights) @ model.rotation.T
    np.testing.assert_allclose(np.cov((x @ np.linalg.inv(mixing)).T), np.eye(5), atol=0.02)


def test_splits_differ_and_resizing_one_leaves_the_others_alone():
    def splits(train):
        spec = ScalingSpec(variables=3, pairs=PairCounts(train=train, validation=100, test=100))
        return sample_splits(spec, build_model(spec))

    small, large = splits(100), splits(300)

    assert np.array_equal(small["test"].z, large["test"].z)
    assert not np.isin(small["test"].z, small["train"].z).any()
    assert not np.isin(small["test"].z, small["validation"].z).any()


@pytest.mark.parametrize(
    ("graph", "edges"),
    [
        ("trivial", set()),
        ("edge", {("object hue", "spotlight position")}),
        ("chain", {("spotlight position", "spotlight hue"), ("spotlight hue", "object hue")}),
        ("fork", {("spotlight hue", "spotlight position"), ("spotlight hue", "object hue")}),
        ("collider", {("spotlight hue", "object hue"), ("spotlight position", "object hue")}),
        (
            "full",
            {
                ("spotlight hue", "object hue"),
                ("object hue", "spotlight position"),
                ("spotlight hue", "spotlight position"),
            },
        ),
    ],
)
def test_causal3dident_has_the_supplements_graphs(graph, edges):
    model = build_model(IdentSpec(graph=graph))
    names = model.variable_names

    assert {(names[i], names[j]) for i, j in np.argwhere(model.adjacency)} == edges


@given(SEEDS)
def test_causal3dident_is_heteroskedastic_and_rarely_near_the_ends_of_its_range(seed):
    model = build_model(IdentSpec(graph="full", seed=seed))
    z = model.sample_pairs(2000, np.random.default_rng(0)).z

    for child in (0, 1):
        scale = model.mechanism(child, np.ones(2000), z) - model.mechanism(child, np.zeros(2000), z)
        assert scale.min() > 0
        assert scale.max() > 1.02 * scale.min()
    assert (np.abs(model.observe(z) - 0.5) > 0.48).mean() < 0.02


def test_a_button_is_pressed_by_radial_distance():
    # On a circle of radius 0.15, an angle of 1.5 × 0.05 spans this chord.
    chord = 2 * 0.15 * np.sin(1.5 * 0.05 / 2)

    np.testing.assert_allclose(pressed(BUTTONS), np.eye(3))
    np.testing.assert_allclose(pressed(BUTTONS + 0.05), (1 - chord / 0.028) * np.eye(3))
    assert not pressed(np.array([0, 0.34, 0.66, 1])).any()


def test_the_circuit_follows_its_equations():
    pairs = build_model(CircuitDataSpec()).sample_pairs(20_000, np.random.default_rng(0))
    _, green, blue, arm = pairs.z.T
    b_red, b_green, b_blue = pressed(arm).T
    drives = (np.clip(green + blue + b_red, 0, 1), b_green, b_blue)

    means = (0.2 + 0.6 * drive for drive in drives)
    uniform = [
        stats.beta.cdf(z, 5 * v, 5 * (1 - v)) for z, v in zip(pairs.z.T, means, strict=False)
    ]
    uniform += [arm, *(pairs.z_after[pairs.target == i + 1, i] for i in range(4))]
    assert min(stats.kstest(sample, "uniform").pvalue for sample in uniform) > 0.001


@pytest.mark.parametrize(("button", "brighter"), [(0, {0}), (1, {0, 1}), (2, {0, 2})])
def test_a_button_brightens_its_own_light_and_the_red_one_and_no_other(button, brighter):
    z = build_model(CircuitDataSpec()).sample_pairs(60_000, np.random.default_rng(0)).z
    states = pressed(z[:, 3])

    gain = z[states[:, button] > 0.5, :3].mean(axis=0) - z[~states.any(axis=1), :3].mean(axis=0)

    assert set(np.flatnonzero(gain > 0.1)) == brighter
    assert set(np.flatnonzero(np.abs(gain) > 0.01)) == brighter


@pytest.mark.parametrize(
    "spec",
    [FrontierSpec(family="noisy", variables=4), LimitsSpec(assumption="noisy", degree=0.1)],
)
def test_observation_noise_is_independent_and_ignores_the_other_splits_sizes(spec):
    def observed(train):
        pairs = PairCounts(train=train, validation=5000, test=5000)
        return sampled(spec.model_copy(update={"pairs": pairs}))[0]

    splits, rotation = observed(100), build_model(spec).rotation
    noise = [
        (x[f"x{half}"] - truth[f"z{half}"] @ rotation.T).ravel()
        for x, truth in (splits["validation"], splits["test"])
        for half in ("", "_after")
    ]

    np.testing.assert_allclose(np.cov(noise), 0.01 * np.eye(4), atol=4e-4)
    np.testing.assert_array_equal(observed(200)["test"][0]["x"], splits["test"][0]["x"])
