"""Stored results are what they claim to be, and survive until their replacement is whole."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from marks import thorough
from stages import RUN, run, tiny_plan
from workflows import REPOSITORY, files_in, local_rules, planned, snakemake, start, wait_for

from wscrl import CausalRepresentation
from wscrl.checkout import PRESETS, SOURCE_ROOT
from wscrl.pipeline import previous
from wscrl.pipeline.jobs import KINDS
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.staleness import is_stale

FIT = "results/quick/runs/toy/ilcm/seed-0/fit.json"
MODEL = REPOSITORY / "tests/stored/model-2/environments"


@pytest.mark.parametrize("stage", KINDS)
def test_verify_reads_the_records_of_every_stage(stage, wscrl, tmp_path):
    path = tmp_path / "results/quick" / KINDS[stage].pattern.replace("{", "").replace("}", "")
    (tmp_path / "results/quick/logs").mkdir(parents=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("garbage")

    error, output, _ = wscrl("verify", tmp_path / "results/quick")

    assert error
    assert f"corrupt: {path}" in output


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    plan, root = tiny_plan(REPOSITORY), tmp_path_factory.mktemp("finished") / "quick"
    for job in plan.all_jobs():
        run(job, root)
    return plan, root


@pytest.mark.parametrize("damage", [lambda old: old[:-9], lambda old: old[:-9] + bytes(9)])
@pytest.mark.parametrize(
    ("job_of", "name"),
    [
        (lambda plan: plan.fit(*RUN), "model.safetensors"),
        (lambda plan: plan.summarise(), "metrics.csv"),
        (lambda plan: plan.generate("toy"), "train-observations-0.safetensors"),
    ],
)
def test_a_damaged_file_is_not_up_to_date(job_of, name, damage, finished):
    plan, root = finished
    path = (root / job_of(plan).record).with_name(name)
    content, times = path.read_bytes(), path.stat()

    path.write_bytes(damage(content))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert is_stale(root, job_of(plan))
    path.write_bytes(content)
    assert not is_stale(root, job_of(plan))


@pytest.mark.slow
@pytest.mark.parametrize("stop", [thorough(signal.SIGINT), signal.SIGKILL])
def test_a_trial_that_is_stopped_leaves_the_finished_model_and_retrains_nothing(stop, tmp_path):
    snakemake(tmp_path, FIT)
    log = tmp_path / "results/quick/logs/runs/toy/ilcm/seed-0/fit.log"
    log.unlink()
    before = files_in(tmp_path)
    before.pop("quick/settings.json")

    endless = ["--config", "toy={training: {steps: 10000000}}"]
    trial = start(tmp_path, FIT, *endless, output=subprocess.DEVNULL)
    wait_for(lambda: log.exists() and "phase 1" in log.read_text(), trial)
    os.killpg(trial.pid, stop)
    trial.wait()
    if stop == signal.SIGINT:
        assert before.items() <= files_in(tmp_path).items()
        assert planned(tmp_path, FIT) == {}

    assert "Nothing to be done" in snakemake(tmp_path, FIT, "--verbose")
    assert before.items() <= files_in(tmp_path).items()
    assert not [name for name in files_in(tmp_path) if ".previous" in name]


EDITING = """
import os, sys
from pathlib import Path
from wscrl.pipeline import plan
path, job = Path(sys.argv[1]), sys.stdin.read()
original = path.read_text()
path.write_text(original + "\\nEDITED = 1\\n")
import wscrl.pipeline.stages.generate, wscrl.data.datasets.toy
from wscrl.config.plugins import load_for_job
load_for_job()
path.write_text(original)
from wscrl.pipeline.runner import run_stage
run_stage(job, 1, Path("job.log"))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("wscrl/data/datasets/toy.py", True),
        thorough("slow_features.py", True),
        ("wscrl/nn/conv.py", False),
    ],
)
def test_code_that_is_edited_and_restored_during_a_run_is_not_taken_for_the_original(
    file, expected, tmp_path
):
    shutil.copytree(SOURCE_ROOT / "wscrl", tmp_path / "wscrl")
    plugin = shutil.copy(REPOSITORY / "examples/slow_features.py", tmp_path)
    job = Plan(PRESETS, {"toy": {"pairs": {"train": 100}}}).generate("toy")
    planned_at = max(path.stat().st_ctime_ns for path in tmp_path.rglob("*"))
    variables = {"WSCRL_PLANNED_AT": str(planned_at), "WSCRL_PLUGINS": json.dumps([str(plugin)])}
    if not expected:
        variables.pop("WSCRL_PLUGINS")

    subprocess.run(
        [sys.executable, "-c", EDITING, tmp_path / file],
        input=job.model_dump_json(),
        text=True,
        cwd=tmp_path,
        env=os.environ | variables,
        check=True,
    )

    assert is_stale(tmp_path / "results/quick", job) == expected


@pytest.mark.parametrize("key", ["names", "variables"])
def test_two_names_swapped_in_a_models_facts_are_noticed(key, tmp_path):
    CausalRepresentation.load(MODEL).save(tmp_path / "model")
    facts = json.loads((path := tmp_path / "model/model.json").read_text())
    path.write_text(json.dumps(facts).replace(", ", ",\r\n"))
    CausalRepresentation.load(tmp_path / "model")

    facts[key][:2] = facts[key][1::-1]
    path.write_text(json.dumps(facts))

    with pytest.raises(ValueError, match=r"model\.json is damaged or was edited"):
        CausalRepresentation.load(tmp_path / "model")


def test_overwriting_a_model_on_a_full_volume_of_its_own_keeps_the_old_one(tmp_path):
    (volume := tmp_path / "model").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", volume]).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    try:
        CausalRepresentation.load(MODEL.with_name("pairs")).save(volume)
        (volume / "ballast").write_bytes(bytes(shutil.disk_usage(volume).free))
        before = {path: path.read_bytes() for path in volume.iterdir()}

        with pytest.raises(OSError, match="No space left"):
            CausalRepresentation.load(MODEL).save(volume, overwrite=True)

        assert {path: path.read_bytes() for path in volume.iterdir()} == before
    finally:
        subprocess.run(["umount", volume], check=True)


def test_downloads_run_where_there_is_a_network():
    assert {"download", "fetch", "fetch_photographs"} <= local_rules()
    assert "fit" not in local_rules()


def test_files_in_folders_below_a_record_are_kept_and_put_back(finished, tmp_path):
    plan, root = finished[0], shutil.copytree(finished[1], tmp_path / "results/quick")
    record, before = plan.summarise().record, files_in(tmp_path)

    previous.set_aside(root, record)
    for name in (record, "metrics.csv", "tables/scorecard.md"):
        (root / name).unlink()
    previous.put_back(root, record)

    assert files_in(tmp_path) == before
    assert not (root / previous.PREVIOUS).exists()


def test_no_test_runs_beside_the_users_results():
    assert not REPOSITORY.samefile(".")
