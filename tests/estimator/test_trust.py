"""A fit is right on awkward systems, says so when it is not, and its result can be used."""

import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from marks import thorough
from stages import run
from systems import latents, sensors
from tasks import fit_and_judge, judged

from wscrl import CausalRepresentation
from wscrl.checkout import PRESETS
from wscrl.data.datasets.awkward import draw_system
from wscrl.estimator import scm as latent_scm
from wscrl.estimator.checks import default_names
from wscrl.estimator.kinds.pairs import kind as pairs_kind
from wscrl.estimator.kinds.pairs.checks import run_checks
from wscrl.evaluation.finders.evidence import edge_evidence
from wscrl.evaluation.metrics.matching import mcc
from wscrl.pipeline.plan import Plan

SEED = 200


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(latent_scm, "STEPS", 50)


@pytest.fixture
def without_networks(monkeypatch):
    """They take half a minute, and are trained only once a fit has failed its checks."""
    real = pairs_kind.specs_for_pairs
    monkeypatch.setattr(
        pairs_kind,
        "specs_for_pairs",
        lambda *a: [real(*a)[0].model_copy(update={"steps": 20, "solution_steps": 2})],
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "family",
    ["discrete", "two-targets", "flicker", "nonlinear-sensors"]
    + [thorough(name) for name in ("exact", "noisy", "faint", "nonlinear-mechanisms", "uneven")],
)
@pytest.mark.usefixtures("without_networks")
def test_a_solvable_system_is_solved(family):
    row = fit_and_judge(draw_system(family, SEED + 1, 0))

    assert row["right"], row


