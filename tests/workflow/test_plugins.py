"""Users' methods and datasets, in `wscrl fit` and in the workflow of an installed package."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from logs import machine
from marks import thorough
from stages import run
from systems import sensors
from workflows import REPOSITORY, TINY

from wscrl import CausalRepresentation
from wscrl.config import plugins
from wscrl.config.methods import METHODS
from wscrl.errors import InputError
from wscrl.nn.adam import FlatAdam
from wscrl.pipeline.plan import Plan
from wscrl.training.checkpoints import Checkpoints

METHOD, DATASET = (REPOSITORY / "examples" / n for n in ("slow_features.py", "greenhouse.py"))
FIT = ("fit", "pairs.npz", "--latents", 2, "--out", "model", "--method")
PLAIN = """
from wscrl.plugins import Method
class Mine(Method):
    name = "mine"
    def __init__(self, spec, sizes):
        super().__init__()
    def represent(self, x):
        return {}
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    system = sensors(200, n=2, count=400)
    np.savez("pairs.npz", x=system.x, x_after=system.x_after)
    built_in = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(built_in)
    plugins._load.cache_clear()


@pytest.mark.parametrize("source", [PLAIN.format("1 / 0"), "\n1 / 0"])
def test_a_plugin_that_raises_leaves_its_traceback_in_a_named_log(source, wscrl, tmp_path):
    (tmp_path / "mine.py").write_text(source)

    error = wscrl(*FIT, "mine", "--plugin", "mine.py")[0]

    assert str(tmp_path / "wscrl-plugin.log") in error
    assert 'mine.py", line' in (tmp_path / "wscrl-plugin.log").read_text()


def test_a_wrong_shape_is_told_the_expected_and_the_actual(wscrl, tmp_path):
    (tmp_path / "mine.py").write_text(PLAIN.format("x"))
    (tmp_path / "data.py").write_text(DATASET.read_text().replace("z @ self.sensors", "z[:, 0]"))

    error = wscrl(*FIT, "mine", "--plugin", "mine.py")[0]

    assert "shape (60, 2, 1), not a Tensor of the shape (60, 12)" in error
    plan = Plan(REPOSITORY / "config/presets", {"plugins": "data.py"})
    with pytest.raises(ValueError, match=r"observe must .* \(100000, 3\), not .* \(100000,\)"):
        run(plan.generate("own-greenhouse"), tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.encoder(x)[..., None]", "self.encoder(x)", "represent must return"),
        ("(x, x_after, generator)}", "(x, x_after, generator)[None]}", "of the shape (), not"),
        ("def infer_targets", "def unused", "needs targets"),
        ("    def loss(", "    def observe(self, z): return z\n    def loss(", "observe must"),
    ],
)
def test_a_broken_contract_is_named_before_any_step(old, new, message, wscrl, monkeypatch):
    Path("mine.py").write_text(METHOD.read_text().replace(old, new))
    monkeypatch.delattr(FlatAdam, "step")

    assert message in wscrl(*FIT, "slow-features", "--plugin", "mine.py")[0]


def test_what_is_learned_outside_buffers_is_refused(wscrl):
    learner = "    shift = 0\n    def begin(self, pairs, generator): self.shift = 1\n"
    Path("mine.py").write_text(PLAIN.format("x[:, :2, None] + self.shift") + learner)

    assert "once saved and loaded" in wscrl(*FIT, "mine", "--plugin", "mine.py")[0]


def test_an_edited_plugin_starts_afresh_and_its_dropout_is_off_afterwards(wscrl):
    brief = METHOD.read_text().replace("stop=spec.steps", "stop=20")
    failing = "    def conclude(self, pairs, generator): 1 / 0\n    def loss("
    Path("old.py").write_text(brief.replace("    def loss(", failing))
    wider = brief.replace("spec.width", "8")
    Path("new.py").write_text(wider.replace("nn.SiLU()", "nn.Dropout(0.5)"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "due", lambda self: True)
        assert "ZeroDivisionError" in wscrl(*FIT, "slow-features", "--plugin", "old.py")[0]
    assert any(Path(".model.unfinished").iterdir())
    assert wscrl(*FIT, "slow-features", "--plugin", "new.py")[0] is None

    model, x = CausalRepresentation.load("model"), np.load("pairs.npz")["x"]
    assert np.array_equal(model.transform(x), model.transform(x))
    with pytest.raises(InputError, match="already has the name 'slow-features'"):
        plugins.load_plugins(["old.py", "new.py"])


def test_an_entry_points_method_fits_and_applies_by_its_name(wscrl, tmp_path, monkeypatch):
    (tmp_path / "my_package.py").write_text(PLAIN.format("x[:, :2, None]"))
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[wscrl.methods]\nfirst-two = my_package:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)

    assert wscrl(*FIT, "first-two")[0] is None
    assert wscrl("apply", "model", "pairs.npz", "--out", "codes.npz")[0] is None

    x = np.load("pairs.npz")["x"][:, :2]
    np.testing.assert_allclose(np.load("codes.npz")["z"], (x - x.mean(0)) / x.std(0), atol=1e-4)
    assert "valid methods: ilcm," in wscrl("fit", "pairs.npz", "--out", "m", "--method", "nope")[0]


