"""`wscrl fit` and `apply` under default flags are right, or refuse and name the flag."""

import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from marks import thorough
from runs import CHAIN, runs_of, sensors_of
from systems import ranges
from tasks import fit_and_judge

from wscrl import CausalRepresentation
from wscrl.config.datasets import ScalingSpec
from wscrl.data.datasets.awkward import System, draw_system
from wscrl.data.datasets.scm import build_model
from wscrl.errors import InputError
from wscrl.estimator import scm as latent_scm
from wscrl.estimator.checks import Check
from wscrl.estimator.reference import with_reference
from wscrl.io.environment_files import grouped
from wscrl.methods.unpaired.invariance.mechanisms import solve
from wscrl.methods.unpaired.invariance.moments import Moments


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(latent_scm, "STEPS", 50)


def fitted(wscrl, *words):
    error, output, _ = wscrl("fit", *words, "--out", "model", "--overwrite", "--json")
    return error or json.loads(output)


def edges_by_run(result):
    """Each variable is named after the run that changes it."""
    run_of = {name: run for run, names in result["targets"].items() for name in names}
    return {(run_of[edge["source"]], run_of[edge["target"]]) for edge in result["edges"]}


def reference_of(table, **more):
    data = grouped(table.drop(columns="run").to_numpy(), table["run"], "x")
    return with_reference(data, None, more.get("targets"), "x").titles[0]


@pytest.mark.parametrize("largest", ["plain", "a", "b", "c"])
@pytest.mark.parametrize("kind", ["hard", "soft", "constant"])
def test_the_data_show_the_reference_whichever_run_is_largest(kind, largest):
    assert reference_of(sensors_of(runs_of(kind=kind, rows={largest: 2500}))) == "plain"


@pytest.mark.parametrize(
    "runs",
    [
        {"plain": None, "a": (0, 2)},
        {"plain": None, "low": (0, 2), "high": (0, 4)},
        {"control": (0, 2), "plain": None, "b": (1, 2), "c": (2, 2)},
    ],
    ids=["two runs", "doses of one drug", "a name against the data"],
)
def test_an_unclear_reference_is_asked_for(runs):
    with pytest.raises(InputError, match="Name it with --reference"):
        reference_of(sensors_of(runs_of(runs, kind="soft")))


def test_a_treatment_that_others_are_added_to_is_not_taken_for_the_reference():
    """The data are those of single interventions, as seen from A, so only the names can tell."""
    table = sensors_of(runs_of()).replace({"plain": "A", "a": "A+B", "b": "plain", "c": "A+C"})

    with pytest.raises(InputError, match="Name it with --reference"):
        reference_of(table)


def test_sodium_is_a_target_and_a_second_run_without_one_is_asked_about():
    table = sensors_of(runs_of())

    assert reference_of(table, targets={"a": "Na", "b": "K", "c": "Ca"}) == "plain"
    with pytest.raises(InputError, match="'a', 'plain' have no target"):
        reference_of(table, targets={"a": "NA", "b": "K", "c": "Ca"})


def test_evaluate_pairs_rows_by_a_column_that_the_model_does_not_read(wscrl):
    truth = runs_of().reset_index(drop=True)
    table, samples = sensors_of(truth), [f"sample {i}" for i in truth.index]
    table.to_csv("runs.csv", index=False)
    fitted(wscrl, "runs.csv", "--environment", "run")
    table.assign(sample=samples)[::20].to_csv("rows.csv", index=False)
    factors = truth.drop(columns="run").assign(sample=samples)[::20]
    factors.sample(frac=1, random_state=0).to_csv("factors.csv", index=False)

    output = wscrl("evaluate", "model", "rows.csv", "--factors", "factors.csv", "--json")[1]

    assert json.loads(output)["mcc"] > 0.95


def test_one_column_in_other_units_is_refused_though_the_model_can_decode_it():
    table = runs_of()
    runs = table.pop("run")
    model = CausalRepresentation().fit(table, environment=runs)
    shrunk = table.assign(b=table["b"] / 1000)

    with pytest.raises(InputError, match=r"column 'b' has 0\.00(1|099) of its usual size"):
        model.transform(shrunk)
    assert model.evaluate(shrunk, table, allow_extremes=True)["mcc"] < 0.95


