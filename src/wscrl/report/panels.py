"""A figure's panels and legend, laid out for the width that was asked for."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, cast

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.gridspec import GridSpec

from wscrl.config.look import WIDTHS
from wscrl.io.figures import GREY, method_style
from wscrl.progress import logger
from wscrl.report.plots import ASKED_INCHES

LEAST_GRID_INCHES = 5.5  # The text of a one-column paper.
PAGE_HEIGHT = 7.5  # Inches, with room for a legend and a caption.
MARGIN = 0.5  # Inches, for the labels of a y-axis.
BELOW = 0.3  # Inches, for those of an x-axis.
LEAST_HEIGHT = 0.7  # Of a panel's own, when it is narrowed or must fit a page.
CHARACTER_EMS = 0.56  # In running text.


def stacks(
    count: int,
    size: tuple[float, float],
    least: float,
    depth: int = 1,
    most: int | None = None,
    margin: float = MARGIN,
) -> tuple[Figure, list[list[Axes]]]:
    """So many stacks of `depth` panels: side by side, and in further rows where they do not fit.

    Args:
        size: Of a panel, in inches, if no width was asked for.
        least: The inches that a panel needs across.
        most: Stacks in a row.
        margin: The inches of the labels on the left.
    """

    def layout(asked: float | None) -> tuple[int, int, float, float]:
        columns = min(count, most or count)
        if asked:
            columns = max(1, min(columns, int((asked - margin) / least)))
        rows = math.ceil(count / columns)
        columns = math.ceil(count / rows)
        width = asked or margin + columns * size[0]
        own_height = rows * depth * size[1]
        height = own_height * min(1, (width - margin) / (columns * size[0])) + BELOW
        if asked:
            height = min(height, PAGE_HEIGHT)
        return rows, columns, width, max(height, LEAST_HEIGHT * own_height + BELOW)

    rows, columns, width, height = layout(ASKED_INCHES.get())
    if ASKED_INCHES.get() and width < LEAST_GRID_INCHES and height > PAGE_HEIGHT:
        rows, columns, width, height = layout(_both_columns())
    figure = Figure(figsize=(width, height))
    grid = figure.add_gridspec(rows * depth, columns)
    places = (divmod(number, columns) for number in range(count))
    return figure, [
        [figure.add_subplot(grid[row * depth + level, column]) for level in range(depth)]
        for row, column in places
    ]


def grid_figure(width: float, height: float) -> Figure:
    """For a grid that cannot be rearranged, and so does not fit one column."""
    asked = ASKED_INCHES.get()
    if asked and asked < min(width, LEAST_GRID_INCHES):
        asked = _both_columns()
    scale = min(1, (asked or width) / width)
    return Figure(figsize=(asked or width, height * scale))


def _both_columns() -> float:
    logger.warning("This figure does not fit one column, so it spans two.")
    return WIDTHS["page"]


def is_leftmost(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return bool(place and place.is_first_col())


def share_y(panels: list[Axes]) -> None:
    for axes in panels[1:]:
        axes.sharey(panels[0])
        axes.tick_params(labelleft=is_leftmost(axes))


def wrapped(text: str, inches: float) -> str:
    points = FontProperties().get_size_in_points()
    characters = max(10, int(72 * inches / (CHARACTER_EMS * points)))
    lines = text.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}").splitlines()
    return "\n".join(textwrap.fill(line, characters) for line in lines)


def inches_across(axes: Axes, margin: float = MARGIN) -> float:
    """Roughly, since the figure is not laid out yet."""
    columns = cast(GridSpec, axes.get_gridspec()).ncols
    return (cast(Figure, axes.figure).get_figwidth() - margin) / columns


def legend_above(owner: Figure | Axes, handles: Iterable[Any], title: str = "") -> None:
    """With as many columns as fit. The figure grows by its height."""
    figure = cast(Figure, owner.figure)
    inches = inches_across(owner) - 0.2 if isinstance(owner, Axes) else figure.get_figwidth()
    by_label = {handle.get_label(): handle for handle in handles}
    place: dict[str, Any] = {"loc": "outside upper center"}
    if isinstance(owner, Axes):
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
    for columns in range(len(by_label), 0, -1):
        legend = owner.legend(
            by_label.values(),
            by_label,
            ncols=columns,
            title=wrapped(title, inches),
            columnspacing=1.2,
            **place,
        )
        legend.get_title().set(parse_math=False, multialignment="center")
        box = legend.get_window_extent()
        if box.width <= figure.dpi * inches or columns == 1:
            break
        legend.remove()
    if isinstance(owner, Figure) or is_leftmost(owner):
        figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)


def handles_of(*panels: Axes) -> list[Any]:
    return [handle for axes in panels for handle in axes.get_legend_handles_labels()[0]]


def say(axes: Axes, text: str) -> None:
    """Fill a panel that has nothing to plot with the reason."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=GREY)
    axes.set_axis_off()


def dot_plot(
    data: pd.DataFrame,
    panels: Mapping[str, str],
    methods: Mapping[str, str],
    one_run: str,
    styles: Mapping[str, tuple[str, str]] | None = None,
) -> Figure:
    """A row for each `case` and a panel for each column, with a dot at each `method`'s mean.

    `panels` and `methods` give titles, and `one_run` the label of the ticks behind a mean.
    """
    cases = [*data["case"].unique()]
    margin = 1.6
    height = 0.7 + len(cases) * max(0.3, min(0.45, 0.13 * len(methods)))
    size = ((9.5 - margin) / max(2, len(panels)), height)
    figure, grid = stacks(len(panels), size, least=1.25, most=4, margin=margin)
    every = [axes for (axes,) in grid]
    for axes, (metric, title) in zip(every, panels.items(), strict=True):
        for place, (method, label) in enumerate(methods.items()):
            colour, marker = styles[method] if styles else method_style(method)
            runs = data[data["method"] == method]
            rows = runs["case"].map(cases.index) + 0.8 * ((place + 0.5) / len(methods) - 0.5)
            means = runs[metric].groupby(rows).mean()
            axes.scatter(means, means.index, color=colour, marker=marker, s=24, label=label)
            axes.scatter(runs[metric], rows, color=colour, marker="|", s=45, linewidths=0.8)
        axes.set_xlabel(wrapped(title, inches_across(axes, margin)))
        axes.grid(axis="x", alpha=0.4)
        for row in range(0, len(cases), 2):
            axes.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.08, linewidth=0)
    share_y(every)
    labels = [wrapped(case, margin - 0.1) if ASKED_INCHES.get() else case for case in cases]
    every[0].set(yticks=range(len(cases)), yticklabels=labels, ylim=(len(cases) - 0.5, -0.5))
    every[0].scatter([], [], color=GREY, marker="|", label=one_run)
    legend_above(figure, handles_of(every[0]))
    return figure
