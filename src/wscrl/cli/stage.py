"""Run one job of the workflow."""

import gc
import importlib
import logging
import resource
import sys
import time
from pathlib import Path
from types import ModuleType

from wscrl.cli.process import prepare_process
from wscrl.plan.plugins import load_for_job
from wscrl.progress import logger
from wscrl.specs.jobs import ANY_JOB, results_root
from wscrl.storage.attempts import attempting
from wscrl.storage.records import Workspace

# getrusage counts bytes on macOS and kibibytes elsewhere.
RUSAGE_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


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