def test_a_plugins_method_joins_the_experiments_with_the_same_data_and_seeds():
    plan = Plan(REPOSITORY / "config/presets", {"plugins": [str(METHOD)]})

    for experiment in ("toy", "causalcircuit", "scaling", "frontier"):
        fits = [n for n in plan.collect(experiment).needs if n.endswith("fit.json")]
        other = "/ilcm-plus/" if experiment == "frontier" else "/ilcm/"
        ours = {name.replace("/slow-features/", other) for name in fits if "slow-features" in name}
        assert ours == {name for name in fits if other in name} != set()


def test_changed_files_rerun_their_dataset_and_an_export_reads_back(wscrl, tmp_path):
    def job(file):
        settings = {"own": {"data": {"mine": {"files": file, "latents": 2}}}}
        return Plan(REPOSITORY / "config/presets", settings).generate("own-mine")

    toy = Plan(REPOSITORY / "config/presets", yaml.safe_load(TINY.read_text())).generate("toy")
    run(toy, tmp_path / "results")
    assert wscrl("export", "results/data/toy", "--out", "toy.npz")[0] is None
    run(job("toy.npz"), tmp_path / "results")
    assert wscrl("export", "results/data/own-mine", "--out", "again.npz")[0] is None

    first, again = dict(np.load("toy.npz")), np.load("again.npz")
    assert first["splits"].tolist() == [500, 200, 200]
    for key in ("z", "z_after", "target", "adjacency", "variables", "splits"):
        np.testing.assert_array_equal(again[key], first[key])
    before = job("toy.npz").digest()
    np.savez("toy.npz", **first | {"x": -first["x"]})
    assert job("toy.npz").digest() != before


@pytest.mark.slow
def test_an_installed_wheel_without_the_extras_runs_users_data_and_methods(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site := tmp_path / "site")
    (site / "sitecustomize.py").write_text("import sys\nsys.modules.update(bpy=None, mujoco=None)")
    for example in (METHOD, DATASET):
        shutil.copy(example, tmp_path)
    tiny = yaml.safe_load(TINY.read_text())
    own = tiny["toy"] | {"methods": ["pair-lines"]}
    own["data"] = {"sensors": {"files": "pairs.npz", "latents": 2}}
    settings = tiny | {"seeds": [0], "plugins": [METHOD.name, DATASET.name], "own": own}
    Path("mine.yaml").write_text(yaml.safe_dump(settings))

    def reproduce(*arguments):
        words = [Path(sysconfig.get_path("scripts"), "wscrl"), "reproduce", *arguments]
        done = subprocess.run(
            [*words, "--configfile", "mine.yaml"],
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr

    status, output = reproduce("own")
    assert status == 0, output
    assert str(site / "wscrl_workflow") in output
    table = Path("results/quick/tables/table2.md").read_text().splitlines()
    assert [("not available" in row) for row in table if "slow-features" in row] == [True, False]
    metrics = pd.read_csv("results/quick/metrics.csv").query("metric == 'mcc'")
    assert metrics[["dataset", "method"]].to_numpy().tolist() == [
        ["own-greenhouse", "pair-lines"],
        ["own-greenhouse", "slow-features"],
    ]
    status, output = reproduce("--dry-run", "all")
    assert (status, "rule render" in output, "dataset=toy" in output) == (0, False, True), output
    assert "Leaving out causal3dident. Blender is missing" in output
    status, output = reproduce("figure9")
    assert status
    assert "wscrl[render]" in output
    assert "Traceback" not in output


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", thorough("git")])
def test_an_installed_package_fits_all_three_kinds_of_data(source, tmp_path):
    if source == "wheel":
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
        subprocess.run(build, cwd=REPOSITORY, check=True)
    package = next(tmp_path.glob("*.whl"), f"git+{REPOSITORY.as_uri()}")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", site := tmp_path / "site", package], check=True)
    system = sensors(0, n=2, count=6000, rates=[1, 1, 1])
    np.savez("paired.npz", x=system.x, x_after=system.x_after)
    z = np.random.default_rng(0).normal(size=(6000, 2)) + 2 * np.eye(3)[system.target, 1:]
    np.savez("unpaired.npz", x=z @ [[1, 2, 0], [1, -1, 3]], environment=system.target)

    machine(1500)[0].to_csv("log.csv", index=False)

    def python(*words):
        variables = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *words], env=variables, text=True)

    assert str(site) in python("-c", "import wscrl; print(wscrl.__file__)")
    for words, latents in {
        "paired.npz": 2,
        "unpaired.npz --reference 0": 2,
        "log.csv --time time --action did": 3,
    }.items():
        out = words.partition(".")[0]
        found = python(site / "bin/wscrl", "fit", *words.split(), "--out", out, "--json")
        assert json.loads(found)["latents"] == latents
        assert Path(out, "diagnostics.html").exists()
