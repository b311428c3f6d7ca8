"""The time and the disk that each job will take, scaled up from a few timed steps."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import torch

from wscrl.config.methods import METHODS
from wscrl.config.scenes import OBJECTS, SpotlightSpec
from wscrl.evaluation.metrics.dci import FIT_FRACTION, MOST_EXACT_VARIABLES
from wscrl.io.layout import PICTURED_PAIRS
from wscrl.methods.reducer import LANDMARKS
from wscrl.pipeline import jobs, probes
from wscrl.pipeline.costs import fitting, reducing, wants_gpu
from wscrl.pipeline.outputs import FIGURES
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.scene_probes import scene_cost
from wscrl.pipeline.stages.models import CPU

FLOAT, INTEGER = 4, 8
# A record and a log.
BOOKKEEPING_BYTES = 5000
FIGURE_BYTES = 400_000
ROW_BYTES = 80
TIMED_ROWS = 2000
# The imports that dominate each stage's start.
LIBRARY_OF = {
    "score": "sklearn.ensemble",
    "simulate": "sklearn.linear_model",
    "draw": "seaborn",
    "tabulate": "pandas",
    "summarise": "pandas",
    "present": "seaborn",
}
TORCH_STAGES = ("generate", "assemble", "reduce", "fit", "discover", "depict", "compare")


@dataclass(frozen=True)
class Cost:
    seconds: float = 0
    size: float = 0


def cost_of(plan: Plan, job: jobs.Job, training_device: torch.device) -> Cost:
    work = _work(plan, job, training_device if wants_gpu(job) else CPU)
    library = "torch" if job.stage in TORCH_STAGES else LIBRARY_OF.get(job.stage, "numpy")
    return Cost(work.seconds + start_seconds(library), work.size + BOOKKEEPING_BYTES)


@cache
def start_seconds(library: str) -> float:
    words = [sys.executable, "-c", f"import wscrl.cli.app, wscrl.pipeline.runner, {library}"]
    return probes.seconds_of(lambda: subprocess.run(words, check=True))


def _work(plan: Plan, job: jobs.Job, device: torch.device) -> Cost:
    match job:
        case jobs.GenerateJob(dataset=dataset):
            return Cost(size=dataset.pairs.total * (4 * dataset.variables * FLOAT + INTEGER))
        case jobs.RenderJob():
            return _rendering(job)
        case jobs.AssembleJob() | jobs.DepictJob():
            size = plan.images(job.dataset).render.resolution
            return Cost(size=2 * PICTURED_PAIRS * 3 * size**2)
        case jobs.ReduceJob():
            return _reducing(plan, job, device)
        case jobs.FitJob():
            return _fitting(plan, job, device)
        case jobs.DiscoverJob(enco=enco) if enco:
            return Cost(probes.enco_seconds(enco, plan.datasets[job.dataset][0].variables))
        case jobs.ScoreJob():
            work = fitting(plan, plan.fit(job.dataset, job.method, job.seed))
            rows = min(job.dci.fit_samples, int(FIT_FRACTION * work.pairs.test))
            binned = work.variables > MOST_EXACT_VARIABLES
            fixed, each = probes.tree_seconds(min(rows, TIMED_ROWS), binned)
            return Cost(work.variables * (fixed + work.codes * each) * max(1, rows / TIMED_ROWS))
        case jobs.CompareJob():
            variables = plan.datasets[job.dataset][0].variables
            once = probes.finder_seconds(job.settings, variables)
            if "enco" in job.settings.finders:
                once += probes.enco_seconds(job.enco, variables)
            return Cost(2 * once)
        case jobs.SimulateJob():
            seconds, rows = probes.study_cost(plan.studies[job.study])
            return Cost((job.stop - job.start) * seconds, (job.stop - job.start) * rows * ROW_BYTES)
        case jobs.PageJob():
            return Cost(size=FIGURE_BYTES * len(FIGURES) / 2)
        case jobs.FigureJob():
            return Cost(size=FIGURE_BYTES)
    return Cost()


def _rendering(job: jobs.RenderJob) -> Cost:
    scene = job.scene
    if isinstance(scene, SpotlightSpec):
        # One built-in shape stands in for all objects, which may not be downloaded yet.
        scene = scene.model_copy(update={"object": OBJECTS["chain"][0], "checksum": ""})
    cost, items = scene_cost(scene, job.part == "basis"), job.stop - job.start
    return Cost(cost.opening + items * cost.item, items * cost.size)


def _fitting(plan: Plan, job: jobs.FitJob, device: torch.device) -> Cost:
    work = fitting(plan, job)
    model, pairs = probes.model_cost(work, device), work.pairs
    encoded = pairs.test + (pairs.validation if METHODS[job.method].has_finder else 0)
    codes = encoded * (2 * work.codes * FLOAT + INTEGER)
    return Cost(model.training + 2 * encoded * model.encoding, model.size + codes)


def _reducing(plan: Plan, job: jobs.ReduceJob, device: torch.device) -> Cost:
    size, components = plan.images(job.dataset).render.resolution, job.reduction.components
    images = 2 * plan.datasets[job.dataset][0].pairs.total
    seconds = images * probes.image_seconds(size, components, device)
    stored = 3 * size**2 * (components + LANDMARKS) * FLOAT if components else 0
    if not (work := reducing(plan, job)):
        return Cost(seconds, stored + images * components * FLOAT)
    model = probes.model_cost(work, device)
    seconds += model.training + images * model.encoding
    return Cost(seconds, stored + model.size + images * work.variables * FLOAT)
