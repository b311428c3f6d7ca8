"""Which methods of a comparison are shown to be worse than the best."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from wscrl.arrays import Floats
from wscrl.evaluation.metrics.paired_tests import holm, least_p_value, p_value, p_value_of_signs
from wscrl.report.chosen_runs import FLOOR, LOWER_IS_BETTER, METRICS

BEST, AS_GOOD, WORSE, TOO_FEW = "best", "not shown to be worse", "worse", "too few runs"
COLUMNS = ["block", "method", "metric", "mean", "deviation", "datasets", "runs", "failed"]
Key = tuple[str, str, frozenset[str]]


def ranked(runs: pd.DataFrame, metrics: Sequence[str], level: float) -> pd.DataFrame:
    """A row for each block, method and metric, with its `verdict` and corrected `p_value`.

    The best is known only afterwards, so the correction covers every two methods.
    """
    summary = pd.DataFrame(_summaries(runs, metrics), columns=COLUMNS)
    rivals = summary[(summary["method"] != FLOOR) & summary["mean"].notna()]
    contests = [*rivals.groupby(["block", "metric"], sort=False)]
    differences: dict[Key, list[Floats]] = {
        (block, metric, frozenset(two)): _differences(runs[runs["block"] == block], metric, *two)
        for (block, metric), contest in contests
        for two in combinations(contest["method"], 2)
    }
    corrected = holm(np.array([*map(p_value, differences.values())]))
    p_values = dict(zip(differences, corrected, strict=True))
    summary = summary.assign(p_value=np.nan, verdict="")
    for (block, metric), contest in (each for each in contests if len(each[1]) > 1):
        means = contest["mean"] * (-1 if metric in LOWER_IS_BETTER else 1)
        leader = contest["method"][best := means.idxmax()]
        for row, method in contest["method"].drop(best).items():
            key = block, metric, frozenset([method, leader])
            # Positive where the best is ahead.
            signed = _differences(runs[runs["block"] == block], metric, leader, method)
            leads = [each * (-1 if metric in LOWER_IS_BETTER else 1) for each in signed]
            verdict = _verdict(leads, p_values[key], level, len(differences))
            summary.loc[row, ["p_value", "verdict"]] = p_values[key], verdict
        summary.loc[best, "verdict"] = BEST
    return summary


def _verdict(leads: list[Floats], corrected: float, level: float, tests: int) -> str:
    means = np.array([each.mean() for each in leads])
    if corrected <= level:
        return WORSE if means.mean() > 0 else AS_GOOD
    lacks_pairs = least_p_value(sum(map(len, leads))) * tests > level
    # The seeds show it, and so does every dataset, but those are too few for their own test.
    lacks_datasets = (means > 0).all() and p_value_of_signs(leads) * tests <= level
    return TOO_FEW if lacks_pairs or lacks_datasets else AS_GOOD


def pairs_needed(summary: pd.DataFrame, level: float) -> int:
    """The fewest with which this table could show any difference."""
    rivals = summary[summary["verdict"] != ""].groupby(["block", "metric"]).size()
    return int(np.ceil(np.log2((rivals * (rivals - 1)).sum() / level)))


def _summaries(runs: pd.DataFrame, metrics: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A score that any run lacks has no mean, since the others' would be of other data."""
    for (block, method), own in runs.groupby(["block", "method"], sort=False):
        for metric in metrics:
            yield {
                "block": block,
                "method": method,
                "metric": metric,
                "mean": own[metric].mean(skipna=False),
                "deviation": own[metric].std(skipna=False),
                "datasets": own["dataset"].nunique(),
                "runs": len(own),
                "failed": int(own["failed"].sum()),
            }


def _differences(runs: pd.DataFrame, metric: str, one: str, other: str) -> list[Floats]:
    """For each dataset. A seed that only repeats both methods' every score is no new evidence."""
    scores = [
        runs[runs["method"] == method].set_index(["dataset", "seed"]).reindex(columns=METRICS)
        for method in (one, other)
    ]
    both = scores[0].join(scores[1], rsuffix=" of the other").droplevel("seed")
    both = both.round(10).reset_index().drop_duplicates()
    differences = both[metric] - both[f"{metric} of the other"]
    return [each.to_numpy() for _, each in differences.groupby(both["dataset"], sort=False)]
