"""The three figures of Reisach et al.'s slides."""

from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from wscrl.io.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    cycled,
    line_style,
    side_by_side,
)
from wscrl.report.collected import Collected
from wscrl.report.panels import handles_of, is_leftmost, legend_above, share_y, stacks
from wscrl.report.plots import Plot
from wscrl.sorting.simulation import uniform_log_weight
from wscrl.sorting.titles import CRITERION_TITLES, FAMILY_TITLES, FINDER_TITLES, SORTABILITY_TITLES

CRITERION_STYLES = {"var": (ORANGE, "s"), "cev": (GREEN, "v"), "r2": (BLUE, "o")}
FINDER_STYLES = {
    "var-sortnregress": CRITERION_STYLES["var"],
    "r2-sortnregress": CRITERION_STYLES["r2"],
    "random-sortnregress": (GREY, "X"),
    "pc": (VERMILION, "D"),
    "boss": (PURPLE, "^"),
    "ges": (SKY, "<"),
}
MOST_BINS = 10
LEAST_PER_BIN = 8


def draw_chains(rows: pd.DataFrame) -> Plot:
    figure, grid = stacks(len(CRITERION_TITLES), (2.85, 2.6), least=1.6)
    panels = [axes for (axes,) in grid]
    for axes, (criterion, title) in zip(panels, CRITERION_TITLES.items(), strict=True):
        chains = rows.pivot(index="position", columns="graph", values=criterion)
        axes.plot(chains, color=GREY, lw=0.5, alpha=0.4)[0].set_label("One chain")
        axes.plot(chains.median(axis=1), color=cycled(BLUE), lw=2, label="Median")
        axes.set(xlabel="Position in the chain", ylabel=title)
        if criterion == "var":
            axes.set_yscale("log")
        else:
            axes.set_ylim(0, 1.02)
        axes.locator_params(axis="x", integer=True)
    title = f"{rows['graph'].nunique()} chains; {rows['model'][0]}"
    legend_above(figure, handles_of(panels[0]), title)
    return Plot(figure, rows)


def draw_sizes(rows: pd.DataFrame) -> Plot:
    families = rows.groupby("family", sort=False)
    figure, grid = stacks(len(families), (3.6, 2.8), least=2.0)
    share_y(panels := [axes for (axes,) in grid])
    for axes, (family, graphs) in zip(panels, families, strict=True):
        shifts = np.exp(side_by_side(len(CRITERION_STYLES)) / 2)  # The axis is logarithmic.
        for place, (criterion, (colour, marker)) in enumerate(CRITERION_STYLES.items()):
            colour = cycled(colour)
            shares = graphs.groupby("nodes")[f"{criterion}_sortability"]
            nodes = shares.mean().index * shifts[place]
            style: dict[str, Any] = {
                "color": colour,
                "marker": marker,
                "linestyle": line_style(place),
            }
            axes.plot(nodes, shares.mean(), label=SORTABILITY_TITLES[criterion], **style)
            band = shares.quantile(0.1), shares.quantile(0.9)
            axes.fill_between(nodes, *band, color=colour, alpha=0.15, lw=0)
        axes.axhline(0.5, color=GREY, ls=":", label="Chance")
        sizes = sorted({*rows["nodes"]})
        axes.set(title=FAMILY_TITLES[family], xlabel="Nodes", xscale="log", ylim=(0, 1.03))
        axes.set_xticks(sizes, sizes)
        axes.minorticks_off()
        axes.set_ylabel("Sortability: mean, 10% to 90%" * is_leftmost(axes))
    graphs = f"{rows['graph'].nunique()} graphs per size, in-degree {rows['in_degree'][0]}"
    legend_above(figure, handles_of(panels[0]), f"{graphs}\n{rows['model'][0]}")
    return Plot(figure, rows)


def binned_rows(experiments: list[Collected]) -> pd.DataFrame:
    rows = study_rows(experiments)
    count = max(1, min(MOST_BINS, rows["graph"].nunique() // LEAST_PER_BIN))
    bins = pd.qcut(rows["r2_sortability"], count, labels=False, duplicates="drop").fillna(0)
    return rows.assign(bin=bins.astype(int))


def draw_discovery(rows: pd.DataFrame) -> Plot:
    figure, grid = stacks(2, (3.8, 2.9), least=2.0)
    for (axes,), metric in zip(grid, ("sid", "shd"), strict=True):
        for place, (method, graphs) in enumerate(rows.groupby("method", sort=False)):
            colour, marker = FINDER_STYLES[method]
            binned = graphs.groupby("bin")
            axes.errorbar(
                binned["r2_sortability"].mean(),
                binned[metric].mean(),
                binned[metric].sem(),
                color=cycled(colour),
                marker=marker,
                linestyle=line_style(place),
                capsize=2,
                label=FINDER_TITLES[method],
            )
        axes.set(xlabel="R²-sortability", ylabel=f"{metric.upper()} (lower is better)")
        axes.set_ylim(bottom=0)
        axes.grid(axis="y", alpha=0.4)
    first = rows.iloc[0]
    title = (
        f"{rows['graph'].nunique()} {FAMILY_TITLES[first['family']]} graphs of {first['nodes']} "
        f"nodes, in-degree {first['in_degree']}; mean and standard error in "
        f"{rows['bin'].nunique()} bins of about equal count\n{first['model']}"
    )
    legend_above(figure, handles_of(figure.axes[0]), title)
    return Plot(figure, rows)


def study_rows(experiments: list[Collected]) -> pd.DataFrame:
    """With the settings that its figure names."""
    (experiment,) = experiments
    shards = experiment.records("simulate")
    tables = [BytesIO(shard.read(shard.content["rows"])) for shard in shards]
    rows = pd.concat(
        (pd.read_csv(table, float_precision="round_trip") for table in tables), ignore_index=True
    )
    settings = shards[0].job["settings"]
    named = {key: settings.get(key) for key in ("family", "nodes", "in_degree") if key not in rows}
    return rows.assign(**named, model=_model(settings))


def _model(settings: dict[str, Any]) -> str:
    weights, stds = (
        f"U({low:g}, {high:g})" for low, high in (settings["weights"], settings["noise_std"])
    )
    scale = {"raw": "", "standardised": ", standardised", "stepwise": ", standardised stepwise"}
    return (
        f"weights {'±' * settings['signed']}{weights}, so E log|w| = "
        f"{uniform_log_weight(*settings['weights']):.2f}; {settings['noise']} noise of deviation "
        f"{stds}; {settings['samples']:,} samples{scale[settings['scale']]}"
    )
