"""Step time, time to accuracy, peak memory and rendering speed, each on one core.

    make benchmark [AUTHORS=<a checkout of the authors' code>]

Their code needs hydra-core, nflows and tqdm. Every measurement runs in a fresh process.
"""

import argparse
import importlib
import resource
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import authors

from wscrl.checkout import PRESETS
from wscrl.data.kinds import Pairs
from wscrl.process import prepare_process

STEP_SIZES = (2, 4, 10, 20)
SOLVED = {"mcc": 0.99, "intervention_accuracy": 0.93}


def typical(work: Callable[[], object], repeats: int = 200) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return median(times)


def yardstick() -> float:
    """One default Adam step of an eager 64-64-64-64 ReLU MLP on a batch of 64."""
    import torch
    from torch.nn import Linear, ReLU, Sequential, functional

    net = Sequential(Linear(64, 64), ReLU(), Linear(64, 64), ReLU(), Linear(64, 64))
    optimizer, x = torch.optim.Adam(net.parameters()), torch.randn(64, 64)

    def step() -> None:
        optimizer.zero_grad()
        functional.mse_loss(net(x), x).backward()
        optimizer.step()

    return typical(step, 1000)


def our_step(variables: int, targets: int | str) -> float:
    """In phase 3, at batch 64, with the widths of the authors' scaling configuration."""
    import torch

    from wscrl.config.methods import IlcmSpec
    from wscrl.methods.base import Sizes, build_method
    from wscrl.nn.adam import FlatAdam
    from wscrl.training.steps import Stepper

    widths = dict.fromkeys(("hidden", "solution_hidden"), (64, 64))
    spec = IlcmSpec(batch_size=authors.BATCH, gamma=1, likeliest_targets=targets, **widths)
    method = build_method("ilcm", spec, Sizes(variables, variables), seed=0)
    x = torch.randn(10_000, variables)
    x_after = x + torch.randn_like(x) * (torch.rand_like(x) < 1 / variables)
    stepper = Stepper(
        method, spec, Pairs(x, x_after), FlatAdam(method.parameters()), torch.Generator()
    )
    return typical(lambda: stepper.take(method.phases[2].start, spec.learning_rate))


