"""Fitting and scoring a drawn system in memory, as the jobs on tasks do on disk."""

from wscrl.config.methods import METHODS
from wscrl.config.tasks import NEED_NO_HINTS
from wscrl.estimator.fitting import fit
from wscrl.estimator.kinds.base import Options
from wscrl.io.pair_files import checked_pairs
from wscrl.pipeline.stages.fit_as_user import codes_of, numbered, summary_of
from wscrl.pipeline.stages.floors import floors
from wscrl.pipeline.stages.score_task import scores_of
from wscrl.report.trust import is_right


def judged(fitted, system):
    """One row of `trust`, by the functions that its jobs call."""
    codes = codes_of(fitted, {"x": system.x, "x_after": system.x_after})
    row = scores_of(summary_of(fitted), codes, system.z, system.adjacency)
    return row | {"right": is_right(row, len(system.adjacency), system.adjacency.sum())}


def fit_and_judge(system):
    fitted = fit(checked_pairs(system.x, system.x_after), Options(workers=1))
    return {"variables": len(system.adjacency), "pairs": len(system.x), **judged(fitted, system)}


def fit_and_score(method, settings, task):
    """One row of `environments`, likewise."""
    latents = None if method in NEED_NO_HINTS else len(task.adjacency)
    specs = [*map(METHODS[method].spec.model_validate, settings)]
    options = Options(method, latents, specs=specs, workers=1)
    fitted = fit(numbered(task.x, task.environment), options)
    codes = codes_of(fitted, {"x": task.test_x})
    return scores_of(summary_of(fitted), codes, task.test_z, task.adjacency)


def floors_of(task):
    splits, _ = task.stored()
    return floors(*(observed | true for observed, true in splits.values()), task.adjacency)
