"""`--profile slurm` against a real one-node Slurm without accounting."""

import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from marks import thorough
from one_node_slurm import ask, one_node_slurm, unavailable
from workflows import (
    BARE_ENVIRONMENT,
    REPOSITORY,
    differences,
    files_in,
    snakemake,
    start,
    wait_for,
)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(unavailable()), reason=f"{unavailable()}")]

POLLING = ["--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"]
# Every rule that is submitted, in few jobs; and one training long enough to be cancelled.
SETTINGS = [
    "--config",
    "seeds=[0]",
    "toy={methods: [ilcm, raw], training: {steps: 2500}}",
    "causalcircuit={methods: [dvae], render: {shard_positions: 4}}",
]
TARGETS = ["toy", "causalcircuit"]
MANIFEST = "results/quick/data/toy/manifest.json"
RUN = "runs/toy/ilcm/seed-0"


@dataclass
class ClusterRun:
    folder: Path
    output: str
    jobs: list[dict[str, str]]


def submitted(variables):
    lines = ask(variables, "scontrol", "--oneliner", "show", "job").splitlines()
    return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines]


@pytest.fixture(scope="module")
def slurm():
    with one_node_slurm() as variables:
        yield variables


@pytest.fixture(scope="module")
def run(slurm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("on a cluster")
    output, logs = folder / "output.txt", folder / "results/quick/logs" / RUN
    arguments = ["--profile", "slurm", *POLLING, *TARGETS, *SETTINGS]
    with output.open("w") as file:
        # No timer, so only the signal can have written the checkpoint.
        workflow = start(folder, *arguments, output=file, WSCRL_CHECKPOINT_SECONDS="inf", **slurm)
        try:
            log = logs / "fit.log"
            wait_for(lambda: log.exists() and "phase 2" in log.read_text(), workflow)
            ask(slurm, "scancel", json.loads((logs / "fit.attempt").read_text())["slurm_job"])
            assert workflow.wait(900) == 0, output.read_text()
        finally:
            workflow.kill()
    return ClusterRun(folder, output.read_text(), submitted(slurm))


def test_the_cluster_gives_the_same_bytes_as_a_local_run(run, tmp_path):
    scores = [f"quick/{name}/score.json" for name in (RUN, "runs/causalcircuit/dvae/seed-0")]

    snakemake(tmp_path, *(f"results/{name}" for name in scores), *SETTINGS)

    assert set(scores) <= files_in(tmp_path).keys()
    assert files_in(tmp_path).items() <= files_in(run.folder).items()
    assert (run.folder / "results/quick/scorecard.csv").exists()


@pytest.mark.thorough
def test_its_figures_and_tables_are_the_same_too(run, tmp_path):
    snakemake(tmp_path, *TARGETS, *SETTINGS)

    assert (tmp_path / "results/quick/scorecard.csv").exists()
    assert differences(run.folder, tmp_path) == []


def test_a_cancelled_job_is_retried_with_more_resources_and_resumes(run):
    first, second = (job for job in run.jobs if job["Comment"] == "rule_fit_wildcards_toy_ilcm_0")
    log = (run.folder / "results/quick/logs" / RUN / "fit.log").read_text()

    assert (first["JobState"], second["JobState"]) == ("CANCELLED", "COMPLETED")
    assert second["TimeLimit"] > first["TimeLimit"]
    assert int(second["MinMemoryNode"].rstrip("M")) > int(first["MinMemoryNode"].rstrip("M"))
    assert 0 < int(re.search(r"resuming after step ([\d,]+)", log)[1].replace(",", "")) < 2500


def test_only_training_and_reduction_ask_for_a_gpu_and_small_jobs_share_or_stay_local(run):
    def kinds(jobs):
        return {re.match(r"rule_([a-z]+)", job["Comment"])[1] for job in jobs}

    on_gpu = [job for job in run.jobs if "gpu" in job.get("TresPerJob", "")]
    others = [job for job in run.jobs if job not in on_gpu]

    assert kinds(on_gpu) == {"fit", "reduce"}
    assert kinds(others) == {
        "datasets",
        "render",
        "assemble",
        "control",
        "decode",
        *TARGETS,
    }
    assert sum(job["Comment"].startswith("rule_toy") for job in others) == 1
    assert {job["CPUs/Task"] for job in others} == {"1"}


@pytest.mark.thorough
def test_partition_gres_and_time_limit_are_changes_to_the_profile_alone(slurm, tmp_path):
    text = (REPOSITORY / "slurm/config.yaml").read_text().replace("  gpu: 1\n", "  gpu: 0\n")
    text = text.replace("max_runtime: 1440", "max_runtime: 7")
    text = re.sub(r"# (slurm_partition|gres|tasks_per_gpu):", r"\1:", text)
    (tmp_path / "config.yaml").write_text(text)

    snakemake(tmp_path, "--profile", tmp_path, *POLLING, f"results/quick/{RUN}/fit.json", **slurm)

    generate, fit = submitted(slurm)[-2:]
    assert (generate["Partition"], fit["Partition"]) == ("cpu", "gpu")
    assert "gpu:1" in fit["TresPerNode"]
    assert "TresPerJob" not in fit
    assert fit["TimeLimit"] == "00:07:00"


def test_a_checkout_and_an_environment_in_a_path_with_spaces_submit_jobs(slurm, tmp_path):
    checkout, environment = tmp_path / "my checkout", tmp_path / "my environment"
    checkout.symlink_to(REPOSITORY)
    environment.symlink_to(sys.prefix)
    words = [environment / "bin/python", "-m", "snakemake", "--profile", "slurm", *POLLING]
    words += ["--snakefile", checkout / "Snakefile", "--directory", tmp_path, "--retries=0"]

    subprocess.run([*words, MANIFEST], cwd=checkout, env=BARE_ENVIRONMENT | slurm, check=True)

    assert (tmp_path / MANIFEST).exists()
    assert submitted(slurm)[-1]["JobState"] == "COMPLETED"


@pytest.mark.skipif(bool(unavailable(accounting=True)), reason=f"{unavailable(accounting=True)}")
def test_with_accounting_the_account_is_a_change_to_the_profile_alone(tmp_path):
    text = (REPOSITORY / "slurm/config.yaml").read_text()
    text = text.replace("# slurm_account: my-project", "slurm_account: research")
    (tmp_path / "config.yaml").write_text(text)

    (wrong := tmp_path / "wrong").mkdir()
    mistyped = profile_in(wrong, ("# slurm_account: my-project", "slurm_account: reserach"))

    with one_node_slurm(accounting=True) as slurm:
        refusal = snakemake(tmp_path, *mistyped, MANIFEST, succeeds=False, **slurm)
        assert re.search("slurm_account: .*reserach.*research", refusal)
        snakemake(tmp_path, "--profile", tmp_path, *POLLING, MANIFEST, **slurm)
        billing = ["sacct", "--allocations", "--noheader", "--parsable2", "--format=Account,State"]
        wait_for(lambda: ask(slurm, *billing) == "research|COMPLETED", seconds=60)

    assert (tmp_path / MANIFEST).exists()


def profile_in(folder, *changes):
    text = (REPOSITORY / "slurm/config.yaml").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / "config.yaml").write_text(text)
    return "--profile", folder


