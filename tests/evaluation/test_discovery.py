from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from solutions import exact_solution

from wscrl.config.datasets import ScalingSpec, ToySpec
from wscrl.config.evaluation import EncoSpec, HeuristicSpec
from wscrl.config.loading import load_config
from wscrl.data.datasets.scm import build_model
from wscrl.evaluation.finders import enco, heuristic
from wscrl.evaluation.finders.conditionals import Conditionals
from wscrl.nn.solution import SolutionFunctions, greedy_order
from wscrl.pipeline.stages import control


@pytest.mark.parametrize(("mask", "times"), [("shuffle", 2), ("median", 1)])
def test_paternity_has_its_closed_form_and_ignores_grandparents(mask, times):
    weights = torch.zeros(3, 3)
    weights[2, 0], weights[0, 1] = 1.0, 2.0
    solution, e = exact_solution(weights)
    generator = torch.Generator().manual_seed(1)

    scores = heuristic.paternity(solution, e, generator, mask)

    # Holding a parent takes its part of the child's variance; shuffling adds as much again.
    expected = torch.zeros(3, 3)
    expected[2, 0], expected[0, 1] = times * 1 / 2, times * 4 * 2 / 9
    torch.testing.assert_close(scores, expected, atol=1e-6, rtol=0.07)
    assert solution.ancestry(e, generator, mask)[2, 1] == pytest.approx(times * 4 / 9, rel=0.07)


@given(st.integers(0, 1000), st.permutations(range(5)))
def test_the_heuristic_recovers_any_graph_from_exact_solution_functions(seed, order):
    weights = build_model(ScalingSpec(variables=5, seed=seed)).weights[np.ix_(order, order)]
    solution, e = exact_solution(torch.tensor(weights).float())

    graph = heuristic.find_graph(
        solution, e, HeuristicSpec(min_paternity=1e-5), torch.Generator().manual_seed(0)
    )

    assert np.array_equal(graph, weights != 0)


@pytest.mark.parametrize("n", [2, 4, 6, 8])
def test_the_default_threshold_keeps_every_edge_of_an_exact_model_on_small_graphs(n):
    weights = build_model(ScalingSpec(variables=n)).weights
    solution, e = exact_solution(torch.tensor(weights).float())

    graph = heuristic.find_graph(solution, e, HeuristicSpec(), torch.Generator().manual_seed(0))

    assert np.array_equal(graph, weights != 0)


@given(st.permutations(range(6)))
def test_a_restricted_solution_reads_only_earlier_variables(order):
    solution = SolutionFunctions(6, [4], "silu", linear_skip=True)
    generator = torch.Generator().manual_seed(0)
    for parameter in solution.parameters():
        parameter.data.normal_(std=0.5, generator=generator)
    solution.restrict_to(order)
    e = torch.randn(50, 6, generator=generator)

    jacobian = torch.autograd.functional.jacobian(lambda row: solution(row[None])[0], e[0])

    assert torch.equal(jacobian[order][:, order] != 0, torch.ones(6, 6).tril().bool())
    assert greedy_order(solution.ancestry(e, generator)) == order


