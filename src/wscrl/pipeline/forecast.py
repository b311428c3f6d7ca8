"""`wscrl plan`: what a run will take."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any, cast

from tabulate import tabulate

from wscrl.checkout import PRESETS
from wscrl.config.datasets import PairCounts
from wscrl.config.methods import ElcmSpec, TrainedSpec
from wscrl.io.store.provenance import cpu_name
from wscrl.pipeline.costs import Workload, training
from wscrl.pipeline.plan import Plan, check_target
from wscrl.pipeline.staleness import is_done
from wscrl.process import prepare_process
from wscrl.progress import logger

COLUMNS = {
    "jobs": "jobs",
    "done": "done",
    "cpu_hours": "CPU hours",
    "gpu_hours": "GPU hours",
    "disk_gb": "disk (GB)",
}


# Starting Python and importing what a job needs, and its record and log.
START_SECONDS = 4
BOOKKEEPING_BYTES = 5000
TIMED_STEPS = 10
# The first steps choose algorithms and capture a CUDA graph.
WARM_UP_STEPS = 3
# On a CPU, one step on pixels can take seconds.
MOST_SECONDS = 1


def estimate(settings: Mapping[str, Any], targets: Sequence[str]) -> dict[str, Any]:
    """Hours and disk count only the jobs that are not done."""
    for target in targets:
        check_target(target)
    plan = Plan(PRESETS, settings, lambda: targets)
    prepare_process()
    # Imported late, so that a mistake need not wait for torch.
    from wscrl.nn.device import best_device, gpu_name

    logger.info("Timing a few steps of each model.")
    device = best_device()
    # Work without gradient steps is taken to be as much slower here as a small model in torch is.
    on_cpu = slowness(Workload("elcm", ElcmSpec(), 2, 2, None, PairCounts()), "cpu")
    stages: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(COLUMNS, 0))
    for job in plan.all_jobs():
        row = stages[job.stage]
        row["jobs"] += 1
        if is_done(Path(plan.root), job):
            row["done"] += 1
            continue
        needs = job.cost(plan)
        work = job.workload(plan)
        seconds = on_cpu * (START_SECONDS + needs.seconds)
        seconds += needs.training * slowness(work, device.type) if work else 0
        row["gpu_hours" if needs.gpu else "cpu_hours"] += seconds / 3600
        row["disk_gb"] += (needs.disk + BOOKKEEPING_BYTES) / 1e9
    return {
        "preset": plan.config.preset,
        "cpu": cpu_name(),
        "gpu": gpu_name(device) if device.type == "cuda" else None,
        **{column: sum(row[column] for row in stages.values()) for column in COLUMNS},
        "stages": dict(stages),
    }


@cache
def slowness(work: Workload, device: str) -> float:
    """How many times as long as the cost model says a model's steps take here, on made-up data."""
    import torch

    from wscrl.data.kinds import Images, Pairs
    from wscrl.methods.base import Sizes, TrainedMethod, build_method
    from wscrl.nn.adam import FlatAdam
    from wscrl.training.steps import Stepper

    spec = cast(TrainedSpec, work.spec)
    # On a CPU, the time of a batch of images is proportional to its size.
    batch = 1 if work.resolution and device == "cpu" else spec.batch_size // spec.accumulate
    part = spec.model_copy(update={"batch_size": batch, "accumulate": 1})
    sizes = Sizes(work.features, work.variables, work.resolution)
    method = cast(TrainedMethod, build_method(work.method, spec, sizes, seed=0).to(device))
    halves = torch.rand(2, 8, work.features, device=device)
    pairs = Pairs(*halves)
    generator = torch.Generator(device)
    if work.resolution:  # As in a real job, whose steps on images are never replayed.
        rows = torch.arange(8, device=device)
        pairs = Pairs(*(Images(half.__getitem__, rows, work.resolution) for half in halves))
    seconds = 0.0
    for phase in (phase for phase in method.phases if phase.stop > phase.start):
        with torch.no_grad():
            method.enter_phase(phase, pairs.first(2), generator)
        optimizer = FlatAdam(p for p in method.parameters() if p.requires_grad)
        stepper = Stepper(method, part, pairs, optimizer, generator)
        each = _step_seconds(partial(stepper.take, phase.stop - 1, 0.0), device)
        seconds += (phase.stop - phase.start) * each * spec.batch_size / batch
    return seconds / training(work).training


def _step_seconds(step: Callable[[], Mapping[str, Any]], device: str) -> float:
    for _ in range(1 if device == "cpu" else WARM_UP_STEPS):
        step()["total"].item()
    times: list[float] = []
    while len(times) < TIMED_STEPS and sum(times) < MOST_SECONDS:
        started = time.perf_counter()
        step()["total"].item()  # Which waits for a GPU.
        times.append(time.perf_counter() - started)
    return median(times)


def as_text(plan: Mapping[str, Any]) -> str:
    rows = [[name, *row.values()] for name, row in plan["stages"].items()]
    rows.append(["total", *(plan[column] for column in COLUMNS)])
    table = tabulate(rows, ["stage", *COLUMNS.values()], floatfmt=",.2f", intfmt=",")
    devices = " and ".join(filter(None, [plan["cpu"], plan["gpu"]]))
    lines = [f"Preset {plan['preset']}, timed on {devices}", "", table]
    if not plan["gpu"]:
        hours = plan["cpu_hours"] + plan["gpu_hours"]
        lines += [
            "",
            "There is no GPU here, so the GPU hours are those of one CPU core. To time a GPU, run",
            "this on a node that has one, as with `srun --gpus=1 wscrl plan`.",
            f"Without any GPU, it all takes {hours:,.2f} CPU hours.",
        ]
    return "\n".join(lines)
