"""Unpaired environments: the solver, `wscrl fit --environment`, the finders and the experiments."""

import json
import re
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from marks import thorough
from PIL import Image
from scipy.linalg import null_space
from stages import run, tiny_plan
from systems import ranges
from tasks import fit_and_score, floors_of

from wscrl import CausalRepresentation
from wscrl.checkout import PRESETS
from wscrl.config.loading import ignored_settings, load_config
from wscrl.data.datasets import real
from wscrl.data.datasets.environments import LinearScm, draw_task
from wscrl.errors import InputError
from wscrl.estimator import scm as latent_scm
from wscrl.evaluation.metrics.matching import mcc
from wscrl.io.environment_files import Grouping, read_environments
from wscrl.io.selection import EVERYTHING
from wscrl.io.store.records import checksum, read_record
from wscrl.methods.unpaired.invariance.directions import _gains
from wscrl.methods.unpaired.invariance.likelihood import loss_of, optimise_order
from wscrl.methods.unpaired.invariance.mechanisms import solve
from wscrl.methods.unpaired.invariance.moments import Moments, divergence
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.stages import fetch
from wscrl.pipeline.stages.models import load_method

SEED = 200
WEIGHTS = np.array([[0, 0.9, 0], [0, 0, -0.8], [0, 0, 0]])
CHAIN = LinearScm(WEIGHTS, np.ones(3), np.array([1.5, -1.5, 2]), np.full(3, 0.5))
FACTORS = ["load", "valve", "flow"]
RUNS = {"base": [], "heavy": [0], "shut": [1], "open": [1], "<b>pumped": [2]}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(latent_scm, "STEPS", 50)


def sampled(runs=RUNS, scm=CHAIN, rows=1500):
    """A table of six sensors with a column of runs, and the true variables."""
    rng = np.random.default_rng(SEED)
    counts = [rows * (1 if hit else 2) for hit in runs.values()]
    z = np.concatenate(
        [
            scm.sample(n, np.isin(range(3), hit), rng)
            for n, hit in zip(counts, runs.values(), strict=True)
        ]
    )
    x = z @ rng.normal(size=(3, 6)) + 0.02 * rng.normal(size=(len(z), 6))
    table = (
        pd.DataFrame(x * 10.0 ** np.arange(-3, 3))
        .add_prefix("s")
        .assign(run=np.repeat([*runs], counts))
    )
    return table, pd.DataFrame(z, columns=FACTORS)


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_exact_moments_give_the_exact_variables_and_targets(seed, n):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((n, n)) < 0.5, 1) * rng.uniform(0.5, 1.5, (n, n))
    mixing, hits = rng.normal(size=(n, n)) + 2 * np.eye(n), np.eye(n + 1, dtype=bool)[:, 1:]
    maps = [
        np.where(hit, 0.5, 1)[:, None] * np.linalg.inv(np.eye(n) - weights * ~hit) @ mixing
        for hit in hits
    ]
    means = [2.0 * hit @ each for hit, each in zip(hits, maps, strict=True)]
    moments = Moments(
        np.full(n + 1, 1e6), np.array(means), np.array([each.T @ each for each in maps])
    )

    solution = solve(moments, None)

    effective = np.abs(mixing @ solution.unmixing)
    variable = effective.argmax(axis=0)
    np.testing.assert_allclose(effective / effective.max(axis=0), np.eye(n)[:, variable], atol=0.02)
    assert np.array_equal(solution.targets, hits[:, variable])
    assert not np.tril(weights[np.ix_(variable, variable)]).any()


@given(st.integers(0, 10_000))
def test_a_directions_gain_is_the_divergence_that_goes_with_it(seed):
    rng = np.random.default_rng(seed)
    mean, root, unit = rng.normal(size=4), rng.normal(size=(4, 9)), rng.normal(size=(4, 1))
    covariance, unit = root @ root.T / 9, unit / np.linalg.norm(unit)
    rest = null_space(unit.T)

    expected = divergence(mean, covariance) - divergence(mean @ rest, rest.T @ covariance @ rest)

    assert _gains(mean, covariance, unit)[0] == pytest.approx(expected)


