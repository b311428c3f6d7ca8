"""The explicit model's prior, graph distributions and searches, and the other graph finders."""

import math
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import torch
from marks import thorough
from scipy.spatial.transform import Rotation
from scipy.stats import norm

from wscrl.config.datasets import IdentSpec, ScalingSpec
from wscrl.config.loading import load_config
from wscrl.config.methods import UNLABELLED_DAGS, ElcmSpec, count_dags
from wscrl.data.datasets.scm import build_model
from wscrl.data.kinds import Pairs
from wscrl.errors import InputError
from wscrl.evaluation.finders import dcdi, enco, explicit, gies, paired
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.evaluation.metrics.matching import intervention_accuracy, mcc
from wscrl.graphs import all_dags
from wscrl.methods.base import Sizes, build_method
from wscrl.methods.elcm.graphs import cyclicity, graphs_for
from wscrl.methods.elcm.mechanisms import Mechanisms, noise_log_density, pair_log_density
from wscrl.pipeline.stages.compare import shuffled
from wscrl.training.trainer import train

DIFFERENTIABLE = ["gumbel", "oriented", "permutation"]
SMALL = {"steps": 40, "batch_size": 16, "hidden": (8,), "mechanism_hidden": (4,)}


def randomised(module):
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        parameter.data = 0.4 * torch.randn(parameter.shape, generator=generator)
    return module.double()


def random_pairs(count=5):
    return torch.randn(1, 2, count, 3, generator=torch.Generator().manual_seed(1)).double()


def every_dag():
    return torch.from_numpy(np.stack(all_dags(3))).double()[:, None]


@torch.no_grad()
def test_the_prior_equals_a_literal_product_over_variables_and_targets():
    mechanisms, pairs, graphs = (
        randomised(Mechanisms(25, 3, [4], "silu", learn_after=True)),
        random_pairs(),
        every_dag(),
    )
    joint = pair_log_density(mechanisms, pairs, graphs, noise_std=0.3)

    def mechanism(candidate, j, z):
        parents = graphs[candidate, 0, :, j]
        member = slice(3 * candidate + j, 3 * candidate + j + 1)
        shift, log_scale = mechanisms.nets(torch.cat([z * parents, parents])[None, None], member)[
            0, 0
        ]
        return shift.item(), log_scale.exp().item()

    for candidate, row, target in np.ndindex(25, 1, 4):
        z, z_after = pairs[0, :, row]
        log_density = -math.log(4)
        for j in range(3):
            (shift, scale), (new_shift, new_scale) = (
                mechanism(candidate, j, v) for v in (z, z_after)
            )
            counterfactual = new_shift + new_scale * (z[j].item() - shift) / scale
            mean, log_std = mechanisms.after[candidate, :, j].tolist()
            after = (
                norm(mean, math.exp(log_std))
                if target == j + 1
                else norm(counterfactual, 0.3 * new_scale)
            )
            log_density += norm(shift, scale).logpdf(z[j]) + after.logpdf(z_after[j])
        assert joint[candidate, row, target].item() == pytest.approx(log_density)


@torch.no_grad()
def test_the_prior_of_the_noise_is_that_of_the_variables_times_the_jacobian():
    mechanisms, noise, graphs = (
        randomised(Mechanisms(25, 3, [4], "silu")),
        random_pairs(),
        every_dag(),
    )
    (z, scale), (z_after, scale_after) = (
        mechanisms.solve(half, graphs) for half in noise.unbind(1)
    )
    log_jacobian = (scale * scale_after).log().sum(dim=-1, keepdim=True)

    of_variables = pair_log_density(mechanisms, torch.stack([z, z_after], dim=1), graphs, 0.3)

    torch.testing.assert_close(
        noise_log_density(mechanisms, noise, graphs, 0.3), of_variables + log_jacobian
    )


@pytest.mark.parametrize(("nodes", "labelled", "unlabelled"), [(2, 3, 2), (3, 25, 6), (4, 543, 31)])
def test_every_dag_is_listed_once(nodes, labelled, unlabelled):
    # OEIS A003024 and A003087.
    dags, classes = all_dags(nodes), [nx.DiGraph(dag) for dag in all_dags(nodes, labelled=False)]

    assert len({dag.tobytes() for dag in dags}) == len(dags) == count_dags(nodes) == labelled
    assert len(classes) == UNLABELLED_DAGS[nodes] == unlabelled
    assert all(nx.is_directed_acyclic_graph(nx.DiGraph(dag)) for dag in dags)
    assert not any(nx.is_isomorphic(*two) for two in permutations(classes, 2))


