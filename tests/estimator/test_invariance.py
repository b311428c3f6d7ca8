"""Shuffled rows or columns, other names, other units or other sizes change no command's result."""

import json
from contextlib import chdir
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from runs import CHAIN, runs_of, sensors_of
from systems import sensors

from wscrl import CausalRepresentation, simulate
from wscrl.estimator import scm as latent_scm

SEEDS = range(3)
DATA, GRAPH = simulate("erdos-renyi", 6, seed=210, in_degree=1, samples=400)
EDGES = pd.DataFrame([*GRAPH.edges], columns=["source", "target"])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(latent_scm, "STEPS", 20)
    with chdir(tmp_path):
        yield


@dataclass
class Disguise:
    """One random change of all that should not matter. Seed 0 changes nothing."""

    seed: int

    def name(self, name):
        return f"{'zyx'[(self.seed + ord(name[-1])) % 3]} {name[::-1]}" if self.seed else name

    def original(self, name):
        return name[2:][::-1] if self.seed else name

    def table(self, frame, units=True, salt=0):
        """Tables of one length get the same order of rows, and a column the same unit in each."""
        if not self.seed:
            return frame
        changed = frame.copy()
        for name in frame.select_dtypes("number") if units else ():
            rng = np.random.default_rng([self.seed, *name.encode()])
            changed[name] = 10 ** rng.uniform(-3, 3) * (frame[name] + rng.uniform(-50, 50))
        changed = changed.sample(frac=1, random_state=self.seed)
        changed = changed.sample(frac=1, axis=1, random_state=self.seed + salt)
        return changed.rename(columns=self.name)

    def save(self, frame, path, **options):
        self.table(frame, **options).to_csv(path, index=False)
        return path

    def graph(self, edges, path):
        edges.map(self.name).sample(frac=1, random_state=self.seed).to_csv(path, index=False)
        return path


def answer(wscrl, *words):
    error, output, _ = wscrl(*words, "--json")
    assert error is None
    return json.loads(output)


def assert_same(result_of, **tolerance):
    plain, *others = (result_of(Disguise(seed)) for seed in SEEDS)
    assert plain
    for other in others:
        assert other == (pytest.approx(plain, **tolerance) if tolerance else plain)


def test_score(wscrl):
    codes = (DATA.iloc[:, :3] @ np.random.default_rng(0).normal(size=(3, 3))).add_prefix("z")

    def scores(disguise):
        paths = disguise.save(codes, "codes.csv"), disguise.save(DATA.iloc[:, :3], "factors.csv")
        result = answer(wscrl, "score", *paths)
        del result["informativeness"]  # It is in the factors' units.
        return result

    assert_same(scores, abs=1e-3)


def test_graph_distance(wscrl):
    guess = EDGES[1:].set_axis(["target", "source"], axis=1)

    assert_same(
        lambda each: answer(
            wscrl, "graph-distance", each.graph(EDGES, "true.csv"), each.graph(guess, "guess.csv")
        )
    )


@pytest.mark.parametrize(("criterion", "units"), [("r2", True), ("var", False)])
def test_sortability_and_its_interval(criterion, units, wscrl):
    def result_of(disguise):
        data, graph = disguise.save(DATA, "data.csv", units=units), disguise.graph(EDGES, "g.csv")
        return answer(wscrl, "sortability", data, "--graph", graph, "--criterion", criterion)

    assert_same(result_of)


def edges_of(result, disguise):
    return {
        (*map(disguise.original, (edge["source"], edge["target"])), edge.get("stability"))
        for edge in result["edges"]
    }


@pytest.mark.parametrize("method", ["boss", "pc", "r2-sortnregress"])
def test_discover(method, wscrl):
    def result_of(disguise):
        words = (disguise.save(DATA, "data.csv"), "--method", method, "--bootstrap", 4)
        return edges_of(answer(wscrl, "discover", *words), disguise)

    assert_same(result_of)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["gies", "enco", pytest.param("dcdi", marks=pytest.mark.thorough)]
)
def test_discover_with_interventions(method, wscrl):
    def result_of(disguise):
        data = disguise.save(runs_of(each=100), "runs.csv")
        targets = pd.DataFrame({"environment": [*"abc"], "target": map(disguise.name, "abc")})
        targets.to_csv("targets.csv", index=False)
        words = ("--environment", disguise.name("run"), "--targets", "targets.csv")
        return edges_of(answer(wscrl, "discover", data, "--method", method, *words), disguise)

    assert_same(result_of)


@pytest.mark.parametrize("seed", SEEDS)
def test_fit_of_environments_of_any_sizes(seed, wscrl):
    disguise, rng = Disguise(seed), np.random.default_rng(seed)
    sizes = dict(zip(["plain", *"abc"], rng.integers(600, 3000, 4), strict=True))
    table = sensors_of(runs_of(rows=sizes))
    data = disguise.save(table.assign(run=table["run"].map(disguise.name)), "runs.csv")

    result = answer(wscrl, "fit", data, "--environment", disguise.name("run"), "--out", "model")

    run_of = {z: disguise.original(run) for run, names in result["targets"].items() for z in names}
    assert {(run_of[edge["source"]], run_of[edge["target"]]) for edge in result["edges"]} == CHAIN
    assert (result["latents"], result["warnings"]) == (3, [])


@pytest.mark.slow
def test_fit_apply_and_evaluate_of_pairs(wscrl):
    system = sensors(211, n=3, count=2500)
    before, after, truth = (
        pd.DataFrame(values).add_prefix(prefix)
        for values, prefix in ((system.x, "s"), (system.x_after, "s"), (system.z, "f"))
    )
    edges = pd.DataFrame(np.argwhere(system.adjacency), columns=["source", "target"])

    def result_of(disguise):
        pairs = disguise.save(before, "before.csv"), disguise.save(after, "after.csv", salt=1)
        model, graph = f"model{disguise.seed}", disguise.graph(edges.map("f{}".format), "g.csv")
        fit = answer(wscrl, "fit", *pairs, "--out", model, "--restarts", 1)
        factors = disguise.save(truth, "truth.csv")
        scores = answer(wscrl, "evaluate", model, *pairs, "--factors", factors, "--graph", graph)
        assert wscrl("apply", model, *pairs, "--out", "z.npz")[0] is None
        codes = CausalRepresentation.load(model).transform(pd.read_csv(pairs[0]))
        np.testing.assert_allclose(np.load("z.npz")["z"], codes, atol=1e-4)
        return {"latents": fit["latents"], "shd": scores["shd"], "mcc": scores["mcc"]}

    assert_same(result_of, abs=0.005)
