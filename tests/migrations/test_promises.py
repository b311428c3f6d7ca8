"""What earlier releases stored opens whole, and what was written against them runs unchanged."""

import json
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from stages import run
from systems import sensors
from workflows import REPOSITORY

import wscrl as package
from wscrl import plugins
from wscrl.checkout import PRESETS
from wscrl.cli.app import app
from wscrl.config.base import Spec, fingerprint
from wscrl.config.loading import load_config
from wscrl.config.methods import METHODS
from wscrl.config.root import Config
from wscrl.data.kinds import Pairs
from wscrl.io.store.layout import read_codes
from wscrl.io.store.records import read_record, sealed
from wscrl.io.store.shards import read_observations
from wscrl.migrations.records import is_retired
from wscrl.migrations.settings import FIRST_SETTINGS
from wscrl.pipeline.folders import read_settings
from wscrl.pipeline.plan import TARGETS, Plan
from wscrl.pipeline.stages.fit import encode
from wscrl.pipeline.stages.models import load_method

STORED = REPOSITORY / "tests/stored/version-2"
RELEASED = json.loads((STORED / "interface.json").read_text())
# It has records of the stages trial, contest and measure.
BEFORE_TASKS = REPOSITORY / "tests/stored/results-08b6d82"


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(BEFORE_TASKS / "quick", tmp_path / "results/quick")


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


def test_a_folder_with_retired_stages_verifies_compares_and_exports(wscrl, earlier):
    records = [path for path in earlier.rglob("*.json") if path.name != "settings.json"]

    error, output, _ = wscrl("verify", earlier, "--json")
    (found,) = json.loads(output).values()
    (status,) = json.loads(wscrl("status", earlier, "--json")[1]).values()
    compared = json.loads(wscrl("compare", BEFORE_TASKS / "quick", earlier, "--json")[1])

    assert {read_record(path).job["stage"] for path in records} >= {"trial", "contest", "measure"}
    assert (error, found["problems"], found["records"]) == (None, [], len(records))
    assert (status["failed"], status["waiting"] > 0) == (0, True)
    assert {row["b_is"] for row in compared["rows"]} == {"matches"}
    assert wscrl("export", earlier / "data/toy", "--out", "toy.npz")[0] is None
    assert np.load("toy.npz")["x"].shape == (700, 2)


def test_damage_to_a_retired_record_is_still_found(wscrl, earlier):
    path = earlier / "trust/exact-0.json"
    path.write_text(path.read_text().replace('"right": true', '"right": false'))

    assert "trust/exact-0.json is damaged" in wscrl("verify", earlier)[1]


@pytest.mark.slow
def test_a_run_over_that_folder_loses_nothing_and_gives_its_numbers_again(wscrl, earlier):
    before = {path: path.read_bytes() for path in earlier.rglob("*") if path.is_file()}
    retired = [path for path in before if is_retired(path.relative_to(earlier).as_posix())]
    command = [sys.executable, "-m", "snakemake", "-s", REPOSITORY / "Snakefile", "--cores", "1"]
    command += ["toy", "trust", "environments", "--configfile", BEFORE_TASKS / "config.yaml"]

    subprocess.run([*command, "--config", "trust={data_seed: 0}"], check=True)

    assert [path for path in before if not path.exists()] == []
    assert len(retired) == 4
    assert all(path.read_bytes() == before[path] for path in retired)
    assert wscrl("verify", earlier)[0] is None
    for name in ("tables/table_trust.csv", "tables/table_environments.csv"):
        old, new = (pd.read_csv(root / name) for root in (BEFORE_TASKS / "quick", earlier))
        pd.testing.assert_frame_equal(new.drop(columns="data_seed"), old, atol=1e-3)


def test_a_record_of_a_renamed_stage_is_that_of_the_same_job(tmp_path):
    job = Plan(PRESETS, {}).decode_traversals("causalcircuit", "ilcm")
    as_written = job.model_dump(mode="json", exclude={"code"}) | {"stage": "depict"}
    digest = fingerprint(json.dumps(as_written, separators=(",", ":")))
    fields = {"format_version": 2, "job": as_written | {"code": job.code}, "digest": digest}
    fields |= {part: {} for part in ("inputs", "files", "content", "provenance")}
    (tmp_path / "depict.json").write_bytes(sealed(fields))

    record = read_record(tmp_path / "depict.json")

    assert (record.job, record.digest) == (job.model_dump(mode="json"), job.digest())


def test_every_spec_with_first_settings_still_has_that_name_and_those_settings():
    def below(spec):
        return [spec, *(each for child in spec.__subclasses__() for each in below(child))]

    specs = {each.__name__: each for each in below(Spec) if each.__module__.startswith("wscrl.")}

    for name, keys in FIRST_SETTINGS.items():
        assert keys <= specs[name].model_fields.keys(), name


def test_every_released_name_target_and_key_still_exists():
    schema = Config.model_json_schema()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part["properties"]}

    assert {*RELEASED["names"]} <= {*package.__all__, *plugins.__all__}
    assert {*RELEASED["targets"]} <= {*TARGETS}
    assert {*RELEASED["methods"]} <= METHODS.keys()
    assert {key.partition(".")[2] for key in RELEASED["keys"]} <= keys
    # An unknown key is refused, so these whole configurations pin each key's place.
    for folder in (STORED, BEFORE_TASKS):
        assert load_config(PRESETS, read_settings(folder / "quick"), whole=True).preset == "quick"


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


@mock.patch.dict(METHODS)
def test_the_released_plug_ins_still_make_a_dataset_and_fit_it(tmp_path):
    own = {"pairs": {"train": 500, "validation": 100, "test": 100}, "training": {"steps": 20}}
    files = [str(path) for path in sorted(STORED.glob("examples/*.py"))]
    plan = Plan(PRESETS, {"plugins": files, "own": own})
    fit = plan.fit("own-greenhouse", "slow-features", 0)

    for job in (*plan.needs_of(fit), fit):
        run(job, tmp_path)

    codes = read_codes(read_record(tmp_path / fit.record), "test")["z"]
    assert len(codes) == 100
    assert np.isfinite(codes).all()
