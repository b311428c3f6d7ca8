"""What a killed Snakemake leaves behind: its locks, and jobs that go on without it."""

import atexit
import json
import os
import socket
import sys
from pathlib import Path

import psutil

from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.pipeline.runner import read_attempts
from wscrl.pipeline.snakemake.slurm import cancel_run

RUNS = Path(".snakemake", "wscrl", "runs")
LOCKS = Path(".snakemake", "locks")
FORMAT_VERSION = 1


def note_run(root: Path, slurm_name: str | None) -> None:
    """The note goes when this process ends, unless it is killed."""
    host, pid = socket.gethostname(), os.getpid()
    fields = {
        "format_version": FORMAT_VERSION,
        "host": host,
        "pid": pid,
        "root": str(root),
        "slurm_name": slurm_name,
    }
    write_atomically(path := RUNS / f"{host}-{pid}.json", json.dumps(fields).encode())
    atexit.register(path.resolve().unlink, missing_ok=True)


def is_any_running() -> bool:
    """Right only after `clear_killed_runs`."""
    return any(RUNS.glob("*.json"))


def clear_killed_runs() -> None:
    """Only if every noted run was on this machine and has ended. Otherwise the locks decide."""
    runs = {path: json.loads(path.read_bytes()) for path in RUNS.glob("*.json")}
    foreign = [path for path, run in runs.items() if run["host"] != socket.gethostname()]
    if foreign and any(LOCKS.glob("*.lock")):
        return
    for path in foreign:  # Without locks, as after `--unlock`, their notes would stay for ever.
        path.unlink(missing_ok=True)
        del runs[path]
    if not runs or any(psutil.pid_exists(run["pid"]) for run in runs.values()):
        return
    for run in runs.values():
        if name := run["slurm_name"]:
            print("An earlier run was killed. Cancelling the jobs that it left.", file=sys.stderr)
            if not cancel_run(name):
                raise InputError(
                    f"Slurm may still hold its jobs. See `squeue --name={name}`, and try again."
                )
        running = [
            each
            for each in read_attempts(Path(run["root"]))
            if not each.error and not (name and each.slurm_job)
        ]
        if running:
            raise InputError(
                f"An earlier run was killed, and its job {running[0].record} goes on. Wait "
                "for it; `wscrl status` shows it."
            )
    for path in (*LOCKS.glob("*.lock"), *runs):
        path.unlink()
