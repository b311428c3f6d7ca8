"""What a cluster is asked for, which build of torch a machine gets, and tables that fit a page."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from marks import thorough
from packaging.requirements import Requirement
from workflows import BARE_ENVIRONMENT, REPOSITORY, local_rules

from wscrl.errors import InputError
from wscrl.pipeline.stages.models import training_device
from wscrl.report.tables import GraphCell, Table, render


def requests(folder, cores, *arguments):
    """Each cluster job of a dry run, as the output, threads and resources of the jobs in it."""
    words = [
        Path(sys.executable).with_name("snakemake"),
        "--profile",
        "slurm",
        "--dry-run",
        f"--cores={cores}",
    ]
    words += ["--directory", folder, *arguments, "--config", "preset=paper"]
    text = subprocess.check_output(
        words, cwd=REPOSITORY, env=BARE_ENVIRONMENT, text=True, stderr=subprocess.STDOUT
    )
    job = re.compile(r"output: ([^,\n]+).*?(?:threads: (\d+)\s+)?resources: ([^\n]+)", re.DOTALL)
    local = re.compile(rf"^rule ({'|'.join(local_rules())}):", re.MULTILINE)
    blocks = ([*job.findall(part)] for part in re.split(r"\n\[", text) if not local.search(part))
    return [block for block in blocks if block]


@pytest.mark.slow
@pytest.mark.parametrize("limit", [1440, thorough(240)])
def test_the_paper_preset_submits_every_run_and_none_over_the_time_limit(limit, tmp_path):
    submitted = requests(
        tmp_path, 64, "all", "--default-resources", "disk_mb=0", f"max_runtime={limit}"
    )

    minutes = [
        sum(int(re.search(r"\bruntime=(\d+)", job[2])[1]) for job in each) for each in submitted
    ]
    fits = [job for each in submitted for job in each if job[0].endswith("/fit.json")]
    # Three seeds of: three methods on 25 datasets, four on 7, two ELCMs on 6, ILCM on 35 limits,
    # ILCM-plus on 78 of the frontier and 10 of the paper, and six ablations on 3.
    assert sum("gpu=1" in job[2] for job in fits) == 768
    # Beside 217 on pairs: three methods on 70 drawn and 4 unpaired datasets, those 4 as pairs, and
    # the default on 30 logs beside 20 runs of its peers.
    assert len(fits) == 768 + 217 + 3 * (70 + 4) + 4 + 30 + 20
    assert max(minutes) <= limit
    # Datasets are short, and share a job under either limit. Runs do so only under the long one.
    of_runs = [each for each in submitted if any("/runs/" in job[0] for job in each)]
    assert (max(map(len, of_runs)) > 12) == (limit == 1440)
    assert all(
        "turn=1" in job[2] and not job[1] for each in submitted if len(each) > 1 for job in each
    )


@pytest.mark.slow
def test_no_request_depends_on_the_login_node(tmp_path):
    # Snakemake prints a job's resources in no fixed order.
    small, large = (
        sorted(
            (output, threads, sorted(resources.split(", ")))
            for each in requests(tmp_path, cores, "causalcircuit")
            for output, threads, resources in each
        )
        for cores in (1, 64)
    )

    assert small == large
    assert {threads for _, threads, _ in small} == {"", "8"}


@pytest.mark.parametrize(
    ("program", "answer", "build"),
    [
        ("nvidia-smi", "580.65.06, 9.0", "cuda"),
        ("nvidia-smi", "590.1, 10.0", "cuda"),
        ("nvidia-smi", "570.86.15, 9.0", "cuda12"),
        ("nvidia-smi", "580.65.06, 8.0\n580.65.06, 7.0", "cuda12"),
        ("sinfo", "gpu:v100:4", "cuda12"),
        ("sinfo", "gpu:4", "cuda12"),
        ("sinfo", "gpu:b200:8", "cuda"),
        ("sinfo", "(null)", "cpu"),
    ],
)
def test_the_build_of_torch_follows_the_driver_and_the_card(program, answer, build, tmp_path):
    for name in ("nvidia-smi", "sinfo"):
        (tmp_path / name).write_text(
            f"#!/bin/sh\necho '{answer}'\n" if name == program else "#!/bin/sh\nexit 1\n"
        )
        (tmp_path / name).chmod(0o755)

    chosen = subprocess.check_output(
        ["bash", REPOSITORY / "envs/hardware.sh"],
        env={"PATH": f"{tmp_path}:/usr/bin:/bin"},
        text=True,
    )

    assert chosen == f"{build}\n"
    assert (REPOSITORY / f"envs/{build}.yaml").is_file()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a usable GPU")
def test_a_job_whose_gpu_is_unusable_fails_and_names_another_build(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_GPUS", "0")
    monkeypatch.delenv("WSCRL_HARDWARE", raising=False)

    with pytest.raises(InputError, match=r"(?s)cannot use the GPU.*WSCRL_HARDWARE=cuda"):
        training_device(None)


@pytest.mark.parametrize(
    ("system", "machine", "has_blender"),
    [("linux", "x86_64", True), ("linux", "aarch64", False), ("darwin", "arm64", True)],
)
def test_each_platform_is_asked_only_for_what_it_has(system, machine, has_blender):
    lines = (REPOSITORY / "envs/requirements.txt").read_text().splitlines()
    platform = {"sys_platform": system, "platform_machine": machine}
    pins = [Requirement(line) for line in lines if line[:1] not in ("", "#")]
    names = {pin.name for pin in pins if not pin.marker or pin.marker.evaluate(platform)}
    conda = yaml.safe_load((REPOSITORY / "envs/cpu.yaml").read_text())["dependencies"]

    assert ("bpy" in names) == has_blender
    assert not re.search("xorg|libegl|mesa", str(conda))


def compiled(files, folder):
    """LaTeX's log of them, on A4 with margins of an inch."""
    inputs = "".join(f"\\input{{{path}}}\\clearpage\n" for path in files)
    (folder / "all.tex").write_text(
        "\\documentclass{article}\\usepackage[a4paper,margin=1in]{geometry}"
        f"\\usepackage{{booktabs,longtable,tikz}}\\begin{{document}}\n{inputs}\\end{{document}}\n"
    )
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "all.tex"], cwd=folder, capture_output=True
    )
    log = (folder / "all.log").read_text(encoding="latin-1")
    assert done.returncode == 0, log[-3000:]
    return log


needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@needs_latex
def test_the_snapshots_tables_have_no_overfull_line(tmp_path):
    files = sorted(REPOSITORY.glob("results/snapshot/**/*.tex"))

    assert len(files) > 10
    assert re.findall("Overfull.*", compiled(files, tmp_path)) == []
    assert not [path for path in files if r"\caption{Table" in path.read_text()]


@needs_latex
def test_a_users_long_names_wrap_and_a_table_too_wide_would_be_noticed(tmp_path):
    row = {
        "Dataset": "own-" + "W" * 50,
        "Note": "a_b & c% " * 30,
        "Graph": GraphCell(["a", "b", "c"], [[0, 1, 1]] * 3),
    }
    for name, columns in (("fits", 8), ("wide", 40)):
        cells = row | {f"Score {i}": "0.123 (0.100–0.200)" for i in range(columns)}
        (tmp_path / f"{name}.tex").write_bytes(
            render(Table(pd.DataFrame(), [cells], "Table 2, here."))["tex"]
        )

    assert "Overfull" not in compiled(["fits"], tmp_path)
    assert "Overfull" in compiled(["wide"], tmp_path)
