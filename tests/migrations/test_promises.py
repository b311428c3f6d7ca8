"""What earlier releases stored opens whole, and what was written against them runs unchanged."""

import json
import shutil

import numpy as np
import pytest
import torch
from stages import run
from systems import sensors
from workflows import REPOSITORY

import wscrl as package
from wscrl import plugins
from wscrl.checkout import PRESETS
from wscrl.cli.app import app
from wscrl.config.methods import METHODS
from wscrl.config.root import Config
from wscrl.data.kinds import Pairs
from wscrl.io.store.layout import read_codes
from wscrl.io.store.records import read_record
from wscrl.io.store.shards import read_observations
from wscrl.pipeline.folders import read_settings
from wscrl.pipeline.plan import TARGETS, Plan
from wscrl.pipeline.stages.fit import encode
from wscrl.pipeline.stages.models import load_method

STORED = REPOSITORY / "tests/stored/version-2"
RELEASED = json.loads((STORED / "interface.json").read_text())


@pytest.mark.parametrize(
    "method", ["ilcm", "dvae", "beta-vae", "elcm", "ilcm-plus", "pair-lines", "raw"]
)
def test_a_stored_run_gives_its_codes(method):
    fit = read_record(STORED / f"quick/runs/toy/{method}/seed-0/fit.json")
    arrays = read_observations(read_record(STORED / "quick/data/toy/manifest.json"), "test")

    codes = encode(load_method(fit), Pairs(*(torch.from_numpy(arrays[k]) for k in Pairs.keys)))

    stored = read_codes(fit, "test")
    assert codes.keys() == stored.keys()
    for key, values in stored.items():
        np.testing.assert_allclose(codes[key], values, atol=1e-3, rtol=1e-3)


def test_a_stored_results_folder_verifies_exports_and_feeds_later_jobs(wscrl, tmp_path):
    root = shutil.copytree(STORED / "quick", tmp_path / "results/quick")
    plan = Plan(PRESETS, read_settings(root), whole=True)
    score = plan.score("toy", "ilcm-plus", 0)
    stored = read_record(root / score.record).content

    error, output, _ = wscrl("verify", root)
    run(score, root)

    assert (error, "stale by their code alone" in output) == (None, True)
    assert read_record(root / score.record).content["metrics"] == pytest.approx(stored["metrics"])
    assert wscrl("export", root / "data/toy", "--out", tmp_path / "toy.npz")[0] is None
    assert package.load_scm(root / "runs/toy/ilcm/median").sample(5).shape == (5, 2)


def test_every_released_name_target_and_key_still_exists():
    def keys(schema):
        return {f"{name}.{key}" for name, part in schema.items() for key in part["properties"]}

    schema = Config.model_json_schema()

    assert {*RELEASED["names"]} <= {*package.__all__, *plugins.__all__}
    assert {*RELEASED["targets"]} <= {*TARGETS}
    assert {*RELEASED["methods"]} <= METHODS.keys()
    assert {*RELEASED["keys"]} <= keys(schema["$defs"] | {"Config": schema})


@pytest.mark.parametrize("words", RELEASED["commands"], ids=" ".join)
def test_the_released_manuals_commands_still_parse(words):
    app.parse_args(words, exit_on_error=False)


@pytest.mark.slow
@pytest.mark.parametrize("block", RELEASED["python"], ids=["scm", "own data", "sortability"])
def test_the_released_manuals_python_runs_unchanged(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "quick", "results/quick")
    system = sensors(0, n=2, count=600)
    np.savez("pairs.npz", x=system.x, x_after=system.x_after)

    exec(block, names := {})

    assert {"scm", "model", "data"} & names.keys()


def test_the_released_plug_ins_are_those_that_test_plugins_runs():
    for name in ("greenhouse.py", "slow_features.py"):
        released, now = (folder / "examples" / name for folder in (STORED, REPOSITORY))
        assert released.read_bytes() == now.read_bytes()
