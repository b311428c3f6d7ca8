"""`wscrl compare`: two results folders' median runs."""

import math
from pathlib import Path
from typing import Any

from tabulate import tabulate

from wscrl.errors import InputError
from wscrl.report.frames import METRICS_COLUMNS
from wscrl.report.scorecard import TOLERANCES, verdict
from wscrl.storage.delimited import read_rows

Key = tuple[str, str, str]


def compare_folders(first: Path, second: Path) -> dict[str, Any]:
    a, b = _medians(first), _medians(second)
    rows = [
        dict(zip(("dataset", "method", "metric"), key, strict=True))
        | {"a": a[key], "b": b[key], "b_is": verdict(key[2], a[key], b[key])}
        for key in a
        if key in b
    ]
    return {"rows": rows, "only_in_a": len(a.keys() - b), "only_in_b": len(b.keys() - a)}


def as_text(result: dict[str, Any]) -> str:
    verdicts = [row["b_is"] for row in result["rows"]]
    headers = ["dataset", "method", "metric", "A", "B", "B against A"]
    table = tabulate([row.values() for row in result["rows"]], headers, floatfmt=".3f")
    return (
        f"{table}\n\nB matches A in {verdicts.count('matches')} values, is better in "
        f"{verdicts.count('better')} and worse in {verdicts.count('worse')}. "
        f"{result['only_in_a']} are only in A, and {result['only_in_b']} only in B."
    )


def _medians(folder: Path) -> dict[Key, float]:
    """Of the metrics that have a tolerance."""
    if not (path := folder / "metrics.csv").is_file():
        raise InputError(f"{path} is missing. Name a folder such as results/snapshot.")
    rows = read_rows(path, METRICS_COLUMNS)
    if not rows or rows[0].cells != METRICS_COLUMNS:
        raise InputError(f"{path} must have the columns {', '.join(METRICS_COLUMNS)}.")
    values = {}
    for row in rows[1:]:
        dataset, method, _, selected, metric, text = map(row.cell, range(len(METRICS_COLUMNS)))
        if selected.lower() == "true" and metric in TOLERANCES and text:
            try:
                value = float(text)
            except ValueError:
                value = math.nan
            if not math.isfinite(value):
                raise InputError(f"{path}, line {row.line}: {text!r} is not a finite number.")
            values[dataset, method, metric] = value
    return values
