"""Training curves.

Each method has a row of its own, because dVAE is the same model as ILCM until phase 3, and in one
panel either curve would hide the other.
"""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from wscrl.config.methods import METHODS
from wscrl.io.figures import GREY, method_style
from wscrl.io.store.layout import read_history
from wscrl.report.collected import Collected
from wscrl.report.frames import method_title
from wscrl.report.panels import inches_across, is_leftmost, legend_above, say, stacks, wrapped
from wscrl.report.plots import Plot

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


def draw_terms(data: pd.DataFrame) -> Plot:
    """The loss and its two main terms, for every seed."""
    return _draw(data, [(title, term, data) for term, title in TERMS.items()])


def draw_sizes(data: pd.DataFrame) -> Plot:
    """The validation loss of every run, one panel per number of variables."""
    sizes = data.groupby("variables")
    panels = [(f"Validation loss, n = {n}", "validation_loss", runs) for n, runs in sizes]
    return _draw(data, panels)


def validation_losses(experiments: list[Collected]) -> pd.DataFrame:
    return histories(experiments)[[*KEYS, "validation_loss"]]


def histories(experiments: list[Collected]) -> pd.DataFrame:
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
        figure, ((axes,),) = stacks(1, (4, 2), least=2)
        say(axes, "No run has a training curve")
        return Plot(figure, data)
    methods = [*data["method"].unique()]
    figure, grid = stacks(len(panels), (2.8, 1.7), 1.5, len(methods), PANELS_PER_ROW)
    for stack, (title, term, runs) in zip(grid, panels, strict=True):
        for axes, method in zip(stack, methods, strict=True):
            _draw_curves(axes, runs, term, method)
            _scale_losses(axes)
            if is_leftmost(axes):
                axes.set_ylabel(f"{method_title(method)}\nNats per pair")
        stack[0].set_title(wrapped(title, inches_across(stack[0]) - 0.4))
        stack[-1].set_xlabel("Step")
    handles = [
        Line2D([], [], color=GREY, linewidth=0.6, label="Thin: not the median seed"),
        Line2D([], [], color=FAINT, label="The other methods"),
        Line2D([], [], color=GREY, linestyle=":", label="Next phase"),
    ]
    scale = "Wide ranges are logarithmic beyond ±10"
    legend_above(figure, handles, scale)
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