def test_reordering_finds_the_causal_order_from_its_reverse_and_lowers_the_literal_loss():
    table, z = sampled()
    labels = pd.factorize(table["run"])[0]
    moments = Moments.of(z.to_numpy()[:, ::-1], labels)
    targets = np.array([np.isin([2, 1, 0], hit) for hit in RUNS.values()])

    turn, order = optimise_order(moments, targets)

    assert order == [2, 1, 0]
    assert loss_of(moments.mapped(turn), targets[:, order]) < loss_of(moments, targets) - 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "n", "method", "least"),
    [
        ("quarter", 20, "invariant-noise", 0.99),
        ("fivefold", 5, "invariant-noise", 0.99),
        ("quarter", 5, "score-differences", 0.99),
        ("buchholz", 5, "invariant-noise", 0.96),
        thorough("buchholz", 5, "contrastive", 0.9),
        thorough("tunnel", 5, "invariant-noise", 0.95),
    ],
)
def test_each_method_solves_what_it_is_for(family, n, method, least):
    task = draw_task(family, n, 10_000, SEED, 0)

    row = fit_and_score(method, [], task)

    assert (row["latents"], row["shd"] <= 1) == (n, True)
    assert row["mcc"] > least > next(floors_of(task))["mcc"]


@pytest.mark.slow
def test_the_contrastive_method_and_a_flow_learn_more_than_the_observations_show():
    task = draw_task("buchholz", 3, 3000, SEED, 0)
    settings = {
        "contrastive": {"steps": 800, "width": 16},
        "invariant-noise": {"encoder": "flow", "steps": 300, "layers": 2},
    }

    scores = [fit_and_score(method, [each], task)["mcc"] for method, each in settings.items()]

    assert min(scores) > max(0.9, next(floors_of(task))["mcc"])


def test_the_strong_family_defeats_a_supervised_linear_fit():
    scores = [[*floors_of(draw_task("strong", n, 1000, SEED, 0))][2] for n in (5, 10)]

    assert {row["method"] for row in scores} == {"supervised"}
    assert max(row["mcc"] for row in scores) < 0.85


def test_a_table_gives_its_variables_targets_and_graph_and_the_model_is_used_alike(wscrl):
    table, z = sampled()
    table.to_csv("runs.csv", index=False)
    z.to_csv("factors.csv", index=False)
    Path("true.csv").write_text("source,target\nload,valve\nvalve,flow\n")

    fit = json.loads(wscrl("fit", "runs.csv", "--environment", "run", "--out", "m", "--json")[1])
    assert wscrl("apply", "m", "runs.csv", "--out", "z.npz")[0] is None
    scores = json.loads(
        wscrl(
            "evaluate", "m", "runs.csv", "--factors", "factors.csv", "--graph", "true.csv", "--json"
        )[1]
    )

    assert (fit["latents"], fit["warnings"], fit["unidentified"], scores["shd"]) == (3, [], [], 0)
    assert fit["targets"] == {
        run: [scores["matching"][FACTORS[i]] for i in hit] for run, hit in RUNS.items()
    }
    assert np.load("z.npz").files == ["z"]
    assert mcc(np.load("z.npz")["z"], z.to_numpy()) > 0.99
    assert "&lt;b&gt;pumped" in Path("m/diagnostics.html").read_text()
    here, there = (
        CausalRepresentation().fit(table, environment="run"),
        CausalRepresentation.load("m"),
    )
    np.testing.assert_allclose(here.transform(table), there.transform(table), atol=1e-3)
    np.testing.assert_allclose(
        there.counterfactual(table, {}), table.drop(columns="run"), rtol=1e-3, atol=1e-3
    )
    assert "soft" in there.assumptions_[0]


def test_given_targets_name_the_variables_and_an_environment_may_have_several(wscrl):
    runs = {"base": [], "a": [0], "b": [0, 1], "c": [1, 2]}
    table, z = sampled(runs)
    table.to_csv("runs.csv", index=False)
    rows = [f"{FACTORS[i]};{run.upper()}\n" for run, hit in runs.items() for i in hit]
    Path("targets.csv").write_text("Target;Environment\n\n" + "".join(rows))

    assert (
        wscrl("fit", "runs.csv", "--environment", "RUN", "--targets", "targets.csv", "--out", "m")[
            0
        ]
        is None
    )

    told, unaided = (
        CausalRepresentation.load("m"),
        CausalRepresentation().fit(table, environment="run", reference="base"),
    )
    assert {*told.graph_.edges} == {("load", "valve"), ("valve", "flow")}
    assert mcc(unaided.transform(table), z.to_numpy()) > 0.99
    assert [len(each) for each in unaided.targets_.values()] == [0, 1, 2, 2]


def test_what_the_environments_cannot_identify_is_named():
    def fitted(runs, latents=None):
        return CausalRepresentation(latents).fit(
            sampled(runs)[0], environment="run", reference="base"
        )

    assert "No environment changes" in fitted({"base": [], "b": [1], "c": [2]}).unidentified_[0]
    assert "'again'" in fitted({**RUNS, "again": []}).unidentified_[0]
    assert "show 3 variables, not 2" in fitted(RUNS, 2).warnings_[0]
    assert fitted({"base": [], "a": [0], "b": [1, 2]}, 3).warnings_