def run_stage(folder: str, settings: dict[str, Any], stages: list[str], *run: str) -> Any:
    """The last stage's record, the process's CPU seconds and its peak memory in MB."""
    from wscrl.io.store.records import read_record
    from wscrl.pipeline.plan import Plan
    from wscrl.pipeline.workspace import Workspace

    plan = Plan(PRESETS, settings)
    for stage in stages:
        job = plan.generate(run[0]) if stage == "generate" else getattr(plan, stage)(*run, 0)
        importlib.import_module(f"wscrl.pipeline.stages.{stage}").run(
            job, Workspace(Path(folder), job)
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return read_record(Path(folder, job.record)).content, time.process_time(), peak


def frame_seconds(dataset: str | None) -> float:
    """Of one of a dataset's direct frames, or without a dataset of a composed one."""
    import numpy as np
    import torch

    from wscrl.config.scenes import CircuitSpec
    from wscrl.data.images import compose
    from wscrl.data.scenes.base import open_scene
    from wscrl.pipeline.plan import Plan

    if dataset:
        spec = Plan(PRESETS, {"preset": "laptop"}).render(dataset, "basis", 0).scene
        count, controls = 1, np.full(3 if spec.kind == "spotlight" else 4, 0.5)
        make = partial(open_scene(spec).frame, controls)
    else:
        count, basis = 32, torch.rand(2, 4, 64, 64, 3)
        make = partial(compose, CircuitSpec(resolution=64), basis, torch.rand(count, 4))
    make()
    return timeit.timeit(make, number=3) / 3 / count


def fresh(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def steps(checkout: str | None) -> None:
    for n in STEP_SIZES:
        unit, every, two = fresh(yardstick), fresh(our_step, n, "all"), fresh(our_step, n, 2)
        line = f"n = {n}: yardstick {1e3 * unit:.2f} ms; all targets {1e3 * every:.2f} ms"
        line += f", two likeliest {1e3 * two:.2f} ms ({every / unit:.1f}, {two / unit:.1f} sticks)"
        if checkout:
            theirs = fresh(authors.phase_seconds, checkout, n)[2]
            line += f"; theirs {1e3 * theirs:.1f} ms: {theirs / every:.1f}×, {theirs / two:.1f}×"
        print(line, flush=True)


def solved(checkout: str | None) -> None:
    """From process start: generate, train, find both graphs and score."""
    theirs = checkout and fresh(authors.phase_seconds, checkout, 4)
    stages, settings = ["generate", "fit", "discover", "score"], {"scaling": {"draws": 3}}
    for draw in range(3):
        with tempfile.TemporaryDirectory() as folder:
            run = f"scaling-n4-d{draw}", "ilcm"
            scores, seconds, _ = fresh(run_stage, folder, settings, stages, *run)
        done = all(scores["metrics"][name] >= least for name, least in SOLVED.items())
        done &= all(graph["metrics"]["shd"] == 0 for graph in scores["graphs"].values())
        line = f"{run[0]}: {'solved' if done else 'NOT solved'} in {seconds:.1f} s"
        line += f" ({_scores(scores)})"
        for name in ("CONFIGURED", "SHORT") if theirs else ():
            total = authors.run_seconds(theirs, getattr(authors, name))
            line += f"; their {name.lower()} run {total:.0f} s, {total / seconds:.0f}×"
        print(line, flush=True)


def growth(_: str | None) -> None:
    """Each stage in a process of its own, as in the workflow. Linear data train no network."""
    cases = [("ilcm", "", n, 10**5) for n in (4, 10, 20)] + [("ilcm", "", 10, 10**6)]
    cases += [("pair-lines", "paper", 20, 10**5), ("ilcm-plus", "sparse", 100, 10**5)]
    cases += [("ilcm-plus", "mild", n, 10**5) for n in (10, 20, 50, 100)]
    for method, family, n, pairs in [*cases, ("ilcm-plus", "mild", 10, 10**6)]:
        if family:
            section, sizes, dataset = "frontier", {family: [n]}, f"frontier-{family}-n{n}-d0"
        else:
            section, sizes, dataset = "scaling", [n], f"scaling-n{n}-d0"
        settings = {"preset": "laptop", section: {"sizes": sizes, "pairs": {"train": pairs}}}
        costs = []
        with tempfile.TemporaryDirectory() as folder:
            for stage in ("generate", "fit", "discover", "score"):
                scores, seconds, peak = fresh(run_stage, folder, settings, [stage], dataset, method)
                costs.append(f"{stage} {seconds:.1f} s, {peak:.0f} MB")
        case = f"{method} on {dataset}, {pairs:,} pairs"
        print(f"{case}: {'; '.join(costs)} ({_scores(scores)})", flush=True)


def rendering(_: str | None) -> None:
    for name in ("causal3dident-chain", "causalcircuit", None):
        seconds = fresh(frame_seconds, name)
        print(f"{name or 'composed'}: {1 / seconds:,.1f} frames of 64 × 64 a second", flush=True)


def _scores(scores: dict[str, Any]) -> str:
    errors = "/".join(str(graph["metrics"]["shd"]) for graph in scores["graphs"].values())
    values = (f"{name} {scores['metrics'][name]:.3f}" for name in SOLVED)
    return f"{', '.join(values)}, shd {errors}"


def main() -> None:
    parts = {part.__name__: part for part in (steps, solved, growth, rendering)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--authors", type=lambda path: str(Path(path).resolve()))
    arguments = parser.parse_args()
    prepare_process()
    for name in arguments.parts:
        print(f"\n{name}", flush=True)
        parts[name](arguments.authors)


if __name__ == "__main__":
    main()