@pytest.mark.slow
@pytest.mark.usefixtures("without_networks")
def test_discrete_variables_that_few_pairs_change_are_not_wrong_in_silence():
    row = fit_and_judge(draw_system("discrete", SEED, 0))

    assert (row["pairs"], row["variables"], row["latents"]) == (1000, 8, 8)
    assert row["right"] or "change the discrete" in str(row["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "words"),
    [("confounder", "hidden common cause"), ("unintervened", "never"), ("circle", "")],
)
@pytest.mark.usefixtures("without_networks")
def test_a_broken_assumption_is_named(family, words):
    assert any(words in text for text in fit_and_judge(draw_system(family, SEED, 0))["warnings"])


class Told:
    """A model that gives some function of the true variables, and the targets that it is told."""

    def __init__(self, change, target):
        self.change, self.target = change, torch.from_numpy(target)

    def represent(self, x):
        return self.change(x[:, :-1])[..., None]

    def infer_targets(self, x, x_after):
        return self.target[x[:, -1].mul(1e7).round().long()]


def warnings_of(change, relabel=lambda target: target):
    z, z_after, target, _ = latents(np.random.default_rng(SEED), 4000, 4, rates=[1] * 5)
    rows = np.arange(4000) / 1e7
    pair = torch.tensor(np.stack([np.c_[z, rows], np.c_[z_after, rows]]))
    found = run_checks(Told(change, relabel(target)), pair, 600, is_nonlinear=False)
    failed = found.of_variables() + found.of_graph(found.edges.graph)
    return " ".join(check.worded(default_names(4)) for check in failed)


def test_the_checks_pass_the_truth_and_name_each_kind_of_fault():
    def folded(z):
        return torch.cat([z[:, :3], z[:, 3:].abs()], dim=1)

    def mixed(z):
        return torch.cat([z[:, :3], z[:, 3:] + z[:, :1]], dim=1)

    assert warnings_of(torch.clone) == ""
    assert "folded" in warnings_of(folded)
    assert "Causes may be mixed in" in warnings_of(mixed)
    assert "too few latents" in warnings_of(lambda z: z[:, :3], lambda t: t * (t < 4))
    assert "merged" in warnings_of(torch.clone, lambda t: np.where(t == 1, 4, t))


@given(st.integers(0, 10_000), st.permutations(range(4)))
def test_edges_have_their_true_effects_and_absent_ones_no_chance(seed, order):
    z, z_after, target, adjacency = latents(np.random.default_rng(seed), 3000, 4, rates=[1] * 5)
    relabelled = np.append(0, np.argsort(order) + 1)[target]

    found = edge_evidence(np.stack([z, z_after])[..., order], relabelled, 500, is_nonlinear=False)

    back = np.ix_(*[np.argsort(order)] * 2)
    assert np.array_equal(found.graph[back], adjacency)
    assert (found.p_values[back][adjacency] < 1e-3).all()
    for j in np.flatnonzero(adjacency.any(axis=0)):
        causes = z[:, adjacency[:, j]]
        slopes = np.linalg.lstsq(causes, z[:, j], rcond=None)[0] * causes.std(axis=0)
        expected = np.abs(slopes) / min(z[:, j].std(), 1)
        np.testing.assert_allclose(found.effects[back][adjacency[:, j], j], expected, atol=0.25)


def test_the_judge_can_fail():
    system = draw_system("exact", SEED, 1)
    fitted = CausalRepresentation(restarts=1).fit(system.x, system.x_after).fitted_
    complete = np.triu(np.ones_like(system.adjacency), 1)

    assert judged(fitted, system)["right"]
    assert not judged(fitted, replace(system, adjacency=complete & ~system.adjacency))["right"]
    assert not judged(fitted, replace(system, z=system.z[::-1]))["right"]


def test_the_table_counts_each_system_once(tmp_path):
    plan = Plan(
        PRESETS,
        {"trust": {"families": ["exact"], "systems": 2, "data_seed": SEED}},
        lambda: ["trust"],
    )

    for job in plan.all_jobs():
        run(job, tmp_path)

    assert pd.read_csv(tmp_path / "tables/table_trust.csv")["system"].tolist() == [0, 1]
    assert "(modified)" in (tmp_path / "tables/table_trust.md").read_text()


@pytest.mark.slow
def test_a_small_ball_is_followed_and_moved():
    system = draw_system("small-objects", SEED, 0)
    model = CausalRepresentation(restarts=1).fit(system.x[:1500], system.x_after[:1500])
    z = model.transform(system.x[:1500])
    column = np.abs(np.corrcoef(system.z[:1500, 0], z.T)[0, 1:]).argmax()
    x, x_after = (half[system.target == 1][:100] for half in (system.x, system.x_after))

    guess = model.counterfactual(x, {int(column): model.transform(x_after)[:, column]})

    assert mcc(z, system.z[:1500]) > 0.97
    assert np.square(guess - x_after / 255).mean() < np.square(x / 255 - x_after / 255).mean() / 5
    model.save("model")
    np.testing.assert_array_equal(CausalRepresentation.load("model").transform(system.x[:1500]), z)
    assert "traversal" in Path("model/diagnostics.html").read_text()


@pytest.fixture
def wrong_fits(third_party_data):
    return third_party_data / "wrong-fits"


@pytest.mark.slow
def test_a_discrete_mediator_adds_no_edge(wrong_fits, wscrl):
    before, after, factors, graph = (
        wrong_fits / f"discrete-mediator/{name}.csv"
        for name in ("before", "after", "factors", "graph")
    )

    fit = json.loads(wscrl("fit", before, after, "--out", "m", "--json")[1])
    scores = json.loads(
        wscrl("evaluate", "m", before, "--factors", factors, "--graph", graph, "--json")[1]
    )

    assert (fit["latents"], scores["shd"], fit["warnings"]) == (4, 0, [])
    assert scores["mcc"] > 0.95


@pytest.mark.slow
@pytest.mark.usefixtures("without_networks")
def test_the_other_wrong_fits_are_right_or_warned(wrong_fits, wscrl):
    def fit(*arguments):
        return json.loads(wscrl("fit", *arguments, "--out", "m", "--overwrite", "--json")[1])

    binary, linear = (
        fit(wrong_fits / f"{name}.npz") for name in ("binary-chain", "exactly-linear")
    )

    assert (binary["latents"], len(binary["edges"])) == (3, 2)
    assert (linear["latents"], linear["sureness"][:4]) == (3, "sure")
    assert fit(wrong_fits / "exactly-linear.npz", "--latents", 2)["warnings"]
    assert fit(*(wrong_fits / f"light-tunnel-pairs/{n}.csv" for n in ("before", "after")))[
        "warnings"
    ]


@pytest.fixture(scope="module")
def system():
    return sensors(SEED, n=3, count=2000, rates=[1] * 4)


@pytest.fixture
def model(system):
    return CausalRepresentation(restarts=1).fit(system.x, system.x_after)


def test_evaluate_says_which_is_which_by_command_and_in_python(model, system, wscrl):
    factors = pd.DataFrame(system.z, columns=["load", "valve", "flow"])
    true = nx.relabel_nodes(nx.DiGraph(system.adjacency), dict(enumerate(factors)))
    model.save("model")
    np.savez("pairs", x=system.x, x_after=system.x_after)
    factors.iloc[:, ::-1].to_csv("factors.csv", index=False, sep=";")
    nx.to_pandas_edgelist(true)[["source", "target"]].to_csv("true.csv", index=False)

    here = model.evaluate(system.x, factors, true)
    command = ("evaluate", "model", "pairs.npz", "--factors", "factors.csv", "--graph", "true.csv")
    there = json.loads(wscrl(*command, "--json")[1])

    z = model.transform(system.x)
    for name, variable in here["matching"].items():
        assert abs(np.corrcoef(z[:, int(variable[1:])], factors[name])[0, 1]) > 0.99
    assert (there["matching"], there["shd"], there["empty_shd"]) == (
        here["matching"],
        0,
        len(true.edges),
    )
    assert there["mcc"] == pytest.approx(here["mcc"])
    assert here["raw_mcc"] < here["mcc"]
    assert model.evaluate(system.x, factors, true.reverse())["shd"] == len(true.edges)
    factors[:-1].to_csv("factors.csv", index=False)
    assert "rows" in wscrl(*command)[0]


def test_names_reach_every_figure_and_export_and_stay_text(model, system, wscrl):
    model.save("model")
    np.savez("pairs", x=system.x, x_after=system.x_after)

    assert wscrl("rename", "model", "z0=<b>load", "z1=$x_1", "z2=a, b")[0] is None
    wscrl("apply", "model", "pairs.npz", "--out", "z.npz")

    names, loaded = ["<b>load", "$x_1", "a, b"], CausalRepresentation.load("model")
    assert [*loaded.graph_] == [*nx.read_graphml("model/graph.graphml")] == names
    assert np.load("z.npz")["variables"].tolist() == names
    for file in ("graph.svg", "diagnostics.html"):
        text = Path("model", file).read_text()
        assert ("&lt;b&gt;load" in text, "$x_1" in text, "<b>load" in text) == (True, True, False)
    assert Path("model/graph.pdf").read_bytes().startswith(b"%PDF")
    np.testing.assert_array_equal(loaded.intervene({"a, b": 1}), model.intervene({"z2": 1}))
    assert "no variable 'z0'" in wscrl("rename", "model", "z0=x")[0]
    assert "Two variables" in wscrl("rename", "model", "$x_1=A, B")[0]
    assert "100%" not in Path("model/graph.svg").read_text()


def test_an_intervention_far_outside_the_data_gets_a_warning(model, recwarn):
    model.intervene({"z0": 1})
    assert not recwarn

    with pytest.warns(UserWarning, match="far outside the data"):
        model.intervene({"z0": 100})
