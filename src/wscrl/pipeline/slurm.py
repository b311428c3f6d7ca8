"""What Snakemake's Slurm plugins (2.6.1) lack: checks before the first job, and a clean Ctrl-C.

Later versions need a numpy that Blender forbids, so their executor is mended from outside.
"""

import ast
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wscrl.errors import InputError

SHIMS = Path(__file__).with_name("shims")
CONF, KEPT_CONF, REAL_SRUN = "SLURM_CONF", "WSCRL_SLURM_CONF", "WSCRL_SRUN"
PROFILE = "Correct the profile, slurm/config.yaml."
SECONDS_TO_LEAVE = 180


def keep_configuration(is_job: bool) -> None:
    """The plugins drop SLURM_CONF, without which some sites' commands find no cluster."""
    if CONF in os.environ:
        os.environ[KEPT_CONF] = os.environ[CONF]
        if is_job and REAL_SRUN not in os.environ and (srun := shutil.which("srun")):
            os.environ[REAL_SRUN] = srun
            os.environ["PATH"] = os.pathsep.join([str(SHIMS), *os.get_exec_path()])


def mend(executor: Any) -> None:
    """It would cancel first and submit the rest afterwards, and lose a submission's error."""
    from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

    cancel, run_job = executor.cancel, executor.run_job
    if KEPT_CONF in os.environ:
        os.environ[CONF] = os.environ[KEPT_CONF]

    def cancel_all() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # A second Ctrl-C must not cut this short.
        executor._job_submission_executor.shutdown(wait=True, cancel_futures=True)
        cancel_run(executor.run_uuid)
        cancel()

    def submit(job: Any) -> None:
        try:
            run_job(job)
        except Exception as error:
            executor._report_job_error_threadsafe(
                SubmittedJobInfo(job), f"It could not be submitted: {error}"
            )

    executor.cancel, executor.run_job = cancel_all, submit


def cancel_run(name: str) -> bool:
    """All jobs of one run share its name. True once they have left the queue."""
    _ask("scancel", f"--name={name}")
    deadline = time.monotonic() + SECONDS_TO_LEAVE
    while (
        queue := _ask("squeue", "--noheader", f"--name={name}")
    ).stdout and time.monotonic() < deadline:
        time.sleep(0.5)
    return not (queue.stdout or queue.returncode)


def check_requests(executor: Any, jobs: Iterable[Any], has_own_torch: bool) -> None:
    """Slurm judges each rule's longest, largest and widest request, and submits nothing."""
    from snakemake_executor_plugin_slurm.submit_string import get_submit_command
    from snakemake_executor_plugin_slurm.utils import set_gres_string
    from snakemake_interface_common.exceptions import WorkflowError

    kinds: dict[tuple[str, str], list[Any]] = {}
    for job in jobs:
        kinds.setdefault((job.name, job.resources.get("slurm_partition")), []).append(job)
    for (name, _), alike in kinds.items():
        extremes = (
            max(alike, key=lambda job: job.resources.get(key, 0))
            for key in ("runtime", "mem_mb", "_cores")
        )
        for job in dict.fromkeys(extremes):
            _check_partition(job, name)
            try:
                account = next(executor.get_account_arg(job))
            except WorkflowError as error:
                raise InputError(
                    f"slurm_account: {' '.join(str(error).split())}. {PROFILE}"
                ) from None
            fields = {"run_uuid": "check", "slurm_logfile": os.devnull, "comment_str": "check"}
            fields |= {
                "account": account,
                "partition": executor.get_partition_arg(job),
                "workdir": str(Path.cwd()),
            }
            call = get_submit_command(job, fields, settings=executor.workflow.executor_settings)
            gpus = set_gres_string(job)
            answer = subprocess.run(
                f"{call}{gpus} --test-only --wrap=true", shell=True, capture_output=True, text=True
            )
            if answer.returncode:
                asked = [word for word in shlex.split(call + gpus)[1:] if "check" not in word]
                raise InputError(
                    f"Slurm would refuse {name}: {' '.join(answer.stderr.split())}\nIt asks "
                    f"for: {' '.join(asked)}\n{PROFILE}"
                )
            if (
                "gpu" in gpus
                and has_own_torch
                and os.environ.get("WSCRL_HARDWARE") != "cpu"
                and not _has_cuda()
            ):
                raise InputError(
                    f"{name} asks for a GPU, but the installed torch is a CPU build. Run "
                    "`WSCRL_HARDWARE=cuda12 make -B env`, or set `gpu: 0` in slurm/config.yaml."
                )


def _check_partition(job: Any, name: str) -> None:
    """Slurm itself may accept a job that is too long, and keep it waiting for ever."""
    listing = _ask("sinfo", "--all", "--noheader", "--format=%P %l")
    if listing.returncode:
        raise InputError(f"Slurm does not answer: {listing.stderr.strip()}")
    if any(job.resources.get(key) for key in ("cluster", "clusters", "slurm_cluster")):
        return
    listed = dict(line.split() for line in listing.stdout.splitlines())
    limits = {partition.rstrip("*"): limit for partition, limit in listed.items()}
    default = ",".join(partition[:-1] for partition in listed if partition.endswith("*"))
    for partition in filter(None, str(job.resources.get("slurm_partition") or default).split(",")):
        if partition not in limits:
            raise InputError(
                f"slurm_partition: {name} asks for {partition!r}, but there are only "
                f"{', '.join(limits)}. {PROFILE}"
            )
        if job.resources.get("runtime", 0) > (minutes := _minutes(limits[partition])):
            raise InputError(
                f"{name} asks for {job.resources['runtime']} minutes, but the partition "
                f"{partition} "
                f"allows {minutes:.0f}. Set `max_runtime: {minutes:.0f}` in slurm/config.yaml."
            )


def _minutes(limit: str) -> float:
    """From sinfo's [days-][hours:]minutes:seconds, or its word for no limit."""
    days, _, clock = limit.rpartition("-")
    if ":" not in clock:
        return float("inf")
    hours, minutes, _ = ["0", *clock.split(":")][-3:]
    return (int(days or 0) * 24 + int(hours)) * 60 + int(minutes)


def _has_cuda() -> bool:
    """Read from torch's own file, since importing it on a login node can take minutes."""
    spec = find_spec("torch")
    text = Path(spec.origin).with_name("version.py").read_bytes() if spec and spec.origin else b""
    return any(
        ast.unparse(line).startswith(("cuda", "hip")) and not ast.unparse(line).endswith("None")
        for line in ast.parse(text).body
    )


def _ask(*words: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(words, capture_output=True, text=True)
