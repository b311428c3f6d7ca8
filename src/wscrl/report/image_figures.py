"""Sample pairs, replayed interventions (Figure 5), traversals (8 and 9) and slots (10)."""

import numpy as np

from wscrl.arrays import Integers
from wscrl.report.frames import method_title
from wscrl.report.sheets import Sheet, draw_sheets
from wscrl.report.style import Plot
from wscrl.storage.experiments import Collected
from wscrl.storage.runs import read_pictures
from wscrl.storage.shards import Arrays
from wscrl.storage.truth import read_truth


def draw_samples(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    sheets = []
    for dataset, facts in experiment.datasets.items():
        pairs, targets = _test_pairs(experiment, dataset)
        shown = _clearest(pairs, targets, per_target=2)
        columns = [_target_label(target, facts.variables) for target in targets[shown]]
        pictures = np.stack([pairs["x"][shown], pairs["x_after"][shown]])
        sheets.append(Sheet(f"{dataset}, by intervention", ["Before", "After"], columns, pictures))
    return draw_sheets(sheets, per_row=2)


def draw_replays(experiments: list[Collected]) -> Plot:
    """One test pair per true target, chosen without regard to what the model makes of it."""
    (experiment,) = experiments
    sheets = []
    for dataset, facts in experiment.datasets.items():
        views = _views(experiment, dataset, "ilcm")
        if isinstance(views, str):
            sheets.append(Sheet(views))
            continue
        pairs, targets = _test_pairs(experiment, dataset)
        shown = _clearest(pairs, targets, per_target=1)
        learned = [facts.variables[i] for i in np.argsort(_latent_of(experiment, dataset, "ilcm"))]
        rows = [
            f"True: {['none', *facts.variables][true]}\nInferred: {['none', *learned][inferred]}"
            for true, inferred in zip(targets[shown], views["target"][shown], strict=True)
        ]
        columns = {
            "Before": pairs["x"],
            "Recon-\nstructed": views["reconstruction"],
            "Intervention\nreplayed": views["replay"],
            "After": pairs["x_after"],
        }
        pictures = np.stack([column[shown] for column in columns.values()], axis=1)
        sheets.append(Sheet(dataset, rows, list(columns), pictures))
    return draw_sheets(sheets, per_row=3)


def draw_traversals(experiments: list[Collected]) -> Plot:
    """On the dataset with the most edges, where the two models differ most."""
    (experiment,) = experiments
    dataset = max(
        experiment.datasets, key=lambda name: np.sum(experiment.datasets[name].adjacency or [])
    )
    names = experiment.datasets[dataset].variables
    sheets = []
    for model in ("ilcm", "dvae"):
        views = _views(experiment, dataset, model)
        if isinstance(views, str):
            sheets.append(Sheet(views))
            continue
        rows = [f"Latent matched to\n{name}" for name in names]
        columns = [f"{quantile:.0%}" for quantile in views["quantiles"]]
        pictures = views["traversals"][_latent_of(experiment, dataset, model)]
        title = f"{method_title(model)} on {dataset}, by quantile"
        sheets.append(Sheet(title, rows, columns, pictures))
    return draw_sheets(sheets)


def draw_slots(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    (dataset,) = experiment.datasets
    views = _views(experiment, dataset, "slot-attention")
    if isinstance(views, str):
        return draw_sheets([Sheet(views)])
    whole = np.stack([views["x"], views["reconstruction"]], axis=1)
    rows = [f"Image {i + 1}" for i in range(len(whole))]
    columns = ["Image", "Reconstructed", *(f"Slot {i + 1}" for i in range(views["slots"].shape[1]))]
    pictures = np.concatenate([whole, views["slots"]], axis=1)
    return draw_sheets([Sheet(f"Slot attention on {dataset}", rows, columns, pictures)])


def _views(experiment: Collected, dataset: str, model: str) -> Arrays | str:
    """The median run's pictures, or why there are none."""
    record = experiment.views(dataset, model)
    if record is None or record.content["diverged"]:
        return f"{method_title(model)} on {dataset}: {'diverged' if record else 'not run'}"
    return read_pictures(record)


def _latent_of(experiment: Collected, dataset: str, model: str) -> list[int]:
    runs = (run for run in experiment.results if (run.dataset, run.model) == (dataset, model))
    return next(run.latent_of or [] for run in runs if run.selected)


def _test_pairs(experiment: Collected, dataset: str) -> tuple[Arrays, Integers]:
    pairs = read_pictures(experiment.images(dataset))
    return pairs, read_truth(experiment.manifest(dataset), "test")["target"][: len(pairs["x"])]


def _clearest(pairs: Arrays, targets: Integers, per_target: int) -> Integers:
    """The rows whose pixels change most, by target, with a single one for "none"."""
    change = np.abs(pairs["x_after"].astype(int) - pairs["x"]).sum(axis=(1, 2, 3))
    ranked = np.argsort(-change, kind="stable")
    rows = [ranked[targets[ranked] == t][: per_target if t else 1] for t in np.unique(targets)]
    return np.concatenate(rows)


def _target_label(target: int, variables: list[str]) -> str:
    return ["none", *variables][target].replace(" ", "\n")
