"""Whether the GPU path works here: `python benchmarks/gpu_check.py`, in under ten minutes.

It runs the GPU tests, times a step of each model of `paper`, and sets a GPU fit beside a CPU fit.
With the argument `cpu` it does all three on the CPU, which only tests this script.
It needs no set-up: only torch 2.11 or later, NumPy, and the packages in envs/gpu-check.txt.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

# So that it runs from a bare checkout, and checks that checkout.
SOURCE = Path(__file__).resolve().parents[1] / "src"
sys.path.insert(0, str(SOURCE))

import numpy as np
import torch

from wscrl import training
from wscrl.checkout import CHECKOUT, PRESETS
from wscrl.config.datasets import PairCounts, ScalingSpec
from wscrl.config.methods import METHODS
from wscrl.data.datasets.scm import build_model
from wscrl.data.kinds import Pairs
from wscrl.evaluation.metrics.matching import mcc
from wscrl.methods.base import Sizes, build_method
from wscrl.nn.device import best_device, gpu_problem
from wscrl.pipeline import costs
from wscrl.pipeline.forecast import slowness
from wscrl.pipeline.plan import Plan

# The two devices draw other random numbers, so they differ as two seeds do.
MOST_APART, LEAST_MCC = 0.03, 0.95


def largest_models() -> dict[tuple[str, str, str], costs.Workload]:
    """By experiment, method and stage. Those of images too, though nothing here may render them."""
    plan = Plan(PRESETS, {"preset": "paper"})
    jobs = plan.all_jobs()
    for experiment in (plan.config.causal3dident, plan.config.causalcircuit):
        dataset = experiment.datasets()[0].name
        trained = [method for method in experiment.methods if METHODS[method].trained]
        fits = [plan.job("fit", dataset, method, 0) for method in trained]
        jobs += [*fits, *(need for fit in fits for need in plan.needs_of(fit))]
    largest = {}
    for job in jobs:
        if work := job.workload(plan):
            key = plan.experiment_of[job.dataset], work.method.partition("-no-")[0], job.stage
            largest[key] = max(largest.get(key, work), work, key=lambda each: each.products)
    return largest


def time_steps(device: str) -> None:
    for (experiment, method, stage), work in largest_models().items():
        seconds = (
            slowness(replace(work, pairs=PairCounts()), device) * costs.training(work).training
        )
        print(
            f"{experiment} {stage} {method}: {1000 * seconds / work.spec.steps:.1f} ms a "
            f"step, {seconds / 3600:.2f} h a run",
            flush=True,
        )


def fitted_mcc(device: str) -> float:
    """Of ILCM on four variables, at the settings of `quick`."""
    spec = Plan(PRESETS, {}).config.scaling.method_spec("ilcm")
    scm = build_model(ScalingSpec(variables=4, seed=100))
    truth = scm.sample_pairs(30_000, np.random.default_rng(0))
    pair = (
        torch.tensor(np.stack([scm.observe(truth.z), scm.observe(truth.z_after)]))
        .float()
        .to(device)
    )
    method = build_method("ilcm", spec, Sizes(4, 4), seed=0).to(device)
    training.fit(method, spec, Pairs(*pair[:, 3000:]), Pairs(*pair[:, :3000]), seed=0)
    codes = method.cpu().represent(pair[0, :3000].cpu())[..., 0].detach().numpy()
    return mcc(codes, truth.z[:3000])


def tests_fail() -> bool:
    """Without conftest.py, which needs further packages."""
    pytest = [sys.executable, "-m", "pytest", "-q", "--noconftest", "-o", f"pythonpath={SOURCE}"]
    return (
        subprocess.run([*pytest, "tests/training/test_gpu_path.py"], cwd=CHECKOUT).returncode != 0
    )


if __name__ == "__main__":
    device = (sys.argv[1:] or ["cuda"])[0]
    if device == "cuda":
        if problem := gpu_problem():
            sys.exit(problem)
        best_device()
    failed = tests_fail()
    time_steps(device)
    here, on_cpu = fitted_mcc(device), fitted_mcc("cpu")
    print(f"MCC {here:.3f} on {device}, and {on_cpu:.3f} on the CPU")
    failed |= not (abs(here - on_cpu) <= MOST_APART and here >= LEAST_MCC)
    sys.exit("The check failed." if failed else print("The check passed."))
