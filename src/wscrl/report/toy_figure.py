"""The toy data in true, observed and learned coordinates, and how interventions move them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from wscrl.arrays import Floats
from wscrl.io.figures import BLUE, GREY, VERMILION, cycled
from wscrl.io.store.layout import read_codes
from wscrl.io.store.shards import Arrays, read_observations
from wscrl.io.store.truth import read_truth
from wscrl.report.collected import Collected
from wscrl.report.frames import method_title
from wscrl.report.panels import grid_figure, legend_above
from wscrl.report.plots import Plot

POINTS = 1500
ARROWS_PER_TARGET = 14
COLOUR_LIMIT = 2.5
INTERVENTIONS = {
    1: (cycled(BLUE), "Intervention on $z_1$: $z_2$ follows"),
    2: (cycled(VERMILION), "Intervention on $z_2$: $z_1$ stays"),
}


def draw_toy(data: pd.DataFrame) -> Plot:
    spaces = data.groupby(["space", "symbol"], sort=False)
    figure = grid_figure(1.9 * len(spaces) + 0.9, 5.9)
    grid = figure.subplots(3, len(spaces), squeeze=False, sharex="col", sharey="col")
    for panels, ((title, symbol), points) in zip(grid.T, spaces, strict=True):
        for axes, variable in zip(panels, (1, 2), strict=False):
            dots = axes.scatter(
                points["first"],
                points["second"],
                c=points[f"true_z{variable}"],
                cmap="viridis",
                vmin=-COLOUR_LIMIT,
                vmax=COLOUR_LIMIT,
                s=4,
                linewidths=0,
            )
            if axes is grid[variable - 1, -1]:
                figure.colorbar(dots, ax=axes, label=f"True $z_{variable}$", extend="both")
        _draw_interventions(panels[2], points)
        panels[0].set_title(title.replace(", ", "\n"))
        panels[2].set_xlabel(f"${symbol}_1$")
        for axes in panels:
            axes.set_ylabel(f"${symbol}_2$", labelpad=0)
    handles = [
        Line2D([], [], color=colour, marker=">", label=label)
        for colour, label in INTERVENTIONS.values()
    ]
    legend_above(figure, handles)
    return Plot(figure, data)


def coordinates(experiments: list[Collected]) -> pd.DataFrame:
    """The same test pairs in every space; each model is its median seed."""
    (experiment,) = experiments
    manifest = experiment.manifest("toy")
    truth = read_truth(manifest, "test")
    observed = read_observations(manifest, "test")
    frames = [
        _space("True variables", "z", truth["z"], truth["z_after"], truth),
        _space("Observations", "x", observed["x"], observed["x_after"], truth),
    ]
    learned = (run for run in experiment.results if run.model not in ("raw", "true-noise"))
    models = {run.model: run for run in learned if run.selected}
    for model, run in models.items():
        if run.latent_of is None:
            continue
        codes = read_codes(experiment.fit(run), "test")
        z, z_after = (codes[key][:, run.latent_of, 0] for key in ("z", "z_after"))
        # Order and sign cannot be identified, so they are chosen to face the truth.
        sign = np.where(((z - z.mean(axis=0)) * truth["z"]).sum(axis=0) < 0, -1, 1)
        title = f"{method_title(model)}, D = {run.metrics['disentanglement']:.2f}"
        frames.append(_space(title, r"\hat{z}", sign * z, sign * z_after, truth))
    return pd.concat(frames)


def _space(title: str, symbol: str, before: Floats, after: Floats, truth: Arrays) -> pd.DataFrame:
    columns = {
        "space": title,
        "symbol": symbol,
        "first": before[:, 0],
        "second": before[:, 1],
        "first_after": after[:, 0],
        "second_after": after[:, 1],
        "true_z1": truth["z"][:, 0],
        "true_z2": truth["z"][:, 1],
        "true_target": truth["target"],
    }
    return pd.DataFrame(columns).head(POINTS).round(5)


def _draw_interventions(axes: Axes, points: pd.DataFrame) -> None:
    axes.scatter(points["first"], points["second"], color=GREY, alpha=0.15, s=4, linewidths=0)
    for target, (colour, _) in INTERVENTIONS.items():
        pairs = points[points["true_target"] == target].head(ARROWS_PER_TARGET)
        axes.quiver(
            pairs["first"],
            pairs["second"],
            pairs["first_after"] - pairs["first"],
            pairs["second_after"] - pairs["second"],
            color=colour,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.007,
            headwidth=4.5,
        )
