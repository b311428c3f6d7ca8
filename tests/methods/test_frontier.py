"""The frontier's data, the pair lines, ILCM-plus and the paired graph finder."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from wscrl.config.datasets import FrontierSpec
from wscrl.config.methods import MethodSpec, PlusSpec
from wscrl.data.datasets.scm import build_model
from wscrl.data.kinds import Pairs
from wscrl.errors import InputError
from wscrl.evaluation.finders import paired
from wscrl.evaluation.metrics.dci import dci
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.evaluation.metrics.matching import intervention_accuracy, mcc
from wscrl.methods.base import Sizes, build_method
from wscrl.methods.paired.ilcm_plus import losses
from wscrl.methods.paired.ilcm_plus.networks import PACE, LatentCurves
from wscrl.methods.paired.ilcm_plus.triangular import Triangular
from wscrl.nn.additive import Selection, expand, knots_of, moments_of, solve_chosen
from wscrl.pipeline.plan import Plan
from wscrl.training.trainer import train


def sampled(family, variables, count=10_000):
    scm = build_model(FrontierSpec(family=family, variables=variables, seed=200))
    truth = scm.sample_pairs(count, np.random.default_rng(0))
    x = np.stack([scm.observe(z) for z in (truth.z, truth.z_after)])
    x += np.random.default_rng(1).normal(0, scm.observation_noise, x.shape)
    return scm, truth, tuple(torch.tensor(x).float())


def fitted(pairs, variables, spec=None):
    name, generator = "ilcm-plus" if spec else "pair-lines", torch.Generator().manual_seed(0)
    model = build_method(name, spec or MethodSpec(), Sizes(pairs[0].shape[1], variables), seed=0)
    model.begin(pairs, generator)
    if spec:
        assert train(model, spec, Pairs(*pairs), Pairs(*pairs), seed=0).validation_loss is not None
    model.conclude(pairs, generator)
    return model.requires_grad_(False)


def scores(model, scm, truth, pairs):
    z, z_after = (model.represent(x)[..., 0] for x in pairs)
    target, n = model.infer_targets(*pairs), z.shape[1]
    column = np.abs(np.corrcoef(truth.z.T, z.T)[:n, n:]).argmax(axis=1)
    graph = paired.find_graph(z, z_after, target)[np.ix_(column, column)]
    accuracy = intervention_accuracy(target.numpy(), truth.target)
    return mcc(z.numpy(), truth.z), accuracy, shd(scm.adjacency, graph)


def test_each_family_has_the_property_that_names_it():
    def linear_share(x, z):
        return (
            1 - np.linalg.lstsq(z - z.mean(0), x - x.mean(0), None)[1].sum() / x.var(0).sum() / 1e4
        )

    _, truth, _ = sampled("standardised", 30)
    np.testing.assert_allclose(truth.z.std(axis=0), 1, atol=0.05)
    assert sampled("sparse", 100, 10)[0].adjacency.sum() == pytest.approx(200, rel=0.2)
    mild, strong = (sampled(family, 10)[1:] for family in ("mild", "strong"))
    shares = [linear_share(pairs[0].double().numpy(), truth.z) for truth, pairs in (mild, strong)]
    assert mild[1][0].shape[1] == 20
    assert 0.99 > shares[0] > 0.85 > shares[1]


@pytest.mark.parametrize(("family", "n"), [("paper", 8), ("sparse", 25), ("standardised", 12)])
def test_pair_lines_solve_linear_data(family, n):
    scm, truth, pairs = sampled(family, n, 20_000)

    correlation, accuracy, errors = scores(fitted(pairs, n), scm, truth, pairs)

    assert correlation > 0.998
    assert accuracy > 0.995
    assert errors <= (np.abs(scm.weights[scm.adjacency]) < 0.3).sum()


def test_pair_lines_do_not_depend_on_the_features_units():
    _, _, pairs = sampled("sparse", 5)
    units = torch.tensor([1e-4, 1, 1e5, 3, 0.1])
    rescaled = tuple((x + 7) * units for x in pairs)

    codes = [fitted(each, 5).represent(each[0])[..., 0].numpy() for each in (pairs, rescaled)]

    assert mcc(*codes) > 0.9999


def test_ilcm_plus_trains_no_network_on_linear_data_and_decodes_them():
    scm, truth, pairs = sampled("noisy", 6)
    model = fitted(pairs, 6, PlusSpec())

    assert model.phases == ()
    assert scores(model, scm, truth, pairs)[0] > 0.99
    z = model.represent(pairs[0])[..., 0]
    torch.testing.assert_close(model.decode(model.solution.inverse(z)), pairs[0], atol=0.02, rtol=0)


def test_the_strong_decoder_defeats_pair_lines_at_twenty_variables():
    _, truth, pairs = sampled("strong", 20, 20_000)

    target = fitted(pairs, 20).infer_targets(*pairs)

    assert intervention_accuracy(target.numpy(), truth.target) < 0.65


@pytest.mark.slow
def test_ilcm_plus_solves_a_bent_decoder_that_pair_lines_cannot():
    # The lines mislead here, and training never leaves their targets. So it starts from Isomap, as
    # one of the restarts of `wscrl fit` does.
    scm, truth, pairs = sampled("strong", 4, 30_000)

    plus = scores(fitted(pairs, 4, PlusSpec(isomap_start=True)), scm, truth, pairs)
    lines = scores(fitted(pairs, 4), scm, truth, pairs)

    assert plus[0] > 0.97
    assert plus[1] > 0.95
    assert plus[2] == 0
    assert lines[0] < 0.93


@pytest.mark.parametrize("family", ["paper", "standardised", "nonlinear"])
@given(st.permutations(range(7)), st.floats(0.01, 100))
def test_the_paired_finder_recovers_the_graph_in_any_order_and_units(family, order, scale):
    scm, truth, _ = sampled(family, 7, 4000)
    z, z_after = (
        torch.tensor(z[:, order] * scale ** np.arange(7)) for z in (truth.z, truth.z_after)
    )
    target = torch.tensor(np.append(0, np.argsort(order) + 1)[truth.target])

    found = paired.find_graph(z, z_after, target)

    assert np.array_equal(found, scm.adjacency[np.ix_(order, order)])


def test_the_paired_finder_finds_nothing_without_interventions():
    z = torch.randn(100, 3)

    assert not paired.find_graph(z, z, torch.zeros(100, dtype=torch.long)).any()


@torch.no_grad()
def test_the_curves_density_is_the_angular_gaussians():
    torch.manual_seed(0)
    curves, pair = LatentCurves(3, 4).double(), torch.randn(2, 5, 3).double()
    for parameter in curves.parameters():
        parameter.normal_(std=0.1)

    along, change = curves.directions(pair.mean(dim=0)), pair[1] - pair[0]
    for row, target in np.ndindex(5, 3):
        v, unit = along[row, target], change[row] / change[row].norm()
        covariance = torch.diag((2 * PACE * curves.noise[target]).exp()) + torch.outer(v, v)
        expected = -covariance.logdet() / 2 - 1.5 * (unit @ covariance.inverse() @ unit).log()
        torch.testing.assert_close(curves(pair)[row, target], expected)


def test_the_invariance_loss_is_lowest_at_the_noise_variables_and_blind_to_their_scale():
    generator = torch.Generator().manual_seed(0)
    posterior = torch.eye(3).repeat(300, 1)
    change = posterior * torch.randn(900, 3, generator=generator)

    def loss(mixing):
        squares, variances = (change @ mixing).square(), mixing.square().sum(dim=0)
        log_sizes = 3 * (torch.eye(3) - 1)
        return losses.invariance_loss(
            squares, posterior, variances, log_sizes, torch.ones(3, 3)
        ).item()

    assert loss(torch.diag(torch.tensor([0.1, 1, 30]))) == pytest.approx(
        loss(torch.eye(3)), abs=1e-3
    )
    assert (
        loss(torch.eye(3) + 0.2 * torch.randn(3, 3, generator=generator)) > loss(torch.eye(3)) + 1
    )


@torch.no_grad()
@given(st.integers(0, 1000))
def test_the_triangular_map_is_inverted_exactly(seed):
    torch.manual_seed(seed)
    solution = Triangular(4, networks=True).double()
    solution.mixing += 0.1 * torch.randn(4, 4)
    solution.bends.copy_(torch.randn_like(solution.bends).sort().values)
    solution.slopes.uniform_(0.5, 2)
    solution.knots.normal_()
    solution.weights.copy_(
        0.1 * torch.randn_like(solution.weights) * torch.ones(4, 4).tril(-1)[..., None]
    )
    solution.netted[2:] = True
    u = 3 * torch.randn(50, 4).double()

    torch.testing.assert_close(solution.inverse(solution(u)), u)


def test_selection_keeps_the_true_terms_and_fits_them_by_least_squares():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(3000, 6, generator=generator).double()
    y = (2 * x[:, 1] + x[:, 4].abs() + 0.3 * torch.randn(3000, generator=generator))[:, None]
    features = expand(x, knots_of(x, 3))
    moments = moments_of(features, y)

    chosen = Selection(3000, 4, min_share=0.004)(moments)

    assert chosen.view(6, 4).any(dim=1).nonzero().ravel().tolist() == [1, 4]
    assert not chosen.view(6, 4)[1, 1:].any()
    design = np.c_[features.flatten(1)[:, chosen], np.ones(3000)]
    expected = np.linalg.lstsq(design, y.numpy(), None)[0][:-1]
    np.testing.assert_allclose(solve_chosen(moments, chosen)[chosen], expected, atol=1e-5)


@pytest.mark.parametrize("mixing", [0.02, 0.1, 0.5])
def test_binned_dci_agrees_with_the_exact_one(mixing):
    rng = np.random.default_rng(0)
    z = rng.standard_normal((1500, 5))
    codes = np.tanh(z @ (np.eye(5) + mixing * rng.standard_normal((5, 5))))

    exact, binned = (dci(codes, z, 1000, binned=binned) for binned in (False, True))

    assert binned.by_name() == pytest.approx(exact.by_name(), abs=0.01)


def test_one_cases_settings_reach_it_and_its_ablations_alone(repository):
    changes = {"pairs": {"train": 777}, "per_method": {"ilcm-plus": {"steps": 55}}}
    frontier = {
        "sizes": {"sparse": [10], "strong": [10]},
        "ablation": ["strong", 10],
        "per_case": {"strong-n10": changes},
    }
    plan = Plan(repository / "config/presets", {"frontier": frontier})

    variant = plan.fit("frontier-strong-n10-d0", "ilcm-plus-no-curves", 0).settings
    assert (variant["steps"], variant["without"]) == (55, ["curves"])
    assert plan.generate("frontier-strong-n10-d0").dataset.pairs.train == 777
    assert plan.fit("frontier-sparse-n10-d0", "ilcm-plus", 0).settings["steps"] != 55


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frontier": {"sizes": {"paper": [60]}}}, "up to 50 variables"),
        ({"frontier": {"per_case": {"strong": {}}}}, "per_case.strong"),
        ({"frontier": {"per_case": {"mild-n9": {"draws": 1}}}}, "only pairs and per_method"),
        ({"limits": {"methods": ["pair-lines"], "degrees": {"latents": [6]}}}, "no more latents"),
        ({"causalcircuit": {"methods": ["ilcm-plus-no-networks"]}}, "needs both the lines"),
        (
            {"causalcircuit": {"methods": ["ilcm-plus"], "reduce": {"method": "none"}}},
            "needs reduce",
        ),
    ],
)
def test_a_bad_setting_is_named(settings, message, repository):
    with pytest.raises(InputError, match=message):
        Plan(repository / "config/presets", settings)
