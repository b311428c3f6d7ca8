"""Gather an experiment's scores and selections into one record."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from statistics import median

from wscrl.config.methods import METHODS
from wscrl.io.store.layout import RELEASED_GRAPH, read_history, run_folder
from wscrl.io.store.records import Record
from wscrl.pipeline.jobs.reports import CollectJob
from wscrl.pipeline.workspace import Workspace
from wscrl.report.collected import DatasetFacts, Result

# The rate falls to zero, so every curve flattens at its very end. This looks further back.
EARLIER_SHARE = 0.7
# One point is noisy, so the final loss is the median of the last few.
LAST_POINTS = 3
# A change counts if it is over this share of the loss, and over so many nats.
LEAST_SHARE = 0.03
LEAST_CHANGE = 0.1


def is_unconverged(history: list[dict[str, float]]) -> bool:
    """Whether the validation loss still fell late in the last phase, or ended above its best there.

    Earlier phases validate with another posterior, so their losses do not compare. One with too
    few points to tell, such as ELCM's last, is passed over.
    """
    phases = [
        [point["validation_loss"] for point in points]
        for _, points in groupby(history, key=lambda point: point["phase"])
    ]
    losses = next((each for each in reversed(phases) if len(each) >= 3 * LAST_POINTS), None)
    if losses is None:
        return False
    last = median(losses[-LAST_POINTS:])
    best_earlier = min(losses[: round(EARLIER_SHARE * len(losses))])
    return abs(best_earlier - last) > max(LEAST_SHARE * abs(last), LEAST_CHANGE)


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
    # The tables of tasks read their scores' own records.
    scores = [score for score in workspace.inputs_from("score") if score.job["dci"]]
    results += [asdict(reference(s)) for s in scores if METHODS[s.job["method"]].reads_truth]
    order = list(datasets)
    results.sort(key=lambda result: order.index(result["dataset"]))
    controls = {
        control.job["dataset"]: control.content["metrics"]
        for control in workspace.inputs_from("control")
        if control.content["metrics"]
    }
    workspace.finish({"datasets": datasets, "results": results, "controls": controls})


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
    dataset = selection.job["dataset"]
    model = selection.job["method"]
    for method in METHODS[model].finders:
        for seed in sorted(entry["seed"] for entry in selection.content["ranking"]):
            folder = run_folder(dataset, model, seed)
            record = workspace.inputs[f"{folder}/fit.json"]
            fit = record.content
            score = workspace.inputs[f"{folder}/score.json"].content
            graph = score["graphs"].get(method, {})
            metrics = score["metrics"] | graph.get("metrics", {})
            released = score["graphs"].get(RELEASED_GRAPH, {}).get("metrics")
            if released and method == "ilcm-e":
                metrics["released_shd"] = released["shd"]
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
                unconverged=not fit["diverged"] and is_unconverged(read_history(record)),
                collapsed=score.get("collapsed", False),
            )