def test_a_dropout_is_refused_also_in_a_column_whose_deviation_was_exactly_one():
    table = runs_of()
    runs = table.pop("run")
    model = CausalRepresentation().fit(table, environment=runs)
    model.fitted_.features.scale[0] = 1  # As standardised data often have it.
    table.iloc[4, 0] = -999

    with pytest.raises(InputError, match="row 5, column 'a' holds -999"):
        model.transform(table)


def test_the_targets_name_the_reference_for_a_finder_that_reads_no_other_run(wscrl):
    runs_of({"first": None, "second": (1, 2)}, rows={"second": 3000}).to_csv("runs.csv")
    Path("targets.csv").write_text("environment,target\nsecond,b\n")

    words = ("runs.csv", "--environment", "run", "--targets", "targets.csv", "--json")
    found = json.loads(wscrl("discover", *words)[1])["edges"]

    assert {frozenset((e["source"], e["target"])) for e in found} == {*map(frozenset, CHAIN)}


@pytest.mark.parametrize("flags", [(), ("--drop-incomplete",)])
def test_rows_without_a_label_are_the_reference(flags, wscrl):
    sensors_of(runs_of()).replace("plain", "").to_csv("runs.csv", index=False)

    result = fitted(wscrl, "runs.csv", "--environment", "run", *flags)

    assert (next(iter(result["targets"])), edges_by_run(result)) == ("none", CHAIN)


def test_unlabelled_rows_beside_a_named_reference_are_dropped_only_with_their_count(wscrl):
    table = sensors_of(runs_of())
    table.loc[table.index[::20], "run"] = ""  # Lost labels, so the rows are of every run.
    table.to_csv("runs.csv", index=False)
    words = ("fit", "runs.csv", "--environment", "run", "--out", "model")

    assert "--reference" in wscrl(*words)[0]
    assert "names no environment" in wscrl(*words, "--reference", "plain")[0]
    error, _, said = wscrl(*words, "--reference", "plain", "--drop-incomplete")
    assert (error, "200 rows name no environment" in said) == (None, True)


def test_parquet_may_hold_the_runs_in_folders_or_in_its_index(wscrl):
    table = sensors_of(runs_of())
    table.to_parquet("parts", partition_cols=["run"], index=False)
    table.set_index("run").to_parquet("indexed.parquet")

    for words in (["parts"], ["indexed.parquet", "--environment", "run"]):
        assert edges_by_run(fitted(wscrl, *words)) == CHAIN


def test_a_target_that_is_set_to_one_value_in_rounded_data_is_found(wscrl):
    sensors_of(runs_of(kind="constant"), noise=0).round(5).to_csv("runs.csv", index=False)

    result = fitted(wscrl, "runs.csv", "--environment", "run", "--reference", "plain")

    assert (result["latents"], edges_by_run(result)) == (3, CHAIN)


@pytest.mark.slow
def test_a_plain_chain_with_few_rows_never_gets_a_spare_variable():
    counts = []
    for seed in range(200, 230):
        table = sensors_of(runs_of(each=500, seed=seed), noise=0.02, seed=seed)
        environment = pd.factorize(table.pop("run"))[0]
        counts.append(len(solve(Moments.of(table.to_numpy(), environment), None).labels))

    assert counts == [3] * 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "pairs", "most_wrong"), [(15, 8000, 4), thorough(20, 40_000, 5)]
)
def test_the_papers_dense_systems_get_their_count_and_their_graph(variables, pairs, most_wrong):
    model = build_model(ScalingSpec(variables=variables, seed=200))
    truth = model.sample_pairs(pairs, np.random.default_rng(0))
    x, x_after = model.observe(truth.z), model.observe(truth.z_after)

    row = fit_and_judge(System(x, x_after, truth.z, truth.z_after, truth.target, model.adjacency))

    assert row["latents"] == variables
    assert row["shd"] <= most_wrong


def test_trust_has_dense_and_large_systems():
    dense, large = (draw_system(family, 200, 0).adjacency for family in ("dense", "large"))

    assert dense.sum() > 2 * len(dense) >= 24
    assert len(large) >= 25


