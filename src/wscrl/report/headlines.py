"""What a reader sees first: the toy's result in the terminal, and the top of a report."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wscrl.io.store.layout import VERDICTS, snapshot_folder
from wscrl.io.store.records import Record
from wscrl.report.answer import answers, sentences
from wscrl.report.claims import Claim, read_claims
from wscrl.report.collected import Collected
from wscrl.report.frames import COLLAPSED_NOTE, number
from wscrl.report.scorecard import STAND_INS, read_published, scorecard

HEADLINE_METRICS = {
    "disentanglement": ("disentanglement", 2),
    "intervention_accuracy": ("intervention accuracy", 2),
    "shd": ("wrong edges", 0),
}
# The first of these that was drawn shows what the method does.
PICTURES = ("figure5", "figure_toy")


def toy_verdict(root: Path, record: Record) -> str:
    toy = Collected.of(root, record)
    card = scorecard(read_published(), [toy]).data.query("dataset == 'toy' and method == 'ilcm-e'")
    rows = card.set_index("metric").loc[[*HEADLINE_METRICS]]
    if rows["ours"].isna().any():
        return f"Toy, preset {toy.label}, ILCM: {rows['verdict'].iloc[0]}."
    lines = [
        f"{title} {row.ours:.{digits}f} (paper {row.published:.{digits}f}): {row.verdict}"
        for (title, digits), row in zip(HEADLINE_METRICS.values(), rows.itertuples(), strict=True)
    ]
    lines += [
        f"the raw observations have a disentanglement of {run.metrics['disentanglement']:.2f}"
        for run in toy.results
        if run.method == "raw" and not run.diverged
    ]
    lines += [
        f"seed {run.seed} {COLLAPSED_NOTE}"
        for run in toy.results
        if run.method == "ilcm-e" and run.collapsed
    ]
    return "\n  ".join([f"Toy, preset {toy.label}, ILCM's median seed:", *lines])


def opening(
    root: Path, claims: Sequence[Claim], card: pd.DataFrame, drawn: Collection[str]
) -> dict[str, Any]:
    """The answer and ILCM's numbers, with those under `paper` where the snapshot has them."""
    at_paper = read_claims(snapshot_folder(root.with_name("paper")) / VERDICTS)
    if root.name == "paper":
        at_paper = []
    datasets = card["our_dataset" if root.name == "paper" else "paper_dataset"]
    return {
        "answer": sentences(answers(claims, root.name, at_paper)),
        "numbers": beside_published(card, root.name),
        "stands_in": datasets.isin(STAND_INS).any(),
        "picture": next((name for name in PICTURES if name in drawn), None),
        "at_paper": {claim.text: claim for claim in at_paper},
    }


def beside_published(card: pd.DataFrame, preset: str) -> list[dict[str, Any]]:
    """For each dataset that ran, ILCM-E's headline scores: published, then under each preset."""
    ilcm = card.query("method == 'ilcm-e'").set_index(["dataset", "metric"])
    sources = {"published": "published", preset: "ours"}
    if ilcm["paper_ours"].notna().any():
        sources["paper"] = "paper_ours"
    rows = []
    for dataset in ilcm.index.unique("dataset"):
        values = ilcm.loc[dataset]
        if values[[*sources.values()][1:]].isna().all(axis=None):
            continue
        scores = {
            title: {key: number(values.loc[metric, sources[key]], digits) for key in sources}
            for metric, (title, digits) in HEADLINE_METRICS.items()
        }
        rows.append({"dataset": dataset, "scores": scores})
    return rows
