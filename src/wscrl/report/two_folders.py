"""`wscrl compare`: two results folders' median runs."""

import math
from collections import Counter
from itertools import permutations
from pathlib import Path
from typing import Any

from tabulate import tabulate

from wscrl.errors import InputError
from wscrl.io.tables.sheets import read_sheet
from wscrl.report.frames import METRICS_COLUMNS
from wscrl.report.scorecard import TOLERANCES, verdict

Key = tuple[str, str, str]
DIVERGED = "diverged"


def compare_folders(first: Path, second: Path) -> dict[str, Any]:
    a, b = (_with_lost_scores(*pair) for pair in permutations(map(_medians, (first, second))))
    rows = [
        dict(zip(("dataset", "method", "metric"), key, strict=True))
        | {"a": a[key], "b": b[key], "b_is": _judge(key[2], a[key], b[key])}
        for key in a
        if key in b
    ]
    if not rows:
        raise InputError(f"{first} and {second} have no dataset and method in common.")
    apart = {"only_in_a": len(a.keys() - b), "only_in_b": len(b.keys() - a)}
    return {"a": str(first), "b": str(second), "rows": rows, **apart}


def as_text(result: dict[str, Any], only_differences: bool) -> str:
    counts = Counter(row["b_is"] for row in result["rows"])
    shown = [r.values() for r in result["rows"] if not only_differences or r["b_is"] != "matches"]
    headers = ["dataset", "method", "metric", "A", "B", "B against A"]
    return (
        f"{tabulate(shown, headers, floatfmt='.3f', missingval='–')}\n\n"
        f"A is {result['a']}, and B is {result['b']}.\n"
        f"B matches A in {counts['matches']} values, is better in {counts['better']} and worse in "
        f"{counts['worse']}. It lacks {counts[DIVERGED]} because its run diverged. "
        f"{result['only_in_a']} are only in A, and {result['only_in_b']} only in B."
    )


def _judge(metric: str, a: float | None, b: float | None) -> str:
    if b is None:
        return DIVERGED
    if a is None:
        return "better"
    return "matches" if metric == DIVERGED else verdict(metric, a, b)


def _with_lost_scores(values: dict[Key, float], other: dict[Key, float]) -> dict[Key, float | None]:
    """A diverged run has None for each score that the other folder has of it."""
    lost = [key for key in other if key not in values and (*key[:2], DIVERGED) in values]
    marks = {(*key[:2], DIVERGED) for key in lost}
    return {key: values[key] for key in values if key not in marks} | dict.fromkeys(lost)


def _medians(source: Path) -> dict[Key, float]:
    """The metrics that have a tolerance, and the marks of diverged runs."""
    if not (path := source if source.is_file() else source / "metrics.csv").is_file():
        raise InputError(f"{path} is missing. Name a folder such as results/snapshot.")
    rows = [row for row in read_sheet(path, METRICS_COLUMNS).rows() if not row.is_comment]
    if not rows or rows[0].cells != METRICS_COLUMNS:
        raise InputError(f"{path} must have the columns {', '.join(METRICS_COLUMNS)}.")
    values = {}
    for row in rows[1:]:
        dataset, method, _, selected, metric, text = [*row.cells, *[""] * 6][:6]
        if selected.lower() == "true" and metric in (*TOLERANCES, DIVERGED) and text:
            try:
                value = float(text)
            except ValueError:
                value = math.nan
            if not math.isfinite(value):
                raise InputError(f"{path}, line {row.line}: {text!r} is not a finite number.")
            values[dataset, method, metric] = value
    return values
