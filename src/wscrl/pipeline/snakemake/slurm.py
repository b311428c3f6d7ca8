"""What Snakemake's Slurm plugins (2.6.1) lack: checks before the first job, and a clean Ctrl-C.

Later versions need a numpy that Blender forbids, so we extend their executor.
"""

import ast
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wscrl.errors import InputError

SHIMS = Path(__file__).with_name("shims")
CONF = "SLURM_CONF"
KEPT_CONF = "WSCRL_SLURM_CONF"
REAL_SRUN = "WSCRL_SRUN"
PROFILE = "Correct the profile, slurm/config.yaml."
# A cancelled job writes its checkpoint, and a site's epilogue can take minutes.
SECONDS_TO_LEAVE = 180


def keep_configuration(is_job: bool) -> None:
    """The plugins drop SLURM_CONF, without which some sites' commands find no cluster."""
    if CONF in os.environ:
        os.environ[KEPT_CONF] = os.environ[CONF]
        if is_job and REAL_SRUN not in os.environ and (srun := shutil.which("srun")):
            os.environ[REAL_SRUN] = srun
            os.environ["PATH"] = os.pathsep.join([str(SHIMS), *os.get_exec_path()])


def guarded_executor(on_start: Callable[[str], None], has_own_torch: bool) -> type:
    """The plug-in's executor with our guards. `on_start` gets the name that its jobs share."""
    from snakemake_executor_plugin_slurm import Executor
    from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

    class Guarded(Executor):  # type: ignore[misc]
        is_stopping = False

        def __post_init__(self) -> None:
            super().__post_init__()
            if KEPT_CONF in os.environ:
                os.environ[CONF] = os.environ[KEPT_CONF]
            waiting = (job for job in self.dag.needrun_jobs() if not job.is_local)
            submitted = dict.fromkeys(self.dag.get_job_group(job) or job for job in waiting)
            try:
                check_requests(self, submitted, has_own_torch)
            except InputError as error:
                sys.exit(str(error))
            on_start(self.run_uuid)

        def run_job(self, job: Any) -> None:
            """The plug-in calls this in a thread, loses its errors, and then waits for ever."""
            if self.is_stopping:
                return
            try:
                super().run_job(job)
            except Exception as error:
                message = f"It could not be submitted: {error}"
                self.report_job_error(SubmittedJobInfo(job), msg=message)

        def cancel(self) -> None:
            """The plug-in would cancel first, and submit the jobs that wait in line afterwards."""
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # A second Ctrl-C must not cut this short.
            self.is_stopping = True
            super().cancel()
            cancel_run(self.run_uuid)

    return Guarded


def cancel_run(name: str) -> bool:
    """All jobs of one run share its name. True once they have left the queue."""
    _ask("scancel", f"--name={name}")
    deadline = time.monotonic() + SECONDS_TO_LEAVE
    while True:
        queue = _ask("squeue", "--noheader", f"--name={name}")
        if not queue.stdout or time.monotonic() > deadline:
            return not (queue.stdout or queue.returncode)
        time.sleep(0.5)


def check_requests(executor: Any, jobs: Iterable[Any], has_own_torch: bool) -> None:
    """Slurm judges each rule's longest, largest and widest request, and submits nothing."""
    kinds = defaultdict(list)
    for job in jobs:
        kinds[job.name, job.resources.get("slurm_partition")].append(job)
    for alike in kinds.values():
        longest = max(alike, key=lambda job: job.resources.get("runtime", 0))
        largest = max(alike, key=lambda job: job.resources.get("mem_mb", 0))
        widest = max(alike, key=lambda job: job.threads)
        for job in dict.fromkeys([longest, largest, widest]):
            _check_partition(job, job.name)
            _check_request(executor, job, has_own_torch)


def _check_request(executor: Any, job: Any, has_own_torch: bool) -> None:
    from snakemake_executor_plugin_slurm.submit_string import get_submit_command
    from snakemake_executor_plugin_slurm.utils import set_gres_string
    from snakemake_interface_common.exceptions import WorkflowError

    try:
        account = next(executor.get_account_arg(job))
    except WorkflowError as error:
        raise InputError(f"slurm_account: {' '.join(str(error).split())}. {PROFILE}") from None
    fields = {
        "run_uuid": "check",
        "slurm_logfile": os.devnull,
        "comment_str": "check",
        "account": account,
        "partition": executor.get_partition_arg(job),
        "workdir": str(Path.cwd()),
    }
    gpus = set_gres_string(job)
    call = get_submit_command(job, fields, settings=executor.workflow.executor_settings) + gpus
    answer = _ask("sh", "-c", f"{call} --test-only --wrap=true")
    if answer.returncode:
        asked = [word for word in shlex.split(call)[1:] if "check" not in word]
        raise InputError(
            f"Slurm would refuse {job.name}: {' '.join(answer.stderr.split())}\n"
            f"It asks for: {' '.join(asked)}\n{PROFILE}"
        )
    # A user's own rule may ask for a GPU, and use no torch.
    uses_our_torch = has_own_torch and not job.is_group() and job.output.get("record")
    wants_cuda = "gpu" in gpus and os.environ.get("WSCRL_HARDWARE") != "cpu"
    if uses_our_torch and wants_cuda and not _has_cuda():
        raise InputError(
            f"{job.name} asks for a GPU, but the installed torch is a CPU build. Run "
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