@pytest.mark.parametrize(
    ("size", "count"), [(5, "29,281"), (20, r"2\.3e\+72"), (100, r"\d\.\de\+1631")]
)
def test_too_many_nodes_for_exhaustive_search_are_refused_with_the_count(size, count, repository):
    scaling = {"methods": ["elcm"], "sizes": [3, size]}

    with pytest.raises(InputError, match=f"{size} variables have {count} DAGs"):
        load_config(repository / "config/presets", {"scaling": scaling})
    load_config(
        repository / "config/presets",
        {"scaling": scaling | {"per_method": {"elcm": {"search": "gumbel"}}}},
    )


@pytest.mark.parametrize("search", DIFFERENTIABLE)
def test_samples_are_graphs_with_the_stated_edge_probabilities_and_pass_a_gradient(search):
    graphs = randomised(graphs_for(search, 4, labelled=True)).float()

    samples = graphs.sample(20_000, torch.Generator().manual_seed(0))[0]

    assert set(samples.unique().tolist()) == {0, 1}
    torch.testing.assert_close(samples.mean(dim=0), graphs.probabilities()[0], atol=0.015, rtol=0)
    assert (samples * samples.mT).any() == (search == "gumbel")
    assert (cyclicity(samples).abs() > 1e-5).any() == (search != "permutation")
    assert all(
        part.any() for part in torch.autograd.grad(samples[:, 0].sum(), [*graphs.parameters()])
    )
    assert nx.is_directed_acyclic_graph(nx.DiGraph(graphs.likeliest()[0].numpy()))


@pytest.mark.parametrize("intervention_encoder", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"solved_encoder": True}, *({"search": s} for s in DIFFERENTIABLE)]
)
def test_every_variant_trains_and_keeps_its_best_candidate_whole(settings, intervention_encoder):
    # With no steps left for phase 4, the model must be exactly the one that was chosen.
    spec = ElcmSpec(
        **SMALL,
        **settings,
        intervention_encoder=intervention_encoder,
        phase_lengths=(1, 1, 4, 1e-3),
    )
    pairs = tuple(random_pairs(200)[0].float())
    model = build_method("elcm", spec, Sizes(3, 3), seed=0)

    assert train(model, spec, Pairs(*pairs), Pairs(*pairs), seed=0).validation_loss is not None

    best, dags = int(model.rival_losses.argmin()), model.graphs.likeliest()[:, None]
    assert len(model.rival_losses) == (1 if "search" in settings else 25 if settings else 6)
    assert torch.equal(model.graph[0], dags[best])
    ours, rivals = (
        model.mechanisms(pairs[0][None], model.graph),
        model.rival_mechanisms(pairs[0][None], dags),
    )
    torch.testing.assert_close(ours.mean[0], rivals.mean[best])
    encoder = model.rivals[best][0] if model.rivals else model.encoder
    assert torch.equal(model.encode(pairs[0]), encoder(pairs[0]).mean)
    assert model.represent(pairs[0]).shape == (200, 3, 1)
    assert model.infer_targets(*pairs).shape == (200,)


@torch.no_grad()
def test_an_intervention_encoder_only_loosens_the_bound():
    def loss(**settings):
        model = build_method("elcm", ElcmSpec(**SMALL, **settings), Sizes(3, 3), seed=0)
        return model.validation_loss(*random_pairs(50)[0].float(), torch.Generator().manual_seed(0))

    assert loss(intervention_encoder=True) > loss()


def test_each_graph_trains_on_its_own_whatever_becomes_of_another():
    def trained(scale):
        spec = ElcmSpec(**SMALL, phase_lengths=(1, 1, 4, 1e-3))
        model, pairs = build_method("elcm", spec, Sizes(3, 3), seed=0), random_pairs(200)[0].float()
        for parameter in model.rivals[0].parameters():
            parameter.data *= scale
        train(model, spec, Pairs(*pairs), Pairs(*pairs), seed=0)
        return model

    calm, wild = trained(1), trained(3)

    assert calm.rival_losses[0] != wild.rival_losses[0]
    assert torch.equal(calm.rival_losses[1:], wild.rival_losses[1:])
    assert calm.rival_mechanisms.after.all()
    first, second = (rival[0].net[0].weight for rival in calm.rivals[1:3])
    assert (first - second).abs().mean() > 0.1


def test_a_model_stored_without_a_density_after_interventions_has_the_standard_one():
    model = randomised(build_method("elcm", ElcmSpec(**SMALL), Sizes(3, 3), seed=0))

    model.load_state_dict({k: v for k, v in model.state_dict().items() if not k.endswith("after")})

    assert not model.mechanisms.after.any()


