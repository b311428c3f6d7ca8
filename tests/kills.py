"""`kill -9` at a chosen moment of a chosen job, for tests and for benchmarks/crashes.py."""

import os
import re
import signal
import subprocess
import time

from workflows import snakemake, start, wait_for

# Vectors and rendered images, with training long enough to be caught in every phase.
ARGUMENTS = [
    "table1",
    "--config",
    "seeds=[0]",
    "toy={methods: [ilcm], pairs: {train: 100000}, training: {steps: 1200}}",
    "causal3dident={methods: [ilcm], training: {steps: 100}}",
    "causalcircuit={methods: [dvae], reduce: {vae: {steps: 1200}}}",
]
JOBS = {
    "generation": [
        "data/toy",
        "rendered/causalcircuit/basis-2",
        "rendered/causal3dident-chain/basis-0",
    ],
    "training": [
        "runs/toy/ilcm/seed-0/fit",
        "reduced/causalcircuit",
        "runs/causal3dident-chain/ilcm/seed-0/fit",
    ],
    "assembly": ["rendered/causalcircuit/images", "experiments/toy", "tables/table1"],
}
OFTEN = {"WSCRL_CHECKPOINT_SECONDS": "0.1"}


def seconds_of(reference, job):
    """How long the job took in the uninterrupted run."""
    log = (reference / f"results/quick/logs/{job}.log").read_text()
    return float(re.search(r"done in ([\d.]+) s", log)[1])


def kill_during(folder, job, delay):
    """Start the workflow, and kill it with all its jobs. True if `job` was still running."""
    logs = folder / "results/quick/logs"
    marker = logs / f"{job}.attempt"
    marker.unlink(missing_ok=True)
    workflow = start(folder, *ARGUMENTS, output=subprocess.DEVNULL, **OFTEN)
    # The shortest jobs can come and go between two looks.
    wait_for(lambda: marker.exists() or _has_ended(logs / f"{job}.log"), workflow)
    time.sleep(delay)
    os.killpg(workflow.pid, signal.SIGKILL)
    workflow.wait()
    snakemake(folder, "--unlock")
    return marker.exists()


def _has_ended(log):
    try:
        return "done in" in log.read_text()
    except FileNotFoundError:
        return False