def test_a_hidden_common_cause_and_wrong_labels_get_warnings():
    table, z = sampled()
    hidden = (
        np.random.default_rng(0).normal(size=(len(z), 1))
        * np.c_[table["run"] != "heavy", 0 * z["load"], table["run"] != "<b>pumped"]
    )
    confounded = CausalRepresentation().fit(
        z.to_numpy() + 1.5 * hidden, environment=table["run"], reference="base"
    )

    assert confounded.warnings_
    with pytest.raises(InputError, match="show 0 variable"):
        CausalRepresentation().fit(
            table.assign(run=table["run"].sample(frac=1, random_state=0).to_numpy()),
            environment="run",
            reference="base",
        )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", thorough("invariant-noise")])
@pytest.mark.parametrize(("blurred", "least"), [(False, 0.9), (True, 0.8)])
def test_environments_that_do_not_overlap_get_no_network(blurred, least, method):
    x, environment, z = ranges(SEED, blurred=blurred)

    model = CausalRepresentation(method=method).fit(x, environment=environment, reference=0)

    assert not [*model.fitted_.model.parameters()]
    assert len(model.graph_) == 5
    assert mcc(model.transform(x[:9000]), z[:9000]) > least
    assert all(model.targets_[str(e)] == model.targets_[str(e + 1)] for e in range(1, 11, 2))
    assert ("noise hides the difference" in str(model.warnings_)) == blurred


def test_every_form_of_unpaired_data_reads_alike(tmp_path):
    table = sampled(rows=60)[0].round(6).replace("<b>pumped", "pumped")
    x, runs = table.drop(columns="run"), table["run"]
    table.to_csv("plain.csv", index=False)
    messy = table.assign(run=[f" {run.upper()}" if i % 2 else run for i, run in enumerate(runs)])
    Path("messy.csv").write_text(
        "My runs\n\n" + messy[["run", *x]].to_csv(index=False, sep=";", decimal=",") + "\n"
    )
    table.to_parquet("runs.parquet")
    np.savez("runs.npz", x=x, environment=runs.to_numpy(str))
    pd.concat([x, pd.get_dummies(runs, dtype=int).add_prefix("is_")], axis=1).to_csv(
        "flags.csv", index=False
    )
    (folder := tmp_path / "each").mkdir()
    for number, (name, part) in enumerate(x.groupby(runs)):
        part.iloc[:, :: -1 if number else 1].to_csv(folder / f"{name}.csv", index=False)

    forms = {
        "plain.csv": "run",
        "messy.csv": "Run",
        "runs.parquet": "run",
        "runs.npz": None,
        "flags.csv": "is_*",
        "each": None,
    }
    for name, column in forms.items():
        data = read_environments([Path(name)], Grouping(column), EVERYTHING)
        titles = [title.lower().removeprefix("is_") for title in data.titles]
        assert titles == ["base", "heavy", "open", "pumped", "shut"], name
        for e, title in enumerate(titles):
            np.testing.assert_allclose(
                data.x[data.environment == e], x[runs == title], err_msg=name
            )


def test_a_folder_of_images_for_each_environment_is_read(tmp_path):
    for level, name in ((10, "off"), (200, "on")):
        (tmp_path / name).mkdir()
        for number in range(50):
            Image.new("L", (8, 8), level).save(tmp_path / name / f"{number}.png")

    data = read_environments([Path("off"), Path("on")], Grouping(reference="on"), EVERYTHING)

    assert (data.titles, data.x[data.environment == 1].mean()) == (["off", "on"], 200)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (None, [], "--environment"),
        (None, ["--environment", "rnu"], "did you mean 'run'"),
        (None, ["--environment", "s0"], "'run'"),
        (None, ["--environment", "run", "--reference", "bsae"], "did you mean 'base'"),
        (None, ["--environment", "run", "--method", "ilcm"], "valid methods: mean-shifts"),
        (None, ["--environment", "run", "--method", "contrastive"], "4 environments for 3 latents"),
        (None, ["--environment", "run", "--latents", "7"], "there are 6 features"),
        ("bose", ["--environment", "run"], "'bose' of runs.csv has 1 row"),
        ("", ["--environment", "run"], "line 5 names no environment"),
    ],
)
def test_bad_unpaired_input_is_named_and_leaves_nothing(change, flags, message, wscrl):
    table = sampled(rows=400)[0]
    table.loc[3, "run"] = "base" if change is None else change
    table.to_csv("runs.csv", index=False)

    assert message in wscrl("fit", "runs.csv", "--out", "m", *flags)[0]
    assert [*Path().iterdir()] == [Path("runs.csv")]