def linear_chain():
    scm = build_model(ScalingSpec(variables=3))
    scm.weights = np.array([[0, 0.8, 0], [0, 0, -0.8], [0, 0, 0]])
    scm.adjacency = scm.weights != 0
    truth = scm.sample_pairs(20_000, np.random.default_rng(0))
    return scm, truth, tuple(torch.tensor(scm.observe(z)).float() for z in (truth.z, truth.z_after))


@pytest.mark.slow
def test_the_papers_form_recovers_a_chain_whose_model_starts_with_its_axes_in_a_lucky_order():
    # From other orders it ends in E.2's local minima, so this takes the first seed with that luck.
    scm, truth, pairs = linear_chain()
    spec = ElcmSpec(
        steps=1200,
        batch_size=128,
        learning_rate=0.04,
        phase_lengths=(10, 45, 45, 0.01),
        hidden=(4,),
        mechanism_hidden=(8,),
        activation="silu",
        linear_skip=True,
        decoder_std=0.2,
        learn_decoder_std=False,
        thickness=(1, 0.3),
        edge_penalty=0.05,
    )
    chain = [dag.tolist() for dag in all_dags(3, labelled=False)].index(scm.adjacency.tolist())
    models = (build_method("elcm", spec, Sizes(3, 3), seed) for seed in range(100))
    model = next(model for model in models if model.orders[chain].tolist() == [0, 1, 2])
    rough = truth.z @ Rotation.from_rotvec([0.3, 0.3, 0.3]).as_matrix()
    model.start = pairs[0], torch.tensor(rough / rough.std(axis=0)).float()

    train(model, spec, Pairs(*pairs), Pairs(*pairs).first(4000), seed=0)

    assert mcc(rough, truth.z) < 0.95
    assert mcc(model.represent(pairs[0])[..., 0].detach().numpy(), truth.z) > 0.98
    assert np.array_equal(model.graph[0, 0].bool().numpy(), scm.adjacency)


@pytest.mark.slow
def test_elcm_plus_learns_the_variables_and_the_graph_of_a_linear_chain():
    scm, truth, pairs = linear_chain()
    spec = ElcmSpec(
        steps=2000,
        batch_size=192,
        learning_rate=0.02,
        phase_lengths=(1, 50, 20, 30),
        hidden=(16,),
        mechanism_hidden=(8,),
        activation="silu",
        linear_skip=True,
        whiten=True,
        decoder_std=0.1,
        learn_decoder_std=False,
        solved_encoder=True,
        thickness=(1, 0.1),
    )
    model = build_method("elcm", spec, Sizes(3, 3), seed=0)
    model.prepare(pairs[0])

    train(model, spec, Pairs(*pairs), Pairs(*pairs).first(4000), seed=0)

    z = model.represent(pairs[0])[..., 0].detach().numpy()
    latent_of = np.abs(np.corrcoef(truth.z.T, z.T)[:3, 3:]).argmax(axis=1)
    assert mcc(z, truth.z) > 0.98
    assert intervention_accuracy(model.infer_targets(*pairs).numpy(), truth.target) > 0.9
    assert shd(scm.adjacency, model.graph[0, 0].bool().numpy()[np.ix_(latent_of, latent_of)]) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "finder", ["exhaustive", *DIFFERENTIABLE, "enco", "paired", "dcdi", "gies"]
)
@pytest.mark.parametrize(
    "graph", ["collider", *map(thorough, ["trivial", "edge", "chain", "fork", "full"])]
)
def test_each_finder_recovers_the_graph_from_the_true_variables(finder, graph, repository):
    config = load_config(repository / "config/presets", {"discovery": {"search": {"steps": 500}}})
    scm = build_model(IdentSpec(graph=graph))
    if finder == "gies":  # Its model is linear, and it errs on the nonlinear chain.
        scm.mechanism = lambda j, noise, z: noise + z @ (scm.adjacency[:, j] * [0.8, -0.6, 0.7])
    pairs = scm.sample_pairs(4000, np.random.default_rng(0))
    variables, column_of = shuffled(vars(pairs))
    assert list(column_of) != [0, 1, 2]
    if finder == "enco":
        found = enco.find_graph(*variables, config.toy.enco, seed=0)
    elif finder == "paired":
        found = paired.find_graph(*variables)
    elif finder == "dcdi":
        found = dcdi.find_graph(*variables, config.discovery.dcdi, seed=0)
    elif finder == "gies":
        found = gies.find_graph(*variables, seed=0)
    else:
        found = explicit.find_graph(*variables[:2], finder, config.discovery.search, seed=0)

    assert shd(scm.adjacency, found[np.ix_(column_of, column_of)]) == 0, graph
