"""Plug-ins with their own graph or program, in a comparison; and the table of a sweep."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from logs import machine
from stages import run
from systems import ranges, sensors
from workflows import REPOSITORY, TINY

from wscrl import CausalRepresentation
from wscrl.checkout import PRESETS
from wscrl.config import plugins
from wscrl.config.base import merge
from wscrl.config.methods import METHODS
from wscrl.errors import InputError
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.verify import verify

ROOT = Path("results/quick")
WITH_GRAPH = """
import torch
from wscrl.plugins import Method
class Mine(Method):
    name = "mine"
    kinds = ("pairs", "environments", "series")
    def __init__(self, spec, sizes):
        super().__init__()
    def represent(self, x):
        return x[:, :2, None]
    def learned_graph(self):
        return torch.tensor({})
"""
# It needs no library, so it starts at once.
PROGRAM = """
import csv, json, pathlib, sys
folder = pathlib.Path(sys.argv[1])
task = json.loads((folder / "settings.json").read_text())
files = sorted(path.name for path in folder.iterdir())
header = open(folder / "train.csv").readline()
pathlib.Path(task["kind"] + ".seen").write_text(json.dumps([task, files, header]))
n = task["variables"]
rows = [row[:n] for row in csv.reader(open(folder / "test.csv"))][1:]
csv.writer(open(folder / "codes.csv", "w")).writerows([[f"z{i}" for i in range(n)], *rows])
graph = "source,target,lag\\nz0,z1,2" if task["kind"] == "series" else "source,target\\nz0,z1"
(folder / "graph.csv").write_text(graph)
"""
SCALING = {"comparison": {"methods": ["program", "pair-lines"]}, "seeds": [0]}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    built_in = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(built_in)
    plugins._load.cache_clear()


def plan_of(target, **settings):
    return Plan(PRESETS, merge(yaml.safe_load(TINY.read_text()), settings), lambda: [target])


def make(target, **settings):
    jobs = plan_of(target, **settings).all_jobs()
    for job in jobs:
        run(job, ROOT)
    return jobs


def declare(program=PROGRAM, **fields):
    Path("program.py").write_text(program)
    command = shlex.join([sys.executable, "-S", str(Path("program.py").resolve())])
    Path("program.yaml").write_text(
        yaml.safe_dump({"name": "program", "command": command} | fields)
    )
    plugins._load.cache_clear()
    return {"plugins": ["program.yaml"]}


def fit_with(graph, kind):
    Path("mine.py").write_text(WITH_GRAPH.format(graph))
    plugins.load_plugins(["mine.py"])
    model = CausalRepresentation(2, method="mine")
    if kind == "pairs":
        system = sensors(0, n=2, count=400)
        return model.fit(system.x, system.x_after)
    if kind == "series":
        return model.fit(machine(1000)[0], time="time", action="did")
    x, environment, _ = ranges(0, count=100)
    return model.fit(x, environment=environment, reference=0)


@pytest.mark.parametrize("kind", ["pairs", "environments", "series"])
def test_a_plugins_own_graph_is_the_models(kind):
    edge, none = [[0, 0], [1, 0]], [[0, 0], [0, 0]]

    model = fit_with([none, none, edge] if kind == "series" else edge, kind)

    assert [*model.graph_.edges(data="lag")] == [("z1", "z0", 2 if kind == "series" else None)]


@pytest.mark.parametrize(
    ("graph", "message"),
    [([[0, 1], [1, 0]], "cycle"), ([[0, 0.3], [0, 0]], "Threshold"), ([0, 1], r"shape \(2, 2\)")],
)
def test_a_graph_that_is_no_dag_is_refused(graph, message):
    with pytest.raises(InputError, match=message):
        fit_with(graph, "pairs")


@pytest.mark.slow
def test_a_command_sees_only_observations_and_is_scored_on_every_kind_of_data():
    settings = declare(kinds=["pairs", "environments", "series"], settings={"steps": 5})
    comparison = {
        "datasets": ["scaling-*", "environments-*", "sequences-*"],
        "methods": ["program", "pair-lines", "score-differences", "innovations"],
        "caption": '50% of $x_1$ & "λ"',
    }

    jobs = make("comparison", **settings, seeds=[3], comparison=comparison)

    seen = {path.stem: json.loads(path.read_text()) for path in Path().glob("*.seen")}
    task = {"format_version": 1, "variables": 3, "seed": 3, "settings": {"steps": 5}}
    for kind, last in (
        ("pairs", "x2_after"),
        ("environments", "environment"),
        ("series", "episode"),
    ):
        assert seen[kind][:2] == [task | {"kind": kind}, ["settings.json", "test.csv", "train.csv"]]
        assert (seen[kind][2].startswith("x0,x1,"), seen[kind][2].strip().split(",")[-1]) == (
            True,
            last,
        )
    scores = pd.read_csv(ROOT / "tables/table_comparison.csv").set_index(
        ["method", "metric", "block"]
    )
    ours, floor = (scores["mean"].sort_index()[name, "mcc"] for name in ("program", "floor"))
    assert ours["Pairs"] == pytest.approx(floor["Pairs"], abs=1e-5)
    assert scores["mean"].notna().all()
    latex = (ROOT / "tables/table_comparison.tex").read_text()
    assert r"\caption{50\% of $\$$x\_\allowbreak{}1$\$$ \& ``$\lambda$''. Mean" in latex
    assert ("too few runs to tell" in latex, "textbf" in latex) == (True, False)
    assert verify(ROOT, jobs).problems == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n = task", "sys.exit('no licence')\nn = task", "status 1:\nno licence"),
        ('"codes.csv"', '"other.csv"', "wrote no codes.csv"),
        ("[1:]", "[2:]", "must have the 200 rows"),
        ('f"z{i}"', 'f"z{i + 1}"', "lacks the column z0"),
        ('\\nz0,z1"', '\\nz0,z7"', "the node 'z7'"),
        ('\\nz0,z1"', '\\nz0,z1\\nz1,z0"', "has a cycle"),
    ],
)
def test_a_commands_mistake_is_named(old, new, message):
    plan = plan_of("scaling", **declare(PROGRAM.replace(old, new)))
    run(plan.generate("scaling-n3-d0"), ROOT)

    with pytest.raises(InputError, match=message):
        run(plan.fit("scaling-n3-d0", "program", 0), ROOT)


def test_a_commands_finder_also_runs_on_a_task_and_excludes_its_own_graph(monkeypatch):
    paired = PROGRAM.replace("row[:n] for", "row[:n] + row[-n:] + ['1'] for").replace(
        "range(n)], *rows", "range(n)] + [f'z{i}_after' for i in range(n)] + ['target'], *rows"
    )
    trust = {"families": ["exact"], "systems": 1}
    plan = plan_of("trust", **declare(paired, finder="paired"), trust=trust)
    run(plan.generate("trust-exact-d0"), ROOT)
    with pytest.raises(InputError, match="has a finder and writes a graph"):
        run(job := plan.fit("trust-exact-d0", "program", 0), ROOT)
    Path("program.py").write_text(paired.replace("graph.csv", "unread.csv"))
    monkeypatch.setattr(
        "wscrl.evaluation.finders.paired.find_graph",
        lambda z, z_after, target: np.eye(z.shape[1], k=1, dtype=bool),
    )

    run(job, ROOT)

    graph = json.loads((ROOT / job.record).read_text())["content"]["graph"]
    assert graph == np.eye(len(graph), k=1).tolist()


def test_a_command_that_diverges_counts_as_failed_and_not_as_missing():
    broken = PROGRAM.replace("row[:n] for", "['nan'] * n for")

    make("table_comparison", **declare(broken), **SCALING)

    table = pd.read_csv(ROOT / "tables/table_comparison.csv").set_index(["method", "metric"])
    assert table["mean"]["program", "mcc"] == 0
    assert np.isnan(table["mean"]["program", "shd"])
    assert "program (1 failed)" in (ROOT / "tables/table_comparison.md").read_text()


def test_a_conda_file_is_built_once_and_an_edit_of_any_file_reruns(monkeypatch):
    Path("bin").mkdir()
    Path("bin/micromamba").write_text(
        f'#!/bin/sh\necho "$1" >> {Path("calls").resolve()}\n'
        'if [ "$1" = env ]; then mkdir "$5"; else shift 3; exec "$@"; fi\n'
    )
    Path("bin/micromamba").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    Path("env.yaml").write_text("dependencies: [python]")
    settings = declare(conda="env.yaml")

    def code():
        plugins._load.cache_clear()
        return plan_of("scaling", **settings).fit("scaling-n3-d0", "program", 0).code

    make("table_comparison", **settings, **SCALING | {"seeds": [0, 1]})

    assert Path("calls").read_text().split() == ["env", "run", "run"]
    codes = [code()]
    for name in ("env.yaml", "program.py", "program.yaml"):
        Path(name).write_text(Path(name).read_text() + "\n# Edited.")
        codes.append(code())
    assert len({*codes}) == 4


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"conda": "none.yaml"}, "does not exist"),
        ({"name": "ilcm"}, "is taken"),
        ({"comand": "x"}, "did you mean 'command'"),
        ({"command": "'open"}, "No closing quotation"),
    ],
)
def test_a_bad_declaration_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        plan_of("scaling", **declare(**fields))


def test_the_example_in_r_is_declared_with_its_files():
    plugins.load_plugins([str(REPOSITORY / "examples/command/varimax.yaml")])

    files = METHODS["varimax"].command.files

    assert [path.name for path in files] == ["varimax.yaml", "varimax.R", "environment.yaml"]
    with pytest.raises(InputError, match="Run it in the workflow"):
        CausalRepresentation(method="varimax").fit(np.eye(3), np.eye(3))


@pytest.mark.slow
def test_the_sweeps_table_has_each_setting_and_marks_the_one_that_the_sweep_keeps():
    rates = [1e-5, 0.01]
    settings = {"seeds": [0], "toy": {"per_method": {"beta-vae": {"learning_rate": rates}}}}

    jobs = make("table_sweep", **settings)
    run(whole := plan_of("toy", **settings).fit("toy", "beta-vae", 0), ROOT)

    table = pd.read_csv(ROOT / "tables/table_sweep.csv").query("method == 'beta-vae'")
    fit = json.loads((ROOT / whole.record).read_text())["content"]
    assert [*table["setting"]] == [f"learning_rate: {rate}" for rate in rates]
    assert [*table["validation_loss"]] == pytest.approx(fit["sweep_losses"])
    assert [*table["kept"]] == [rate == fit["settings"]["learning_rate"] for rate in rates]
    assert table["disentanglement"].nunique() == 2
    assert verify(ROOT, jobs).problems == []
    assert "has a list of values" in plan_of("table_sweep").obstacle("table_sweep")


@pytest.mark.slow
def test_a_sweep_over_a_loss_weight_is_shown_with_none_kept():
    source = Path(shutil.copy(REPOSITORY / "examples/slow_features.py", "weighted.py"))
    text = source.read_text().replace("width: int = 32", "width: int = 32\n    weight: float = 1")
    text = text.replace(
        "        self.phases", "        self.weight = spec.weight\n        self.phases"
    )
    source.write_text(text.replace("+ (z.T.cov()", "+ self.weight * (z.T.cov()"))
    toy = {"per_method": {"slow-features": {"weight": [1.0, 0.0]}}}

    make("table_sweep", plugins=[source.name], seeds=[0], toy=toy)

    table = pd.read_csv(ROOT / "tables/table_sweep.csv").query("method == 'slow-features'")
    assert (table["mcc"].count(), table["kept"].count()) == (2, 0)
    assert "weight is a part of slow-features's" in (ROOT / "tables/table_sweep.md").read_text()
