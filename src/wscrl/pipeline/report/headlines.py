"""What a reader sees first: the toy's result in the terminal, and the top of a report."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from wscrl.io.layout import VERDICTS, snapshot_folder
from wscrl.io.records import Record
from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.scorecard import read_published, scorecard

HEADLINE_METRICS = {
    "disentanglement": "disentanglement {ours:.2f} (paper {published:.2f})",
    "intervention_accuracy": "intervention accuracy {ours:.2f} (paper {published:.2f})",
    "shd": "wrong edges {ours:.0f} (paper {published:.0f})",
}
# The first of these that was drawn opens the report.
PICTURES = ("figure5", "figure_toy", "figure11")


def toy_verdict(root: Path, record: Record) -> str:
    toy = Collected.of(root, record)
    card = scorecard(read_published(), [toy]).data.query("dataset == 'toy' and method == 'ilcm-e'")
    rows = card.set_index("metric").loc[[*HEADLINE_METRICS]]
    if rows["ours"].isna().any():
        return f"Toy, preset {toy.label}, ILCM: {rows['verdict'].iloc[0]}."
    lines = [
        f"{HEADLINE_METRICS[metric].format(**row)}: {row['verdict']}"
        for metric, row in rows.iterrows()
    ]
    lines += [
        f"the raw observations have a disentanglement of {run.metrics['disentanglement']:.2f}"
        for run in toy.results
        if run.method == "raw" and not run.diverged
    ]
    return "\n  ".join([f"Toy, preset {toy.label}, ILCM's median seed:", *lines])


def opening(root: Path, drawn: Collection[str]) -> dict[str, Any]:
    """The picture's name, and each claim as judged under `paper`, if the snapshot has that."""
    path = snapshot_folder(root.with_name("paper")) / VERDICTS
    at_paper = pd.read_csv(path).to_dict("records") if path.exists() else []
    return {
        "picture": next((name for name in PICTURES if name in drawn), None),
        "at_paper": {claim["text"]: claim for claim in at_paper if root.name != "paper"},
    }