@pytest.mark.parametrize("is_paired", [True, False])
def test_soft_interventions_on_a_chain_are_not_reported_as_no_edges(is_paired, wscrl):
    table = sensors_of(runs_of(kind="soft"))
    table.to_csv("runs.csv", index=False)
    before = sensors_of(runs_of(kind="soft", size=0)).drop(columns="run")
    np.savez("pairs.npz", x=before, x_after=sensors_of(runs_of(kind="fresh")).drop(columns="run"))
    words = ["pairs.npz"] if is_paired else ["runs.csv", "--environment", "run"]

    text = wscrl("fit", *words, "--out", "model")[1]

    assert "no edges" not in text + Path("model/diagnostics.html").read_text()
    assert "or interventions leave causes acting" in text
    assert text.count("may be a root or a mixture with its causes") == 3


@pytest.fixture(scope="module")
def model():
    return CausalRepresentation().fit(sensors_of(runs_of()), environment="run")


def test_each_variable_says_whether_a_cut_was_seen(model):
    root, middle, last = (model.targets_[run][0] for run in "abc")

    assert "may be a root" in model.identification_[root]
    assert model.identification_[middle].endswith(f"cut it off from {root}")
    assert model.identification_[last].endswith(f"cut it off from {middle}")


def test_no_count_is_sure_beside_a_failed_check(model):
    sound = model.fitted_
    warned = replace(sound, checks=[Check("never_targeted", [1])])

    assert sound.sureness.startswith("sure")
    assert warned.sureness.startswith("unsure")
    assert [warned.is_doubted(i) for i in range(3)] == [False, True, False]


@pytest.mark.slow
def test_the_warning_of_blurred_variables_names_the_worst_first():
    x, environment, z = ranges(200, blurred=True)

    model = CausalRepresentation().fit(x, environment=environment, reference=0)

    scores = model.evaluate(x[:3000], z[:3000])
    worst = min(scores["correlations"], key=scores["correlations"].get)
    assert f"{scores['matching'][worst]} most of all" in model.warnings_[0]


def test_a_spare_variables_edges_are_wrong_edges(model):
    truth = runs_of()[:500]
    two = nx.DiGraph([("a", "b")])

    scores = model.evaluate(sensors_of(runs_of())[:500], truth[["a", "b"]], two)

    assert scores["shd"] == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: 1000 * x, "deviations from its mean"),
        (lambda x: x / 1000, "no column varies"),
        (lambda x: x.assign(s1=x["s1"] + 273.15), "column 's1' lies"),
        (lambda x: x.rename(columns={"s0": "s3", "s3": "s0"}), "of the features' variance"),
        (lambda x: x.mask(x == x.iloc[7, 2], -999), "row 8, column 's2' holds -999"),
    ],
    ids=["larger units", "smaller units", "an offset", "swapped names", "a dropout"],
)
def test_data_unlike_the_fitted_ones_are_refused(change, cause, model, wscrl):
    model.save("model")
    change(sensors_of(runs_of()).drop(columns="run")[:200]).to_csv("new.csv", index=False)
    words = ("apply", "model", "new.csv", "--out", "z.npz")

    assert cause in wscrl(*words)[0]
    assert wscrl(*words, "--allow-extremes")[0] is None
    with pytest.raises(InputError, match="allow_extremes=True"):
        model.transform(pd.read_csv("new.csv"))


def test_a_few_rows_of_any_run_are_taken_and_unnamed_columns_only_on_request(model, wscrl):
    model.save("model")
    few = sensors_of(runs_of())[-3:]
    few.to_csv("few.csv", index=False)
    few.drop(columns="run").to_csv("bare.csv", index=False, header=False)

    assert "--by-order" in wscrl("apply", "model", "bare.csv", "--out", "z.npz")[0]
    for words in (["few.csv"], ["bare.csv", "--by-order"]):
        assert wscrl("apply", "model", *words, "--out", "z.npz")[0] is None
        np.testing.assert_allclose(np.load("z.npz")["z"], model.transform(few), atol=1e-5)
