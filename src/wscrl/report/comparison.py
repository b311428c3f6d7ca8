"""A user's methods side by side, as a table and a figure for a paper."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib import rcParams

from wscrl.io.figures import GREY, PALETTE
from wscrl.report.chosen_runs import (
    FAILED_NOTE,
    FLOOR,
    FLOOR_NOTE,
    METRICS,
    digits_of,
    metric_title,
    runs_of,
)
from wscrl.report.collected import Collected
from wscrl.report.frames import METRIC_TITLES, method_title, number
from wscrl.report.panels import dot_plot
from wscrl.report.plots import Plot
from wscrl.report.ranking import AS_GOOD, BEST, TOO_FEW, pairs_needed, ranked
from wscrl.report.tables import NOT_APPLICABLE, Bold, Cell, Table

MARKERS = "osD^vP<*>"
# Of the palette's places, in an order in which neighbours differ most.
CONTRASTING = (0, 4, 2, 3, 5, 1)


def comparison_table(experiments: list[Collected]) -> Table:
    (experiment,) = experiments
    layout = experiment.record.job["layout"]
    runs = _compared_runs(experiment)
    summary = ranked(runs, layout["metrics"], layout["level"])
    rows: list[dict[str, Cell]] = []
    for title, block in summary.groupby("block", sort=False):
        is_open = block["verdict"].eq(TOO_FEW).groupby(block["metric"]).any()
        heading: dict[str, Cell] = {"Data": title} if title else {}
        for method, scores in block.groupby("method", sort=False):
            failed = scores["failed"].iloc[0]
            name = _title(method) + f" ({failed} failed)" * bool(failed)
            cells = {
                metric_title(score["metric"]): _cell(score, is_open[score["metric"]])
                for score in scores.to_dict("records")
            }
            rows.append(heading | {"Method": name} | cells)
            heading = dict.fromkeys(heading, "")
    sentences = [
        _as_sentence(layout["caption"]),
        f"Mean ± standard deviation over {_extent(runs)}, preset {experiment.label}.",
        *_on_the_tests(summary, layout["level"]),
        *_on_the_scores(runs, layout["metrics"]),
    ]
    caption = " ".join(filter(None, sentences))
    return Table(summary.assign(preset=experiment.label), rows, caption, label=layout["label"])


def draw_comparison(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    layout = experiment.record.job["layout"]
    runs = _compared_runs(experiment)
    methods = [method for method in runs["method"].unique() if method != FLOOR]
    styles = dict(zip(methods, zip(cycle(_colours()), cycle(MARKERS)), strict=False))
    figure = dot_plot(
        runs.assign(case=runs["dataset"]),
        {metric: metric_title(metric) for metric in layout["metrics"]},
        {method: _title(method) for method in (*methods, FLOOR)},
        "One seed",
        styles | {FLOOR: (GREY, "X")},
    )
    sentences = [
        _as_sentence(layout["caption"]),
        "Each method's mean on each dataset, and every seed.",
        *_on_the_scores(runs, layout["metrics"]),
    ]
    return Plot(figure, runs, " ".join(filter(None, sentences)))


def _compared_runs(experiment: Collected) -> pd.DataFrame:
    runs = runs_of(experiment)[["dataset", "method", "seed", "failed", *METRICS]]
    parts = [
        runs[runs["dataset"].isin(block["datasets"]) & (runs["method"] == method)].assign(
            block=block["title"]
        )
        for block in experiment.record.job["layout"]["blocks"]
        for method in (*block["methods"], FLOOR)
    ]
    return pd.concat(parts, ignore_index=True)


def _colours() -> list[str]:
    count = len(rcParams["axes.prop_cycle"])
    return [f"C{place}" for place in (CONTRASTING if count == len(PALETTE) else range(count))]


def _as_sentence(text: str) -> str:
    text = text.strip()
    return text + "." * (text[-1:] not in ("", ".", "!", "?"))


def _on_the_scores(runs: pd.DataFrame, metrics: list[str]) -> list[str]:
    sentences = [FLOOR_NOTE, FAILED_NOTE * bool(runs["failed"].any())]
    counts = runs.groupby("dataset", sort=False)[metrics].count()
    for metric in metrics:
        if lacking := [*counts.index[counts[metric] == 0]]:
            more = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
            sentences.append(f"There is no {METRIC_TITLES[metric]} on {lacking[0]}{more}.")
    return sentences


def _title(method: str) -> str:
    return "Floor" if method == FLOOR else method_title(method)


def _cell(score: dict[str, Any], is_open: bool) -> Cell:
    if pd.isna(score["mean"]):
        return NOT_APPLICABLE
    digits = digits_of(score["metric"])
    text = number(score["mean"], digits)
    if not pd.isna(score["deviation"]):
        text += f" ± {number(score['deviation'], digits)}"
    if score["verdict"] == TOO_FEW:
        return f"{text} †"
    return Bold(text) if score["verdict"] in (BEST, AS_GOOD) and not is_open else text


def _extent(runs: pd.DataFrame) -> str:
    datasets, seeds = runs["dataset"].nunique(), runs["seed"].nunique()
    return f"{datasets} dataset{'s' * (datasets > 1)} with {seeds} seed{'s' * (seeds > 1)} each"


def _on_the_tests(summary: pd.DataFrame, level: float) -> list[str]:
    sentences = []
    if summary["verdict"].ne("").any():
        sentences.append(
            "Bold: not shown to be worse than the best, by paired tests over seeds and datasets at "
            f"the level {level:g}, with Holm's correction for the whole table."
        )
    if summary["verdict"].eq(TOO_FEW).any():
        sentences.append(
            "† There are too few runs to tell, so its column has no bold. It takes at least "
            f"{pairs_needed(summary, level)} distinct pairs of runs, and often more datasets."
        )
    return sentences
