"""`wscrl plan`: what a run will take."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from wscrl.checkout import PRESETS
from wscrl.errors import InputError
from wscrl.io.provenance import cpu_name
from wscrl.pipeline.costs import wants_gpu
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.snakemake import target_files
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


def estimate(settings: Mapping[str, Any], targets: Sequence[str]) -> dict[str, Any]:
    """Hours and disk count only the jobs that are not done."""
    plan = Plan(PRESETS, settings, lambda: targets)
    known = ["all", *target_files(plan)]
    if unknown := [target for target in targets if target not in known]:
        raise InputError(f"Unknown target {unknown[0]!r}; valid targets: {', '.join(known)}")
    prepare_process()
    # Imported late, so that a mistake need not wait for torch.
    from wscrl.nn.device import best_device, gpu_name
    from wscrl.pipeline.estimates import cost_of

    logger.info("Timing a few steps of each kind of job. This takes a minute or two.")
    logger.setLevel(logging.WARNING)
    device = best_device()
    stages: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(COLUMNS, 0))
    for job in plan.all_jobs():
        row = stages[job.stage]
        row["jobs"] += 1
        if is_done(Path(plan.root), job):
            row["done"] += 1
            continue
        cost = cost_of(plan, job, device)
        row["gpu_hours" if wants_gpu(job) else "cpu_hours"] += cost.seconds / 3600
        row["disk_gb"] += cost.size / 1e9
    return {
        "preset": plan.config.preset,
        "cpu": cpu_name(),
        "gpu": gpu_name(device) if device.type == "cuda" else None,
        **{column: sum(row[column] for row in stages.values()) for column in COLUMNS},
        "stages": dict(stages),
    }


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
