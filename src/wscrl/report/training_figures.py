"""Training curves.

Each method has a row of its own, because dVAE is the same model as ILCM until phase 3, and in one
panel either curve would hide the other.
"""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wscrl.config.methods import METHODS
from wscrl.io.figures import GREY, Plot, method_style, say
from wscrl.io.store.layout import read_history
from wscrl.report.collected import Collected
from wscrl.report.frames import method_title

KEYS = ["dataset", "variables", "method", "seed", "selected", "step", "phase"]
TERMS = {
    "validation_loss": "Validation loss",
    "reconstruction": "Reconstruction term (one batch)",
    "kl": "KL term (one batch)",
}
PANELS_PER_ROW = 4
FAINT = "#DDDDDD"
SYMLOG_TICKS = sorted(
    {sign * size for sign in (-1, 1) for size in (0, 5, 30, *(10**power for power in range(1, 9)))}
)


def draw_terms(experiments: list[Collected]) -> Plot:
    """The loss and its two main terms, for every seed."""
    data = _histories(experiments)
    return _draw(data, [(title, term, data) for term, title in TERMS.items()])


def draw_sizes(experiments: list[Collected]) -> Plot:
    """The validation loss of every run, one panel per number of variables."""
    data = _histories(experiments)[[*KEYS, "validation_loss"]]
    sizes = data.groupby("variables")
    panels = [(f"Validation loss, n = {n}", "validation_loss", runs) for n, runs in sizes]
    return _draw(data, panels)


def _histories(experiments: list[Collected]) -> pd.DataFrame:
    rows = []
    for experiment in experiments:
        runs = {(run.dataset, run.model, run.seed): run for run in experiment.results}
        for run in (run for run in runs.values() if METHODS[run.model].trained):
            size = len(experiment.datasets[run.dataset].variables)
            keys = (run.dataset, size, run.model, run.seed, run.selected)
            labels = dict(zip(KEYS, keys, strict=False))
            rows += [labels | point for point in read_history(experiment.fit(run))]
    return pd.DataFrame(rows, columns=[*KEYS, *TERMS])


def _draw(data: pd.DataFrame, panels: list[tuple[str, str, pd.DataFrame]]) -> Plot:
    if data.empty:
        figure = Figure(figsize=(4, 2))
        say(figure.subplots(), "No run has a training curve")
        return Plot(figure, data)
    methods = [*data["method"].unique()]
    columns = min(len(panels), PANELS_PER_ROW)
    rows = len(methods) * math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(6, 2.9 * columns), 1.7 * rows + 0.9))
    grid = figure.add_gridspec(rows, columns)
    for number, (title, term, runs) in enumerate(panels):
        block, column = divmod(number, columns)
        stack = [
            figure.add_subplot(grid[block * len(methods) + row, column])
            for row in range(len(methods))
        ]
        for axes, method in zip(stack, methods, strict=True):
            _draw_curves(axes, runs, term, method)
            _scale_losses(axes)
            if column == 0:
                axes.set_ylabel(f"{method_title(method)}\nNats per pair")
        stack[0].set_title(title)
        stack[-1].set_xlabel("Step")
    handles = [
        Line2D([], [], color=GREY, linewidth=0.6, label="Thin: not the median seed"),
        Line2D([], [], color=FAINT, label="The other methods"),
        Line2D([], [], color=GREY, linestyle=":", label="Next phase"),
    ]
    scale = "Wide ranges are logarithmic beyond ±10"
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), title=scale)
    return Plot(figure, data)


def _draw_curves(axes: Axes, runs: pd.DataFrame, term: str, method: str) -> None:
    """The method's runs, above faint copies of the others, which give all rows the same axes."""
    for (name, *_), run in runs.groupby(["method", "dataset", "seed"], sort=False):
        is_own = name == method
        is_median = run["selected"].iloc[0]
        axes.plot(
            run["step"],
            run[term],
            color=method_style(method)[0] if is_own else FAINT,
            linewidth=1.4 if is_median else 0.5,
            zorder=3 if is_own else 1,
        )
    for end in runs[runs["method"] == method].groupby("phase")["step"].max().iloc[:-1]:
        axes.axvline(end, color=GREY, linestyle=":", linewidth=0.8)


def _scale_losses(axes: Axes) -> None:
    # Losses start in the thousands and may end below zero.
    axes.set_yscale("symlog", linthresh=10, linscale=1.5)
    axes.autoscale(axis="y")
    low, high = axes.get_ylim()
    ticks = [tick for tick in SYMLOG_TICKS if low <= tick <= high]
    if len(ticks) > 6:  # Their labels would touch.
        ticks = [tick for tick in ticks if abs(tick) not in (5, 30)]
    if len(ticks) < 4:
        axes.set_yscale("linear")
        axes.autoscale(axis="y")
    else:
        axes.set_yticks(ticks[:: 1 + len(ticks) // 8])
    axes.yaxis.set_major_formatter("{x:g}")
