"""Training curves."""

import pandas as pd
import seaborn as sns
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
    columns = min(len(panels), PANELS_PER_ROW)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(6, 2.9 * columns), 2.4 * rows + 0.6))
    for number, (title, term, runs) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, number)
        _draw_curves(axes, runs, term)
        axes.set(
            title=title, xlabel="Step", ylabel="Nats per pair" if number % columns == 1 else ""
        )
    handles = [
        Line2D([], [], color=method_style(method)[0], label=method_title(method))
        for method in data["method"].unique()
    ]
    handles += [
        Line2D([], [], color=GREY, linewidth=0.6, label="Thin: not the median seed"),
        Line2D([], [], color=GREY, linestyle=":", label="Next phase"),
    ]
    scale = "Wide ranges are logarithmic beyond ±10"
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), title=scale)
    return Plot(figure, data)


def _draw_curves(axes: Axes, runs: pd.DataFrame, term: str) -> None:
    sns.lineplot(
        runs.assign(run=runs["dataset"] + runs["seed"].astype(str)),
        x="step",
        y=term,
        hue="method",
        palette={method: method_style(method)[0] for method in runs["method"].unique()},
        size="selected",
        sizes={True: 1.4, False: 0.5},
        units="run",
        estimator=None,
        legend=False,
        ax=axes,
    )
    # Methods with schedules of their own share no boundaries, so mark the first one's.
    first = runs[runs["method"] == runs["method"].iloc[0]]
    for end in first.groupby("phase")["step"].max().iloc[:-1]:
        axes.axvline(end, color=GREY, linestyle=":", linewidth=0.8)
    # Losses start in the thousands and may end below zero.
    axes.set_yscale("symlog", linthresh=10, linscale=1.5)
    axes.autoscale(axis="y")
    low, high = axes.get_ylim()
    ticks = [tick for tick in SYMLOG_TICKS if low <= tick <= high]
    if len(ticks) < 4:
        axes.set_yscale("linear")
        axes.autoscale(axis="y")
    else:
        axes.set_yticks(ticks[:: 1 + len(ticks) // 10])
    axes.yaxis.set_major_formatter("{x:g}")