def queue(slurm):
    return ask(slurm, "squeue", "--noheader", "--format=%i").split()


@pytest.mark.parametrize(
    ("change", "variables", "message"),
    [
        (
            ("# slurm_partition: cpu", "slurm_partition: cpus"),
            {},
            "asks for 'cpus', but there are only",
        ),
        (("# slurm_partition: cpu", "slurm_partition: short"), {}, "Set `max_runtime: 5`"),
        thorough(("# slurm_partition: gpu", "gpu_model: a100"), {}, "Slurm would refuse fit"),
        thorough(("jobs: 100", "jobs: 9"), {"WSCRL_HARDWARE": ""}, "torch is a CPU build"),
    ],
)
def test_a_wrong_profile_is_named_before_any_job(change, variables, message, slurm, tmp_path):
    if variables and torch.version.cuda:
        pytest.skip("needs the CPU build of torch")
    before = submitted(slurm)

    output = snakemake(
        tmp_path, "toy", *profile_in(tmp_path, change), succeeds=False, **slurm | variables
    )

    assert message in output
    assert "Traceback" not in output
    assert len(submitted(slurm)) == len(before)


# Many jobs that need nothing, so that submissions wait in line.
MANY = ["trust", "--profile", "slurm", *POLLING]


def test_ctrl_c_during_submission_leaves_an_empty_queue(slurm, tmp_path):
    before, workflow = (
        len(submitted(slurm)),
        start(tmp_path, *MANY, output=subprocess.DEVNULL, **slurm),
    )
    try:
        wait_for(lambda: queue(slurm), workflow)
        os.killpg(workflow.pid, signal.SIGINT)
        workflow.wait(300)
    finally:
        workflow.kill()

    assert queue(slurm) == []
    # Two had been submitted at most, and two were on their way.
    assert before < len(submitted(slurm)) <= before + 4


@pytest.mark.thorough
def test_after_a_kill_the_same_command_cancels_what_was_left_and_needs_no_unlock(slurm, tmp_path):
    workflow = start(tmp_path, *MANY, output=subprocess.DEVNULL, **slurm)
    left = wait_for(lambda: queue(slurm), workflow)
    os.killpg(workflow.pid, signal.SIGKILL)
    workflow.wait()

    output = snakemake(tmp_path, MANIFEST, "--profile", "slurm", *POLLING, **slurm)

    assert "Cancelling the jobs that it left" in output
    assert {job["JobState"] for job in submitted(slurm) if job["JobId"] in left} == {"CANCELLED"}
    assert (tmp_path / MANIFEST).exists()