@pytest.mark.parametrize("method", ["pc", "boss", "gies", thorough("dcdi"), "enco"])
def test_discover_offers_every_finder_and_interventions_direct_a_chain(method, wscrl):
    table, z = sampled()
    z.assign(run=table["run"]).to_csv("runs.csv", index=False)
    Path("targets.csv").write_text(
        "environment,target\n"
        + "".join(f"{r},{FACTORS[i]}\n" for r, hit in RUNS.items() for i in hit)
    )
    command = (
        "discover",
        "runs.csv",
        "--method",
        method,
        "--environment",
        "run",
        "--plot",
        "graph.png",
        "--overwrite",
    )

    edges = json.loads(wscrl(*command, "--targets", "targets.csv", "--json")[1])["edges"]

    chain, uses = nx.path_graph(FACTORS, nx.DiGraph), method not in ("pc", "boss")
    assert {(e["source"], e["target"]) for e in edges} == {
        *(chain if uses else chain.to_undirected().to_directed()).edges
    }
    assert {edge["directed"] for edge in edges} == {uses}
    assert ("together" in (wscrl(*command)[0] or "")) == uses


PLUGIN = """
import torch
from beside import first_columns
from wscrl.plugins import Method

class Columns(Method):
    name, kinds = "columns", ("environments",)

    def __init__(self, spec, sizes):
        super().__init__()
        self.count = sizes.variables

    def represent(self, x):
        return first_columns(x, self.count)
"""


def test_a_plug_in_takes_environments_imports_a_file_beside_it_and_gets_the_checks(wscrl, tmp_path):
    for folder, end in (("one", ""), ("two", "# Changed.\n")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text(PLUGIN)
        (tmp_path / folder / "beside.py").write_text(
            "def first_columns(x, n):\n    return x[:, :n, None]\n" + end
        )
    sampled()[0].to_csv("runs.csv", index=False)

    flags = ("--environment", "run", "--method", "columns", "--plugin", "one/mine.py", "--json")
    warnings = json.loads(wscrl("fit", "runs.csv", "--out", "m", *flags)[1])["warnings"]
    plans = (Plan(PRESETS, {"plugins": [f"{folder}/mine.py"]}) for folder in ("one", "two"))
    (config, code), (_, changed) = (
        (p.config, p.fit("environments-quarter-n5-d0", "columns", 0).code) for p in plans
    )

    assert "mixed" in str(warnings)
    assert "columns" in config.environments.methods
    assert "columns" not in config.toy.methods
    assert code != changed


def test_a_list_of_values_is_a_sweep_that_the_validation_loss_decides(repository, tmp_path):
    plan = tiny_plan(
        repository, per_method={"ilcm": {"learning_rate": [1e-9, 0.01], "hidden": [[4], [8]]}}
    )

    for job in (plan.generate("toy"), fit := plan.fit("toy", "ilcm", 0)):
        run(job, tmp_path)

    record = read_record(tmp_path / fit.record)
    assert len(record.content["sweep_losses"]) == 4
    assert record.content["validation_loss"] == min(record.content["sweep_losses"])
    assert load_method(record).spec.learning_rate == 0.01
    assert (
        tiny_plan(repository, per_method={"ilcm": {"hidden": [4, 8]}}).fit("toy", "ilcm", 0).sweep
        == []
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"toy": {"per_method": {"ilcm": {"learning_rate": [0.1, -1]}}}}, "greater than 0"),
        ({"toy": {"per_method": {"ilcm": {"steps": [*range(20, 90)]}}}}, "70 combinations"),
        ({"toy": {"per_method": {"pair-shifts": {"bends": [0, 9]}}}}, "needs a trained method"),
        ({"environments": {"methods": ["ilcm"]}}, "only pairs"),
    ],
)
def test_bad_sweeps_and_methods_of_the_wrong_kind_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        load_config(PRESETS, settings)


def test_a_method_for_environments_among_those_for_pairs_gets_a_warning():
    settings = {"toy": {"methods": ["ilcm", "contrastive"]}}

    assert "takes no pairs" in next(ignored_settings(load_config(PRESETS, settings), settings))


