"""The explicit SCM of a trained ILCM, against the model that made its data."""

import numpy as np
import pytest
import torch
from solutions import exact_solution
from stages import RUN, run, tiny_plan

import wscrl
from wscrl.config.evaluation import HeuristicSpec
from wscrl.data.datasets.scm import build_model
from wscrl.evaluation.finders.heuristic import ExplicitMechanisms
from wscrl.pipeline.plan import Plan

FOLDER = "runs/toy/ilcm"


@torch.no_grad()
def test_exact_solution_functions_give_back_the_linear_scm():
    weights = torch.tensor([[0, 0, 0.0], [-0.5, 0, 0], [0, 2, 0]])  # 2 → 1 → 0
    solution, e = exact_solution(weights)
    mechanisms = ExplicitMechanisms.of(solution, e, HeuristicSpec(min_paternity=1e-4))
    z = mechanisms.implicit.solve(e)

    assert torch.equal(mechanisms.parents, weights != 0)
    torch.testing.assert_close(mechanisms.abduct(z), e, atol=1e-4, rtol=0)
    shifted = mechanisms.solve(e, {2: z[:, 2] + 1})
    torch.testing.assert_close(
        shifted - z, torch.tensor([-1.0, 2, 1]).expand_as(z), atol=1e-4, rtol=0
    )


@pytest.fixture(scope="module")
def toy(repository, tmp_path_factory):
    """The true model, and the SCM of an ILCM trained on it as in the default preset.

    The bounds below are in the units of one flow, that of data seed 0.
    """
    root, plan = (
        tmp_path_factory.mktemp("toy"),
        Plan(repository / "config/presets", {"toy": {"data_seed": 0}, "seeds": [1]}),
    )
    for job in (plan.generate("toy"), plan.fit("toy", "ilcm", 1), plan.select("toy", "ilcm")):
        run(job, root)
    return build_model(plan.generate("toy").dataset), wscrl.load_scm(root / FOLDER / "median")


@pytest.mark.slow
def test_counterfactuals_match_the_true_toy_models(toy):
    true, scm = toy
    pairs = true.sample_pairs(6000, np.random.default_rng(7))
    x, x_after = (true.observe(z) for z in (pairs.z, pairs.z_after))
    ((cause, effect),) = scm.graph.edges

    def error(z, rows):
        """The median distance from the true counterfactual, in deviations of the observations."""
        return np.median(np.linalg.norm((scm.decode(z) - x_after[rows]) / x.std(axis=0), axis=1))

    for target, name in enumerate((cause, effect), start=1):
        rows, column = pairs.target == target, int(name[1:])
        z, new = scm.encode(x[rows]), scm.encode(x_after[rows])[:, column]
        assert error(scm.counterfactual(z, {name: new}), rows) < 0.04
        if name == cause:  # Setting the cause without its effect is far worse.
            z[:, column] = new
            assert error(z, rows) > 0.3


@pytest.mark.slow
def test_samples_follow_the_data_and_an_intervention_cuts_its_edge(toy):
    true, scm = toy
    x = true.observe(true.sample_pairs(20_000, np.random.default_rng(7)).z)
    ((cause, effect),) = scm.graph.edges
    z, held = scm.sample(20_000), scm.intervene({effect: 1.5})
    quartiles = [
        np.quantile(each, [0.25, 0.5, 0.75], axis=0) / x.std(axis=0) for each in (x, scm.decode(z))
    ]

    np.testing.assert_allclose(*quartiles, atol=0.1)
    assert (list(held.graph.edges), len(scm.graph.edges)) == ([], 1)
    assert set(held.sample(20_000)[:, int(effect[1:])]) == {1.5}
    np.testing.assert_array_equal(held.sample(20_000)[:, int(cause[1:])], z[:, int(cause[1:])])
    np.testing.assert_allclose(scm.counterfactual(z, {}), z, atol=1e-4)


@pytest.fixture(scope="module")
def tiny(repository, tmp_path_factory):
    root, plan = tmp_path_factory.mktemp("tiny"), tiny_plan(repository)
    for job in (plan.generate("toy"), plan.fit(*RUN), plan.fit("toy", "beta-vae", 0)):
        run(job, root)
    return root


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (
            lambda scm: scm.encode(np.zeros((4, 3))),
            r"x must have the shape \(samples, 2\), not \(4, 3\)",
        ),
        (lambda scm: scm.decode([0, 0]), r"z must have the shape \(samples, 2\), not \(2,\)"),
        (lambda scm: scm.decode([[0, np.nan]]), "z must be finite"),
        (lambda scm: scm.intervene({"z2": 0}), "no variable 'z2'; they are z0, z1"),
        (lambda scm: scm.counterfactual(np.zeros((4, 2)), {0: [1, 2]}), "2 values for 4 samples"),
        (lambda scm: scm.sample(0), "at least 1"),
        (lambda scm: scm.sample(2.5), "count must be a whole number"),
        (lambda scm: scm.sample(2, seed=-1), "seed must be a whole number"),
        (lambda scm: scm.intervene("z0"), "is a mapping"),
    ],
)
def test_a_mistake_is_named(use, message, tiny):
    with pytest.raises(ValueError, match=message):
        use(wscrl.load_scm(tiny / FOLDER / "seed-0"))


@pytest.mark.parametrize(
    ("folder", "message"),
    [(FOLDER, "no finished run"), ("runs/toy/beta-vae/seed-0", "not of ilcm")],
)
def test_a_wrong_folder_is_named(folder, message, tiny):
    with pytest.raises(ValueError, match=message):
        wscrl.load_scm(tiny / folder)


def test_the_threshold_is_the_runs_own_unless_one_is_given(repository, tmp_path):
    plan = tiny_plan(repository, heuristic={"min_paternity": 1e-20})
    for job in (plan.generate("toy"), plan.fit(*RUN), plan.discover(*RUN)):
        run(job, tmp_path)
    folder = tmp_path / FOLDER / "seed-0" / ".." / "seed-0"

    assert len(wscrl.load_scm(folder).graph.edges) == 1
    assert len(wscrl.load_scm(folder, min_paternity=1e9).graph.edges) == 0
    with pytest.raises(ValueError, match="must be positive"):
        wscrl.load_scm(folder, min_paternity=float("nan"))
