"""Runs one job. A marker beside its log exists meanwhile, and stays if the job fails."""

import gc
import importlib
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import psutil

from wscrl.config.plugins import load_for_job
from wscrl.errors import KILLED
from wscrl.io.atomic import write_atomically
from wscrl.pipeline.edits import edited_sources
from wscrl.pipeline.job_log import logging_to
from wscrl.pipeline.jobs import parse_job
from wscrl.pipeline.jobs.base import Job
from wscrl.pipeline.workspace import Workspace
from wscrl.process import prepare_process
from wscrl.progress import logger

FORMAT_VERSION = 1
SUFFIX = ".attempt"
# Another node's processes cannot be seen, so a running job keeps touching its marker.
SECONDS_BETWEEN_TOUCHES = 10
SECONDS_UNTIL_DEAD = 120


@dataclass(frozen=True)
class Attempt:
    """A job that started and has not finished. It has no `error` while it runs."""

    record: str
    digest: str
    log: Path
    host: str
    slurm_job: str | None
    error: str | None


@contextmanager
def attempting(job: Job, log: Path) -> Iterator[None]:
    marker = log.with_suffix(SUFFIX)
    fields = {
        "format_version": FORMAT_VERSION,
        "record": job.record,
        "digest": job.digest(),
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "slurm_job": os.environ.get("SLURM_JOB_ID"),
    }
    write_atomically(marker, f"{json.dumps(fields)}\n".encode())
    ended = threading.Event()
    threading.Thread(target=_keep_touching, args=(marker, ended), daemon=True).start()
    try:
        yield
    except BaseException as error:
        # Appended, which usually works even on a full disk.
        with suppress(OSError), marker.open("a", encoding="utf-8") as file:
            file.write(str(error) or type(error).__name__)
        raise
    finally:
        ended.set()
    marker.unlink(missing_ok=True)


def read_attempts(root: Path) -> Iterator[Attempt]:
    for marker in sorted(root.glob(f"logs/**/*{SUFFIX}")):
        # Its job may finish meanwhile, and a damaged marker is worth no more than none.
        with suppress(FileNotFoundError, ValueError, KeyError):
            first_line, _, error = marker.read_text(encoding="utf-8").partition("\n")
            fields = json.loads(first_line)
            silent = time.time() - marker.stat().st_mtime > SECONDS_UNTIL_DEAD
            gone = fields["host"] == socket.gethostname() and not _is_alive(fields["pid"])
            yield Attempt(
                fields["record"],
                fields["digest"],
                marker.with_suffix(".log"),
                fields["host"],
                fields["slurm_job"],
                error or (KILLED if silent or gone else None),
            )


def _keep_touching(marker: Path, ended: threading.Event) -> None:
    while not ended.wait(SECONDS_BETWEEN_TOUCHES):
        with suppress(OSError):
            os.utime(marker)


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _peak_megabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    # It counts bytes on macOS and kibibytes elsewhere.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def run_stage(job_json: str, threads: int, log: Path) -> None:
    """`threads` serve only to decode images."""
    started = time.monotonic()
    prepare_process()
    job = parse_job(job_json)
    label = f"{Path(job.root).name}/{job.record.removesuffix('.json')}"
    with logging_to(log, label, job.expects_warnings):
        with attempting(job, log):
            load_for_job()
            workspace = Workspace(Path(job.root), job, threads)
            import_lastingly(job.module).run(job, workspace)
        gc.freeze()  # Or the interpreter's exit would search it all for garbage.
        peak = _peak_megabytes()
        logger.info(f"done in {time.monotonic() - started:.1f} s, peak memory {peak:.0f} MB")


def import_lastingly(name: str) -> ModuleType:
    """Searching torch's modules for garbage would be over a third of a short job."""
    gc.disable()
    try:
        module = importlib.import_module(name)
        edited_sources()  # It notes what is loaded as planned, which later edits cannot harm.
        return module
    finally:
        gc.freeze()
        gc.enable()
