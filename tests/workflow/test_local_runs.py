"""A run on this machine: its job server, and what it shows."""

import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
from workflows import BARE_ENVIRONMENT, command, differences, snakemake, start, wait_for

from wscrl.pipeline.runner import read_attempts
from wscrl.pipeline.snakemake.display import START_SECONDS, Pending, TimeLeft

FIT = "results/quick/runs/toy/ilcm/seed-0/fit.json"
SCORES = [f"results/quick/runs/toy/{method}/seed-0/score.json" for method in ("ilcm", "raw")]
ENDLESS = ["--config", "toy={training: {steps: 1000000}}"]
WITH_WORKERS = """import joblib
from wscrl.plugins import Method
class Parallel(Method):
    name = "parallel"
    def __init__(self, spec, sizes):
        super().__init__()
    def begin(self, pairs, generator):
        joblib.Parallel(2)(joblib.delayed(abs)(i) for i in range(4))
    def represent(self, x):
        return x[..., None]
"""
HOLD_IMPORT = """import os, sys, time
def hold(event, arguments):
    if event == "import" and arguments[0] == "torch.nn" and not held:
        held.append(open(os.environ["GATE"], "w"))
        while os.path.exists(os.environ["GATE"]):
            time.sleep(0.01)
held = []
sys.addaudithook(hold)
"""
COUNT_IMPORTS = """import os, sys
def note(event, arguments):
    if event == "import" and arguments[0] == "torch.nn":
        print(os.getpid(), file=open(os.environ["IMPORTS"], "a"), flush=True)
sys.addaudithook(note)
"""


@pytest.mark.slow
def test_served_jobs_import_torch_once_and_give_the_bytes_of_separate_processes(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(COUNT_IMPORTS)
    served, separate = tmp_path / "served", tmp_path / "separate"

    for folder, flags in ((served, ()), (separate, ("--no-hooks",))):
        snakemake(folder, *SCORES, *flags, PYTHONPATH=tmp_path, IMPORTS=f"{folder}.txt")

    assert differences(served, separate) == ["quick/settings.json"]  # A hook writes it.
    assert len({*(tmp_path / "served.txt").read_text().split()}) == 1
    assert len({*(tmp_path / "separate.txt").read_text().split()}) >= 3


@pytest.mark.slow
def test_a_terminal_gets_one_line_that_is_rewritten_and_the_log_gets_the_jobs(tmp_path):
    ours, theirs = pty.openpty()
    words = command(tmp_path, FIT)
    workflow = subprocess.Popen(words, stdout=theirs, stderr=theirs, env=BARE_ENVIRONMENT)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # How Linux says that the other end has closed.
        while part := os.read(ours, 4096):
            shown += part
    os.close(ours)

    assert workflow.wait() == 0
    assert re.search(r"\d of 2 jobs in \d+ s, about \d+ s left\r\x1b\[K", text := shown.decode())
    assert text.count("\n") < 10
    assert "The results are in results/quick/." in text
    assert "step 40/40" not in text
    assert "rule fit:" in next(tmp_path.glob(".snakemake/log/*")).read_text()
    assert "step 40/40" in snakemake(tmp_path, FIT, "--force", "--verbose")


@pytest.mark.slow
def test_a_job_that_is_killed_is_named_and_no_server_stays(tmp_path):
    workflow = start(tmp_path, FIT, *ENDLESS)
    root = tmp_path / "results/quick"
    wait_for(lambda: [a for a in read_attempts(root) if a.record.endswith("fit.json")], workflow)
    family = psutil.Process(workflow.pid).children(recursive=True)
    server, job = (each for each in family if "wscrl.cli.job_server" in each.cmdline())

    os.kill(job.pid, signal.SIGKILL)
    output, _ = workflow.communicate()

    assert workflow.returncode
    assert "the job was killed" in output
    assert "A job failed. Its log is results/quick/logs/runs/toy/ilcm/seed-0/fit.log" in output
    assert '"stage":' not in output
    assert not server.is_running()


@pytest.mark.slow
def test_a_plug_ins_job_that_is_killed_is_named_though_it_has_no_server(tmp_path):
    killing = WITH_WORKERS.replace("import joblib", "import os")
    (tmp_path / "killed.py").write_text(re.sub("joblib.*", "os.kill(os.getpid(), 9)", killing))
    fit = FIT.replace("ilcm", "parallel")

    output = snakemake(tmp_path, fit, "--config", f"plugins={tmp_path}/killed.py", succeeds=False)

    assert "the job was killed" in output
    assert '"stage":' not in output


@pytest.mark.slow
def test_ctrl_c_while_the_server_imports_calls_the_job_off(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HOLD_IMPORT)
    workflow = start(tmp_path, FIT, PYTHONPATH=tmp_path, GATE=(gate := tmp_path / "gate"))
    wait_for(gate.exists, workflow)

    os.killpg(workflow.pid, signal.SIGINT)
    wait_for(lambda: not any("stage" in each for each in commands_of(workflow)))
    gate.unlink()
    workflow.communicate()

    assert workflow.returncode
    assert not (tmp_path / "results/quick/data").exists()


def commands_of(workflow):
    for child in psutil.Process(workflow.pid).children(recursive=True):
        with suppress(psutil.Error):
            yield child.cmdline()


@pytest.mark.slow
def test_a_run_that_stops_before_the_report_shows_no_verdicts(tmp_path):
    output = snakemake(tmp_path, "all", "--until", "simulate")

    assert output.endswith("The results are in results/quick/.\n")


@pytest.mark.slow
def test_a_plug_in_may_start_workers_of_its_own(tmp_path):
    (plugin := tmp_path / "parallel.py").write_text(WITH_WORKERS)
    fit = "results/quick/runs/toy/parallel/seed-0/fit.json"

    workflow = start(tmp_path, fit, "--config", f"plugins={plugin}")

    assert workflow.communicate(timeout=200)  # Idle workers would hold its output for 300 s.
    assert workflow.returncode == 0


def test_the_time_left_follows_each_kinds_own_pace():
    def pending(method, seconds):
        return Pending(f"fit {method}", seconds - START_SECONDS)

    methods = ["slow", "quick"] * 5
    left = TimeLeft({i: pending(method, 1000) for i, method in enumerate(methods)}, cores=2)
    assert left.seconds(now=0) == pytest.approx(10 * 1000 / 2)

    left.started |= {0: 0, 1: 0, 2: 3000}
    left.finish(1, now=500)
    left.finish(0, now=3000)

    assert left.seconds(now=4000) == pytest.approx((4 * 3000 + 4 * 500 - 1000) / 2, rel=0.01)
    left.cores = 64
    assert left.seconds(now=4000) == pytest.approx(3000, rel=0.01)