def test_the_download_is_checked_and_a_missing_copy_is_named(tmp_path, monkeypatch):
    (tmp_path / "data.txt").write_bytes(b"measured")
    monkeypatch.setattr(fetch, "SOURCES", {"data.txt": (tmp_path.as_uri(), checksum(b"measured"))})
    job = Plan(PRESETS, {}).fetch()

    run(job, tmp_path)

    assert read_record(tmp_path / job.record).read("data.txt") == b"measured"
    (tmp_path / "data.txt").write_bytes(b"tampered")
    with pytest.raises(InputError, match="not the published file"):
        run(job, tmp_path)
    with pytest.raises(InputError, match=r"holds no data\.txt"):
        run(Plan(PRESETS, {"real": {"folder": "elsewhere"}}).fetch(), tmp_path)


@pytest.mark.slow
def test_real_runs_from_a_local_copy_with_the_makers_graph_and_credits_them(
    third_party_data, tmp_path
):
    folder = third_party_data / "real"
    settings = {
        "real": {"folder": str(folder), "tasks": ["sachs"]},
        "discovery": {"dcdi": {"rounds": 1, "steps": 5}},
    }
    settings["scaling"] = {"enco": {"epochs": 1}}

    for job in Plan(PRESETS, settings, lambda: ["real"]).all_jobs():
        run(job, tmp_path)

    rows = pd.read_csv(tmp_path / "tables/table_real.csv").set_index("method")
    assert (rows.loc["empty", "shd"], len(rows)) == (20, 9)
    assert all("Sachs et al." in path.read_text() for path in tmp_path.glob("tables/table_real.*"))
    data = real.tunnel((folder / "light-tunnel" / real.TUNNEL).read_bytes(), real.INPUTS)
    makers = pd.read_csv(folder / "light-tunnel/adjacency_lt_standard.csv", index_col=0)
    assert np.array_equal(
        data.adjacency(real.TUNNEL_EDGES), makers.loc[data.table.columns, data.table.columns]
    )


def test_the_manuals_commands_and_python_run(wscrl, repository):
    table, z = sampled()
    table.to_csv("runs.csv", index=False)
    text = (repository / "docs/fitting.md").read_text().split("\n## Environments\n")[1]
    blocks = dict(re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL))

    for line in blocks["sh"].splitlines():
        assert wscrl(*line.split()[1:])[0] is None
    exec(blocks["python"], names := {})

    assert mcc(names["z"], z.to_numpy()) > 0.99


def test_a_target_held_at_one_value_or_a_few_clipped_rows_add_no_variable():
    held = sampled(scm=replace(CHAIN, new_variances=np.zeros(3)))[0]
    clipped = sampled()[0]
    clipped.loc[3000::250, "s5"] *= 0.8

    for table in (held, clipped):
        model = CausalRepresentation().fit(table, environment="run")
        assert (len(model.graph_), len(model.graph_.edges)) == (3, 2)


def test_a_column_of_times_is_named():
    table = sampled(rows=300)[0]

    times = 0.1 * table.groupby("run").cumcount()

    with pytest.raises(InputError, match="'time' counts the rows of an environment"):
        CausalRepresentation().fit(table.assign(time=times), environment="run")


def test_labels_that_are_numbers_stay_apart_and_stray_files_are_no_environments(tmp_path):
    table = sampled(rows=60)[0]
    labels = ["1.0", "1.1", "1.10", "20240101120000001", "20240101120000002"]
    table.assign(run=table["run"].map(dict(zip(RUNS, labels, strict=True)))).to_csv(
        "runs.csv", index=False
    )
    (tmp_path / "each/plots").mkdir(parents=True)
    for name in ("a.csv", "b.csv", "c.csv", "targets.csv", "README.md"):
        table.iloc[:60, :6].to_csv(tmp_path / "each" / name, index=False)

    assert read_environments([Path("runs.csv")], Grouping("run"), EVERYTHING).titles == [
        "1",
        *labels[1:],
    ]
    assert read_environments(
        [Path("each")], Grouping(targets=Path("each/targets.csv")), EVERYTHING
    ).titles == ["a", "b", "c"]


@pytest.mark.parametrize(("method", "column"), [("gies", "0"), ("pc", "load")])
def test_discover_names_a_column_that_is_constant_or_copied_in_the_reference(method, column, wscrl):
    table, z = sampled(rows=100)
    z.assign(
        run=table["run"], k=z.eval(column) + (table["run"] != "base") * np.sin(z.index)
    ).to_csv("runs.csv", index=False)
    Path("targets.csv").write_text("environment,target\nheavy,k\nbase,\n")

    error = wscrl(
        "discover",
        "runs.csv",
        "--method",
        method,
        "--environment",
        "run",
        "--targets",
        "targets.csv",
        "--reference",
        "base",
    )[0]

    assert "column 'k' is " in error