def test_encos_edge_estimator_equals_the_gradient_of_the_expected_loss():
    generator = torch.Generator().manual_seed(0)
    n, sparsity = 3, 0.3
    pairs = [(i, j) for i in range(n) for j in range(n) if i != j]
    graphs = torch.zeros(2 ** len(pairs), n, n)
    for graph, bits in zip(graphs, product([0, 1], repeat=len(pairs)), strict=True):
        graph[tuple(zip(*pairs, strict=True))] = torch.tensor(bits).float()
    # Each variable's loss is an arbitrary function of its parents. Sample b intervenes on b.
    losses = torch.einsum("gij,bij->gbj", graphs, torch.randn(n, n, n, generator=generator)).sin()
    intervened, off_diagonal = torch.eye(n), 1 - torch.eye(n)
    # At logits of 0 and +∞ all graphs are equally likely, so listing them is exact sampling.
    edge, orientation = torch.zeros(n, n, requires_grad=True), torch.full((n, n), 30.0)

    estimate, _ = enco.logit_gradients(edge, orientation, graphs, losses, intervened, sparsity)

    p = edge.sigmoid() * off_diagonal
    probability = (graphs * p + (1 - graphs) * (1 - p)).flatten(1).prod(dim=1)
    cost = (losses + sparsity * graphs.sum(dim=1)[:, None]) * (1 - intervened)
    (exact,) = torch.autograd.grad(probability @ cost.sum(dim=2).mean(dim=1), edge)
    torch.testing.assert_close(estimate, exact)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec", [ToySpec(), ScalingSpec(variables=4, seed=7)], ids=lambda s: s.kind
)
def test_enco_recovers_the_graph_from_the_true_variables(spec, repository):
    model = build_model(spec)
    pairs = model.sample_pairs(5000, np.random.default_rng(0))
    settings = load_config(repository / "config/presets", {}).experiments()[spec.kind].enco
    # Reversed, so that the answer is not upper triangular.
    z, z_after = (torch.tensor(values).float().flip(1) for values in (pairs.z, pairs.z_after))
    target = torch.tensor(np.where(pairs.target, z.shape[1] + 1 - pairs.target, 0))

    graphs = [enco.find_graph(z, z_after, target, settings, seed) for seed in range(5)]

    assert model.adjacency.any()
    assert all(np.array_equal(graph[::-1, ::-1], model.adjacency) for graph in graphs)


@torch.no_grad()
def test_enco_gives_graphs_that_share_parent_sets_the_losses_that_they_have_alone():
    generator = torch.Generator().manual_seed(0)
    conditionals = Conditionals(4, EncoSpec(hidden=(5,)), torch.device("cpu"))
    for parameter in conditionals.parameters():
        parameter.normal_(std=0.3, generator=generator)
    z = torch.randn(700, 4, generator=generator)
    graphs = (torch.rand(30, 4, 4, generator=generator) < 0.5) * (1 - torch.eye(4))

    torch.testing.assert_close(conditionals.under_each(z, graphs), conditionals(z, graphs[:, None]))


@pytest.mark.parametrize(
    ("settling_epochs", "moves_until", "expected"),
    [(0, 50, 4), (3, 0, 4), (3, 7, 10), (3, 50, 20)],
    ids=["fixed schedule", "settled at once", "settles late", "never settles"],
)
def test_enco_runs_until_its_logits_have_settled(
    settling_epochs, moves_until, expected, monkeypatch
):
    epochs = []

    def swing(search, *_):
        epochs.append(len(epochs) + 1)
        search.edge.fill_((-1) ** min(epochs[-1], moves_until))

    monkeypatch.setattr(enco.Enco, "fit_graph", swing)
    spec = EncoSpec(
        epochs=4, settling_epochs=settling_epochs, most_epochs=20, model_steps=1, graph_steps=1
    )
    z = torch.randn(50, 3, generator=torch.Generator().manual_seed(0))

    enco.find_graph(z, z, torch.ones(50).long(), spec, seed=0)

    assert len(epochs) == expected


def test_the_control_hides_the_causal_order_and_keeps_each_target_with_its_variable():
    truth = vars(build_model(ScalingSpec(variables=6)).sample_pairs(200, np.random.default_rng(0)))

    (z, z_after, target), column_of = control.shuffled(truth)

    assert column_of.tolist() != sorted(column_of)
    np.testing.assert_allclose(z[:, column_of], truth["z"], rtol=1e-6)
    # In the causal order, the first variable that changes is the target.
    changed = (z != z_after)[:, column_of].numpy()
    assert target.tolist() == [column_of[row.argmax()] + 1 if row.any() else 0 for row in changed]


def test_enco_finds_no_edge_without_interventions():
    z = torch.randn(50, 3, generator=torch.Generator().manual_seed(0))

    assert not enco.find_graph(z, z, torch.zeros(50).long(), EncoSpec(), seed=0).any()
