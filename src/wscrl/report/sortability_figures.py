"""The three figures of Reisach et al.'s slides."""

from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wscrl.io.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Plot,
    line_style,
    side_by_side,
)
from wscrl.report.collected import Collected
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


def draw_chains(experiments: list[Collected]) -> Plot:
    rows, settings = study_rows(experiments)
    figure = Figure(figsize=(9, 3.2))
    panels = figure.subplots(1, 3)
    for axes, (criterion, title) in zip(panels, CRITERION_TITLES.items(), strict=True):
        chains = rows.pivot(index="position", columns="graph", values=criterion)
        axes.plot(chains, color=GREY, lw=0.5, alpha=0.4)[0].set_label("One chain")
        axes.plot(chains.median(axis=1), color=BLUE, lw=2, label="Median")
        axes.set(xlabel="Position in the chain", ylabel=title)
        if criterion == "var":
            axes.set_yscale("log")
        else:
            axes.set_ylim(0, 1.02)
        axes.locator_params(axis="x", integer=True)
    figure.axes[0].legend(loc="upper left")
    figure.suptitle(f"{settings['graphs']} chains; {_model(settings)}", size=9)
    return Plot(figure, rows)


def draw_sizes(experiments: list[Collected]) -> Plot:
    rows, settings = study_rows(experiments)
    figure = Figure(figsize=(1.5 + 3.3 * len(settings["families"]), 3.5))
    panels = figure.subplots(1, len(settings["families"]), sharey=True, squeeze=False)[0]
    for axes, (family, graphs) in zip(panels, rows.groupby("family", sort=False), strict=True):
        shifts = np.exp(side_by_side(len(CRITERION_STYLES)) / 2)  # The axis is logarithmic.
        for place, (criterion, (colour, marker)) in enumerate(CRITERION_STYLES.items()):
            shares = graphs.groupby("nodes")[f"{criterion}_sortability"]
            nodes = shares.mean().index * shifts[place]
            style = {"color": colour, "marker": marker, "linestyle": line_style(place)}
            axes.plot(nodes, shares.mean(), label=SORTABILITY_TITLES[criterion], **style)
            band = shares.quantile(0.1), shares.quantile(0.9)
            axes.fill_between(nodes, *band, color=colour, alpha=0.15, lw=0)
        axes.axhline(0.5, color=GREY, ls=":", label="Chance")
        sizes = sorted(settings["nodes"])
        axes.set(title=FAMILY_TITLES[family], xlabel="Nodes", xscale="log", ylim=(0, 1.03))
        axes.set_xticks(sizes, sizes)
        axes.minorticks_off()
    panels[0].set_ylabel("Sortability: mean, 10% to 90%")
    panels[-1].legend(loc="lower right", ncols=2)
    graphs = f"{settings['graphs']} graphs per size, in-degree {settings['in_degree']}"
    figure.suptitle(f"{graphs}\n{_model(settings)}", size=9)
    return Plot(figure, rows)


def draw_discovery(experiments: list[Collected]) -> Plot:
    rows, settings = study_rows(experiments)
    count = max(1, min(MOST_BINS, settings["graphs"] // LEAST_PER_BIN))
    bins = pd.qcut(rows["r2_sortability"], count, labels=False, duplicates="drop").fillna(0)
    rows = rows.assign(bin=bins.astype(int))
    figure = Figure(figsize=(8.5, 3.7))
    for axes, metric in zip(figure.subplots(1, 2), ("sid", "shd"), strict=True):
        for place, (method, graphs) in enumerate(rows.groupby("method", sort=False)):
            colour, marker = FINDER_STYLES[method]
            binned = graphs.groupby("bin")
            axes.errorbar(
                binned["r2_sortability"].mean(),
                binned[metric].mean(),
                binned[metric].sem(),
                color=colour,
                marker=marker,
                linestyle=line_style(place),
                capsize=2,
                label=FINDER_TITLES[method],
            )
        axes.set(xlabel="R²-sortability", ylabel=f"{metric.upper()} (lower is better)")
        axes.set_ylim(bottom=0)
        axes.grid(axis="y", alpha=0.4)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(
        f"{settings['graphs']} {FAMILY_TITLES[settings['family']]} graphs of {settings['nodes']} "
        f"nodes, in-degree {settings['in_degree']}; mean and standard error in {bins.nunique()} "
        f"bins of about equal count\n{_model(settings)}",
        size=9,
    )
    return Plot(figure, rows)


def study_rows(experiments: list[Collected]) -> tuple[pd.DataFrame, dict[str, Any]]:
    (experiment,) = experiments
    shards = experiment.records("simulate")
    tables = [BytesIO(shard.read(shard.content["rows"])) for shard in shards]
    rows = pd.concat(
        (pd.read_csv(table, float_precision="round_trip") for table in tables), ignore_index=True
    )
    return rows, shards[0].job["settings"] | {"graphs": rows["graph"].nunique()}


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
