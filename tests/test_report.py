"""Tables, figures and verdicts, from made-up results whose answers are known."""

import math
import pkgutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from wscrl.report import style, tables
from wscrl.report.claims import claims
from wscrl.report.frames import means_by_size, metrics_frame
from wscrl.report.scaling_table import scaling_table
from wscrl.report.scorecard import read_published, scorecard, verdict
from wscrl.report.table2 import table2
from wscrl.specs.outputs import FIGURES
from wscrl.storage.experiments import Collected, DatasetFacts, Result
from wscrl.storage.records import Record

EDGE = [[0, 1], [0, 0]]


def result(seed, disentanglement, selected=False, dataset="toy", graph=EDGE, sid=0):
    labels = (dataset, "ilcm", "ilcm-e", seed, selected)
    if disentanglement is None:
        return Result(*labels, diverged=True, metrics={}, graph=None, latent_of=None)
    metrics = {"disentanglement": disentanglement, "shd": int(graph != EDGE), "sid": sid}
    return Result(*labels, diverged=False, metrics=metrics, graph=graph, latent_of=[0, 1])


def collected(*results):
    job = {"label": "quick", "budgets": {"ilcm": "5 steps"}, "departures": {"ilcm": "steps=5"}}
    datasets = {run.dataset: DatasetFacts(["z1", "z2"], EDGE) for run in results}
    return Collected(Path(), Record(Path(), job, "", {}, {}, {}, {}, ""), datasets, list(results))


@pytest.mark.parametrize(
    ("metric", "published", "ours", "expected"),
    [
        ("disentanglement", 0.99, 0.96, "matches"),
        ("disentanglement", 0.99, 0.959, "worse"),
        ("disentanglement", 0.35, 0.5, "better"),
        ("informativeness", 0.0, 0.05, "worse"),
        ("shd", 1, 0, "better"),
        ("shd", 0, 1, "worse"),
    ],
)
def test_verdicts(metric, published, ours, expected):
    assert verdict(metric, published, ours) == expected


def test_the_scorecard_reports_the_median_never_the_best_and_admits_what_has_not_run():
    runs = collected(result(0, 0.99), result(1, 0.5, selected=True), result(2, None))

    table = scorecard(read_published(), [runs])

    card = table.data.set_index(["dataset", "method", "metric"])
    row = card.loc["toy", "ilcm-e", "disentanglement"]
    assert row[["ours", "verdict", "lowest", "highest"]].tolist() == [0.5, "worse", 0.5, 0.99]
    assert row[["seeds", "diverged", "budget", "departures"]].tolist() == [
        3,
        1,
        "5 steps",
        "steps=5",
    ]
    others = table.data[(table.data["dataset"] != "toy") | (table.data["method"] != "ilcm-e")]
    assert len(others) == 172
    assert set(others["verdict"]) == {"not run"}
    assert others["ours"].isna().all()


def test_published_values_equal_their_source(third_party_data):
    source = pd.read_csv(third_party_data.parent / "papers" / "published.csv")

    assert read_published().values.tolist() == source.values.tolist()


def test_a_diverged_median_is_shown_as_diverged_everywhere():
    runs = [collected(result(0, None, selected=True))]

    assert metrics_frame(runs).values.tolist() == [["toy", "ilcm-e", 0, True, "diverged", 1]]
    assert table2(runs).rows[0]["D"] == "diverged"
    assert scorecard(read_published(), runs).data["verdict"][0] == "diverged"
    assert scaling_table(runs).rows[0]["Diverged"] == "1"
    for name in ("table2", "figure11", "figure_disentanglement"):
        plot = pkgutil.resolve_name(FIGURES[name].function)(runs)
        assert style.render(plot, "quick")["png"].startswith(b"\x89PNG")


def test_scaling_pools_datasets_and_seeds_and_counts_what_it_leaves_out():
    runs = collected(
        result(0, 0.7, dataset="d0"),
        result(1, 0.8, dataset="d0", sid=None),
        result(0, 0.9, dataset="d1", sid=2),
        result(1, None, dataset="d1"),
    )

    means = means_by_size(runs).set_index("metric").loc["disentanglement"]

    assert means[["mean", "standard_error", "runs", "diverged"]].tolist() == pytest.approx(
        [0.8, 0.1 / math.sqrt(3), 3, 1]
    )
    assert scaling_table([runs]).rows[0]["SID"] == "1.0 ± 1.0 (2)"


@pytest.mark.parametrize(
    ("graph", "drawn"),
    [
        (EDGE, ["z1", "z2", "correct"]),
        ([[0, 0], [1, 0]], ["z2", "z1", "wrong"]),
        ([[0, 0], [0, 0]], ["z1", "z2", "missing"]),
    ],
)
def test_learned_edges_are_drawn_as_what_they_are(graph, drawn):
    runs = [collected(result(0, 1.0, selected=True, graph=graph))]

    edges = pkgutil.resolve_name(FIGURES["table2"].function)(runs).data

    assert edges[edges["method"] == "ilcm-e"].values[:, 2:].tolist() == [drawn]


def test_text_stays_text_in_latex_and_markdown():
    files = tables.render(tables.Table(pd.DataFrame(), [{"a_b": r"5% & \x | <i>"}], "{c}"))

    assert rb"5\% \& \textbackslash{}x \textbar{} \textless{}i\textgreater{}" in files["tex"]
    assert rb"\caption{\{c\}}" in files["tex"]
    assert rb"5% & \\x \| \<i>" in files["md"]


@pytest.mark.parametrize(
    ("strong", "expected"),
    [([0.95, 0.87], "holds"), ([0.95, None], "holds in part"), ([None, None], "holds in part")],
)
def test_a_diverged_run_counts_against_the_frontier_claim(strong, expected):
    scores = {"mild-n50-d0": 0.99} | {f"strong-n20-d{i}": d for i, d in enumerate(strong)}
    runs = [result(0, d, True, f"frontier-{name}") for name, d in scores.items()]
    experiment = collected(*(replace(run, method="ilcm-plus") for run in runs))

    assert judged(experiment, "frontier", "ILCM-plus").verdict == expected


def judged(experiment, name, first_word):
    experiment.record.job["experiment"] = name
    return next(claim for claim in claims([experiment]) if claim.text.startswith(first_word))


def test_a_size_whose_runs_all_diverged_counts_against_the_scaling_claim():
    experiment = collected(result(0, 0.99, dataset="small"), result(0, None, dataset="larger"))
    experiment.datasets["larger"] = DatasetFacts(["a", "b", "c"], [[0, 1, 1], [0, 0, 0], [0, 0, 0]])

    claim = judged(experiment, "scaling", "Its graphs")

    assert claim.verdict == "holds in part"
    assert "0% at n = 2, 100% at n = 3" in claim.evidence


def test_beating_a_random_order_is_not_rivalling_established_methods(monkeypatch):
    sids = {"r2-sortnregress": 50, "random-sortnregress": 90, "pc": 40, "boss": 10}
    rows = pd.DataFrame({"method": [*sids], "sid": [*sids.values()], "r2_sortability": 0.9})
    monkeypatch.setattr("wscrl.report.claims.study_rows", lambda _: (rows, {}))

    assert judged(collected(), "sortability-sortnregress", "On sortable").verdict == "does not hold"
