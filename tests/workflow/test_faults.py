"""The real workflow under kills, a full disk and damaged files."""

import os
import random
import shutil
import signal
import subprocess

import pytest
from kills import ARGUMENTS, JOBS, kill_during, seconds_of
from marks import thorough
from workflows import differences, files_in, snakemake, start, wait_for

pytestmark = pytest.mark.slow

FIT = "results/quick/runs/toy/ilcm/seed-{}/fit.json"
MORE_SEEDS = [FIT.format(1), *ARGUMENTS[1:], "seeds=[0, 1]"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uninterrupted")
    snakemake(folder, *ARGUMENTS)
    return folder


def results_in(folder):
    """Without what says how far a run has come."""
    files = files_in(folder).items()
    return {
        name: content for name, content in files if not name.endswith((".attempt", "settings.json"))
    }


def test_kills_in_generation_training_and_assembly_change_no_byte(reference, tmp_path, wscrl):
    chance = random.Random(0)

    for job in (JOBS["generation"][0], JOBS["training"][0], JOBS["assembly"][2]):
        kill_during(tmp_path, job, chance.random() * seconds_of(reference, job))
        assert wscrl("verify", tmp_path)[0] is None
    snakemake(tmp_path, *ARGUMENTS)

    assert differences(reference, tmp_path) == []


def test_ctrl_c_keeps_a_checkpoint_and_status_tells_the_story(reference, tmp_path, wscrl):
    arguments = [FIT.format(0), *ARGUMENTS[1:]]
    log = tmp_path / "results/quick/logs/runs/toy/ilcm/seed-0/fit.log"
    workflow = start(tmp_path, *arguments, output=subprocess.DEVNULL)
    wait_for(lambda: log.exists() and "phase 2" in log.read_text(), workflow)
    os.killpg(workflow.pid, signal.SIGSTOP)
    running = wscrl("status", tmp_path)[1]
    os.killpg(workflow.pid, signal.SIGINT)
    os.killpg(workflow.pid, signal.SIGCONT)
    workflow.wait()
    wait_for(lambda: "stopped by" in log.read_text())
    stopped = wscrl("status", tmp_path)[1]

    assert "running: runs/toy/ilcm/seed-0/fit" in running
    assert "failed: runs/toy/ilcm/seed-0/fit" in stopped
    assert "stopped by SIGINT" in stopped
    assert f"log: {log}" in stopped
    snakemake(tmp_path, *arguments)
    assert "resuming after step" in log.read_text()
    assert files_in(tmp_path).items() <= files_in(reference).items()


@pytest.mark.parametrize("damage", [thorough("truncated"), "flipped"])
def test_a_damaged_shard_is_named_and_made_again(damage, reference, tmp_path, wscrl):
    folder = shutil.copytree(reference, tmp_path / "copy")
    shard = folder / "results/quick/data/toy/train-observations-0.safetensors"
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content if damage == "flipped" else shard.read_bytes()[:-1000])

    assert f"corrupt: {shard}" in wscrl("verify", folder)[1]
    snakemake(folder, *MORE_SEEDS)

    assert results_in(reference).items() <= results_in(folder).items()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "results"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize(("room", "named"), [thorough(False, "settings.json"), (True, "seed-1/")])
def test_a_full_disk_is_named_and_harms_nothing(room, named, reference, small_disk, wscrl):
    folder = shutil.copytree(reference, small_disk.parent, dirs_exist_ok=True)
    before = results_in(folder)
    # Room for the settings, in whole pages, and for nothing more.
    spare = room * ((small_disk / "quick/settings.json").stat().st_size + 4096)
    (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free - spare))

    output = snakemake(folder, *MORE_SEEDS, succeeds=False)

    (error,) = (line for line in output.splitlines() if line.startswith("Error: results/quick/"))
    assert named in error
    assert error.endswith("No space left on device")
    assert "Traceback" not in output
    (small_disk / "ballast").unlink()
    assert not (folder / FIT.format(1)).exists()
    assert not list(small_disk.rglob("*.partial"))
    assert before.items() <= results_in(folder).items()
    snakemake(folder, *MORE_SEEDS)
    assert (folder / FIT.format(1)).exists()
