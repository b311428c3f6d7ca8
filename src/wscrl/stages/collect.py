"""Gather an experiment's scores and selections into one record."""

from collections.abc import Iterator
from dataclasses import asdict

from wscrl.specs.jobs import CollectJob, run_folder
from wscrl.specs.methods import METHODS
from wscrl.storage.experiments import DatasetFacts, Result
from wscrl.storage.records import Record, Workspace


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
    workspace.finish({"datasets": datasets, "results": results})


def results_of(selection: Record, workspace: Workspace) -> Iterator[Result]:
    """Every seed of one dataset and method, under each of the method's reported names."""
    dataset, model = selection.job["dataset"], selection.job["method"]
    for method in METHODS[model].finders:
        for seed in sorted(entry["seed"] for entry in selection.content["ranking"]):
            folder = run_folder(dataset, model, seed)
            fit = workspace.inputs[f"{folder}/fit.json"].content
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
            )
