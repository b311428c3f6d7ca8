"""Gather an experiment's scores and selections into one record."""

from collections.abc import Iterator
from dataclasses import asdict
from statistics import median

from wscrl.config.methods import METHODS
from wscrl.io.layout import read_history, run_folder
from wscrl.io.records import Record
from wscrl.pipeline.jobs import CollectJob
from wscrl.pipeline.report.collected import DatasetFacts, Result
from wscrl.pipeline.workspace import Workspace

# The rate falls to zero, so every curve flattens at its very end. This looks further back.
EARLIER, LAST_POINTS = 0.7, 3
MIN_SHARE, MIN_DROP = 0.03, 0.1


def still_improving(history: list[dict[str, float]]) -> bool:
    """The last 30% of the steps beat the best earlier validation loss by over 3%, and over 0.1.

    The best and not the latest, because each restart of the rate throws the loss up for a while.
    """
    losses = [point["validation_loss"] for point in history]
    if len(losses) < 4 * LAST_POINTS:
        return False
    earlier, last = min(losses[: round(EARLIER * len(losses))]), median(losses[-LAST_POINTS:])
    return earlier - last > max(MIN_SHARE * abs(last), MIN_DROP)


def run(job: CollectJob, workspace: Workspace) -> None:
    datasets = {
        manifest.path.parent.name: asdict(
            DatasetFacts(manifest.content["variables"], manifest.content["adjacency"])
        )
        for manifest in workspace.inputs_from("generate")
    }
    results = [
        asdict(result)
        for selection in workspace.inputs_from("select")
        for result in results_of(selection, workspace)
    ]
    scores = workspace.inputs_from("score")
    results += [asdict(reference(s)) for s in scores if METHODS[s.job["method"]].reads_truth]
    order = list(datasets)
    results.sort(key=lambda result: order.index(result["dataset"]))
    workspace.finish({"datasets": datasets, "results": results})


def reference(score: Record) -> Result:
    """The one row of a method that is scored and never fitted."""
    return Result(
        dataset=score.job["dataset"],
        model=score.job["method"],
        method=score.job["method"],
        seed=score.job["seed"],
        selected=True,
        diverged=False,
        metrics=score.content["metrics"],
        graph=None,
        latent_of=score.content["latent_of"],
    )


def results_of(selection: Record, workspace: Workspace) -> Iterator[Result]:
    """Every seed of one dataset and method, under each of the method's reported names."""
    dataset, model = selection.job["dataset"], selection.job["method"]
    for method in METHODS[model].finders:
        for seed in sorted(entry["seed"] for entry in selection.content["ranking"]):
            folder = run_folder(dataset, model, seed)
            record = workspace.inputs[f"{folder}/fit.json"]
            fit = record.content
            score = workspace.inputs[f"{folder}/score.json"].content
            graph = score["graphs"].get(method, {})
            metrics = score["metrics"] | graph.get("metrics", {})
            if fit["validation_loss"] is not None:
                metrics["validation_loss"] = fit["validation_loss"]
            yield Result(
                dataset=dataset,
                model=model,
                method=method,
                seed=seed,
                selected=seed == selection.content["seed"],
                diverged=fit["diverged"],
                metrics=metrics,
                graph=graph.get("adjacency"),
                latent_of=score["latent_of"],
                unconverged=not fit["diverged"] and still_improving(read_history(record)),
            )
