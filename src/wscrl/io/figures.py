"""The one look that all figures share, and their files."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import LineStyleType

from wscrl.arrays import Floats
from wscrl.io.tables.csv_text import as_csv

# Okabe and Ito's palette, which stays distinct under every common colour blindness.
BLUE, SKY, GREEN, ORANGE, VERMILION, PURPLE, GREY = PALETTE = (
    "#0072B2",
    "#56B4E9",
    "#009E73",
    "#E69F00",
    "#D55E00",
    "#CC79A7",
    "#777777",
)
# Markers repeat what the colours say.
METHOD_STYLES = {
    "ilcm": (BLUE, "o"),
    "ilcm-e": (BLUE, "o"),
    "ilcm-h": (SKY, "^"),
    "dvae": (ORANGE, "s"),
    "dvae-e": (VERMILION, "D"),
    "beta-vae": (GREEN, "v"),
    "slot-attention": (PURPLE, "<"),
    "ilcm-plus": (VERMILION, "o"),
    "pair-lines": (BLUE, "s"),
    "invariant-noise": (VERMILION, "o"),
    "score-differences": (BLUE, "s"),
    "contrastive": (GREEN, "v"),
    "with-pairs": (ORANGE, "D"),
    "auto": (VERMILION, "o"),
    "biscuit": (BLUE, "s"),
    "tdrl": (GREEN, "v"),
    "pca": (PURPLE, "<"),
    "fastica": (SKY, "^"),
    "var-ica": (ORANGE, "D"),
    "supervised": ("black", "*"),
    "true-variables-e": ("black", "*"),
    "raw": (GREY, "X"),
}
DASH_PERIOD = 5  # In line widths.


@dataclass(frozen=True)
class Plot:
    """A figure and the numbers that it shows."""

    figure: Figure
    data: pd.DataFrame


def apply_style() -> None:
    sns.set_theme(
        context="paper",
        style="ticks",
        palette=list(PALETTE),
        font="DejaVu Sans",  # Ships with matplotlib, so it is the same everywhere.
        rc={
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
            "savefig.dpi": 200,
            "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
        },
    )


def method_style(method: str) -> tuple[str, str]:
    """A colour and a marker."""
    return METHOD_STYLES.get(method, (PURPLE, "P"))


def side_by_side(count: int) -> Floats:
    """Shifts for so many curves, in units of the gap between points, so that none hides another."""
    return 0.1 * (np.arange(count) - (count - 1) / 2) / max(1, count / 6)


def line_style(place: int) -> LineStyleType:
    """Of the curve drawn in this place. Its dashes are shorter than those of all curves below it.

    So curves that coincide all show, as shifting them sideways cannot ensure where they are flat.
    """
    dash = DASH_PERIOD / (place + 1)
    return (0, (dash, DASH_PERIOD - dash)) if place else "-"


def dot_plot(
    data: pd.DataFrame, panels: dict[str, str], methods: dict[str, str], one_run: str
) -> Figure:
    """A row for each `case` and a panel for each column, with a dot at each `method`'s mean.

    `panels` and `methods` give titles, and `one_run` the label of the ticks behind a mean.
    """
    cases = [*data["case"].unique()]
    figure = Figure(figsize=(9.5, 1.5 + 0.45 * len(cases)))
    grid = figure.subplots(1, len(panels), sharey=True)
    for axes, (metric, title) in zip(grid, panels.items(), strict=True):
        for place, (method, label) in enumerate(methods.items()):
            colour, marker = method_style(method)
            runs = data[data["method"] == method]
            rows = runs["case"].map(cases.index) + 0.8 * ((place + 0.5) / len(methods) - 0.5)
            means = runs[metric].groupby(rows).mean()
            axes.scatter(runs[metric], rows, color=colour, marker="|", s=20, linewidths=0.8)
            axes.scatter(means, means.index, color=colour, marker=marker, s=24, label=label)
        axes.set_xlabel(title)
        axes.grid(axis="x", alpha=0.4)
        for row in range(0, len(cases), 2):
            axes.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.08, linewidth=0)
    grid[0].set(yticks=range(len(cases)), yticklabels=cases, ylim=(len(cases) - 0.5, -0.5))
    grid[0].scatter([], [], color=GREY, marker="|", label=one_run)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def say(axes: Axes, text: str) -> None:
    """Fill a panel that has nothing to plot with the reason."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=GREY)
    axes.set_axis_off()


def render(plot: Plot, preset: str) -> dict[str, bytes]:
    """The figure's files by suffix, each naming the preset and none carrying a date."""
    plot.figure.supxlabel(f"preset: {preset}", x=0.995, ha="right", size=7, color=GREY)
    pdf, png = BytesIO(), BytesIO()
    plot.figure.savefig(png, format="png")
    plot.figure.set_layout_engine("none")  # Laid out once is enough.
    plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    data = as_csv(plot.data.assign(preset=preset))
    return {"pdf": pdf.getvalue(), "png": png.getvalue(), "csv": data.encode()}
