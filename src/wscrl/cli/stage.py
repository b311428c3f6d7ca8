"""Run one job of the workflow."""

import ctypes
import gc
import importlib
import logging
import os
import platform
import resource
import sys
import time
from pathlib import Path
from types import ModuleType

from wscrl.plan.plugins import load_for_job
from wscrl.progress import logger
from wscrl.specs.jobs import ANY_JOB, results_root
from wscrl.storage.attempts import attempting
from wscrl.storage.records import Workspace

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From malloc.h.
# getrusage counts bytes on macOS and kibibytes elsewhere.
RUSAGE_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def prepare_process() -> None:
    """One thread, since more change the order of sums. Call before numpy or torch load."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc would return a step's large tensors to the system, and fault them in at the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 256 * 2**20)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 31 * 2**20)


def run_stage(job_json: str, threads: int, log: Path) -> None:
    """`threads` serve only to decode images."""
    started = time.monotonic()
    prepare_process()
    job = ANY_JOB.validate_json(job_json)
    name = job.record.removesuffix(".json")
    logging.basicConfig(format=f"[{job.preset}/{name}] %(message)s", force=True)
    with attempting(job, log):
        load_for_job()
        workspace = Workspace(Path(results_root(job.preset)), job, threads)
        _import_stage(job.stage).run(job, workspace)
    gc.freeze()  # Or the interpreter's exit would search it all for garbage.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RUSAGE_UNITS_PER_MB
    logger.info(f"done in {time.monotonic() - started:.1f} s, peak memory {peak:.0f} MB")


def _import_stage(name: str) -> ModuleType:
    """Searching torch's modules for garbage would be over a third of a short job."""
    gc.disable()
    try:
        return importlib.import_module(f"wscrl.stages.{name}")
    finally:
        gc.freeze()
        gc.enable()
