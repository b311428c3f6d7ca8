"""Made-up results, whose tables and verdicts are known."""

from dataclasses import replace
from pathlib import Path

from wscrl.io.store.records import Record
from wscrl.report.collected import Collected, DatasetFacts, Result

EDGE = [[0, 1], [0, 0]]


def result(seed, disentanglement, selected=False, dataset="toy", graph=EDGE, sid=0):
    labels = (dataset, "ilcm", "ilcm-e", seed, selected)
    if disentanglement is None:
        return Result(*labels, diverged=True, metrics={}, graph=None, latent_of=None)
    metrics = {"disentanglement": disentanglement, "shd": int(graph != EDGE), "sid": sid}
    return Result(*labels, diverged=False, metrics=metrics, graph=graph, latent_of=[0, 1])


def median(model, disentanglement, dataset="toy", **changes):
    method = "ilcm-e" if model == "ilcm" else model
    run = replace(result(0, disentanglement, True, dataset), model=model, method=method)
    return replace(run, **changes)


def three_seeds(run):
    return [run, *(replace(run, seed=seed, selected=False) for seed in (1, 2))]


def collected(*results, name="toy", as_published=False, control=None):
    """`control` is the number of edges that ENCO gets wrong on each dataset's true variables."""
    models = {run.model for run in results}
    job = {
        "experiment": name,
        "label": "paper" if as_published else "quick",
        "budgets": dict.fromkeys(models, "5 steps"),
        "departures": dict.fromkeys(models, "none" if as_published else "steps=5"),
    }
    datasets = {run.dataset: DatasetFacts(["z1", "z2"], EDGE) for run in results}
    controls = {} if control is None else {dataset: {"shd": control} for dataset in datasets}
    record = Record(Path(), job, "", {}, {}, {}, {}, "")
    return Collected(Path(), record, datasets, list(results), controls)
