"""Sample pairs, replayed interventions (Figure 5), traversals (8 and 9) and slots (10)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from wscrl.arrays import Floats, Integers, Pixels
from wscrl.io.figures import BLUE, GREEN, ORANGE, PURPLE, SKY, VERMILION
from wscrl.io.store.layout import read_pictures
from wscrl.io.store.shards import Arrays
from wscrl.io.store.truth import read_truth
from wscrl.report.collected import Collected
from wscrl.report.frames import edge_count, method_title
from wscrl.report.panels import grid_figure, say
from wscrl.report.plots import ASKED_INCHES, Plot

PICTURE_INCHES = 0.85
LABEL_INCHES = 1.3
TITLE_INCHES = 0.65
LEAST_SCALE = 0.75  # Of a sheet's own size. In a smaller one, the labels would touch.
SLOT_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION)


@dataclass(frozen=True)
class Sheet:
    """`pictures` has the shape (rows, columns, height, width, 3); None leaves only the title."""

    title: str
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    pictures: Pixels | None = None


def draw_sheets(sheets: Sequence[Sheet], per_row: int = 1) -> Plot:
    """The CSV lists each picture's labels and mean colour."""
    width = LABEL_INCHES + PICTURE_INCHES * max(3, *(len(sheet.columns) for sheet in sheets))
    height = TITLE_INCHES + PICTURE_INCHES * max(1, *(len(sheet.rows) for sheet in sheets))
    fitting = (ASKED_INCHES.get() or per_row * width) / (LEAST_SCALE * width)
    per_row = max(1, min(per_row, len(sheets), int(fitting)))
    down = -(-len(sheets) // per_row)
    figure = grid_figure(per_row * width, down * height + 0.15)
    data = []
    for number, sheet in enumerate(sheets, start=1):
        axes = figure.add_subplot(down, per_row, number)
        if sheet.pictures is None:
            say(axes, sheet.title)
            continue
        # One image per sheet: an axes per picture would take seconds to lay out.
        axes.imshow(mosaic(sheet.pictures), extent=(0, len(sheet.columns), len(sheet.rows), 0))
        axes.set_xticks(np.arange(len(sheet.columns)) + 0.5, sheet.columns, size="small")
        axes.set_yticks(np.arange(len(sheet.rows)) + 0.5, sheet.rows)
        axes.xaxis.tick_top()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(sheet.title, loc="left", weight="bold")
        data += [
            (sheet.title, row, column, *sheet.pictures[i, j].mean(axis=(0, 1)).round(2))
            for i, row in enumerate(sheet.rows)
            for j, column in enumerate(sheet.columns)
        ]
    frame = pd.DataFrame(data, columns=["sheet", "row", "column", "red", "green", "blue"])
    return Plot(figure, frame.replace("\n", " ", regex=True))


def mosaic(pictures: Pixels) -> Pixels:
    """One image, with a white border round each picture."""
    border = (max(1, pictures.shape[2] // 64),) * 2
    framed = np.pad(pictures, [(0, 0), (0, 0), border, border, (0, 0)], constant_values=255)
    return np.vstack([np.hstack(row) for row in framed])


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
    dataset = max(experiment.datasets, key=lambda name: edge_count(experiment, name))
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
    shares = views["masks"][..., None]
    colours = 255 * np.resize([*map(to_rgb, SLOT_COLOURS)], (shares.shape[1], 3))
    strongest = colours[shares[..., 0].argmax(axis=1)]
    whole = np.stack([views["x"], views["reconstruction"], strongest], axis=1)
    # Each slot shows the whole image, so that what it holds can be recognised.
    tinted = shares * colours[:, None, None] + (1 - shares) * _faded(views["x"])[:, None]
    rows = [f"Image {i + 1}" for i in range(len(whole))]
    slots = [f"Share of\nslot {i + 1}" for i in range(len(colours))]
    columns = ["Image", "Recon-\nstructed", "Strongest\nslot", *slots]
    pictures = np.concatenate([whole, tinted], axis=1).round().astype(np.uint8)
    return draw_sheets([Sheet(f"Slot attention on {dataset}", rows, columns, pictures)])


def _faded(images: Pixels) -> Floats:
    """In pale greys."""
    grey = images.mean(axis=-1, keepdims=True)
    return 255 - 0.6 * np.abs(grey - np.median(grey))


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
