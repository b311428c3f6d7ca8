"""Tables, figures and verdicts, from made-up results whose answers are known."""

import math
import pkgutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from wscrl.io import figures as style
from wscrl.io.records import Record
from wscrl.pipeline.outputs import FIGURES
from wscrl.pipeline.report import tables
from wscrl.pipeline.report.claims import claims
from wscrl.pipeline.report.collected import Collected, DatasetFacts, Result
from wscrl.pipeline.report.frames import means_by_size, metrics_frame
from wscrl.pipeline.report.paper_tables import table2
from wscrl.pipeline.report.scaling import scaling_table
from wscrl.pipeline.report.scorecard import read_published, scorecard, tally, verdict
from wscrl.pipeline.stages.collect import still_improving

EDGE = [[0, 1], [0, 0]]


def result(seed, disentanglement, selected=False, dataset="toy", graph=EDGE, sid=0):
    labels = (dataset, "ilcm", "ilcm-e", seed, selected)
    if disentanglement is None:
        return Result(*labels, diverged=True, metrics={}, graph=None, latent_of=None)
    metrics = {"disentanglement": disentanglement, "shd": int(graph != EDGE), "sid": sid}
    return Result(*labels, diverged=False, metrics=metrics, graph=graph, latent_of=[0, 1])


def collected(*results):
    budgets, departures = ({run.model: text for run in results} for text in ("5 steps", "steps=5"))
    job = {"label": "quick", "budgets": budgets, "departures": departures}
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
    monkeypatch.setattr("wscrl.pipeline.report.claims.study_rows", lambda _: (rows, {}))

    assert judged(collected(), "sortability-sortnregress", "On sortable").verdict == "does not hold"


def median(model, disentanglement, dataset="toy", **changes):
    method = "ilcm-e" if model == "ilcm" else model
    return replace(result(0, disentanglement, True, dataset), model=model, method=method, **changes)


def verdict_on(run, *others, paper=None):
    card = scorecard(read_published(), [collected(run, *others)], paper).data
    return card.set_index(["dataset", "method", "metric"]).loc[
        run.dataset, run.method, "disentanglement"
    ]


def test_copies_and_graphs_that_are_empty_by_construction_are_not_counted():
    card = scorecard(read_published(), [collected(median("ilcm", 0.99))]).data

    # Of eight datasets: ILCM-H's four scores, and dVAE's graph on all but CausalCircuit.
    assert (~card["counted"]).sum() == 8 * 4 + 7
    assert tally(card).startswith("ILCM, 48 values: not run 43, ")
    assert "Baselines, 78 values: not run 78. ELCM, 12 values" in tally(card)


@pytest.mark.parametrize("model", ["ilcm", "beta-vae"])
def test_an_unconverged_run_gets_no_verdict(model):
    assert verdict_on(median(model, 0.2))["verdict"] == "worse"
    assert verdict_on(median(model, 0.2, unconverged=True))["verdict"] == "not converged"


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        ("toy", "worse"),
        ("causal3dident-trivial", "worse"),
        ("causal3dident-fork", "not comparable"),
    ],
)
def test_dvae_is_compared_only_where_the_mechanisms_are_the_papers(dataset, expected):
    row = verdict_on(median("dvae", 0.2, dataset), median("true-noise", 0.21, dataset))

    assert row["verdict"] == expected
    assert "the true noise scores 0.210" in row["note"]


def test_the_paper_presets_value_stands_beside_ours_where_both_ran(tmp_path):
    other = scorecard(read_published(), [collected(median("ilcm", 0.98))]).data
    other.to_csv(paper := tmp_path / "scorecard.csv", index=False)

    row = verdict_on(median("ilcm", 0.5), paper=paper)

    assert row[["ours", "verdict"]].tolist() == [0.5, "worse"]
    assert row[["paper_ours", "paper_verdict"]].tolist() == [0.98, "matches"]
    assert pd.isna(verdict_on(median("dvae", 0.3), paper=paper)["paper_verdict"])


@pytest.mark.parametrize(
    ("size", "unconverged", "claim", "expected"),
    [
        (6, False, "Its graphs", "undecided"),
        (10, False, "Its graphs", "holds"),
        (10, True, "Its graphs", "undecided"),
        (20, False, "They fail", "does not hold"),
        (20, True, "They fail", "undecided"),
        (10, False, "They fail", "not tested"),
    ],
)
def test_a_scaling_claim_needs_converged_runs_over_its_range(size, unconverged, claim, expected):
    experiment = collected(median("ilcm", 0.99, "scaling", unconverged=unconverged))
    experiment.datasets["scaling"] = DatasetFacts(["z"] * size, [[1] * size] * size)

    assert judged(experiment, "scaling", claim).verdict == expected


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (median("dvae", 0.5), "holds"),
        (median("raw", 0.98), "holds in part"),
        (median("beta-vae", 0.5, unconverged=True), "undecided"),
        (median("beta-vae", 0.98, unconverged=True), "holds in part"),
        (median("ilcm", 0.99, unconverged=True), "undecided"),
    ],
)
def test_ilcm_must_beat_the_strongest_baseline_of_every_dataset(changed, expected):
    scores = {"ilcm": 0.99, "dvae": 0.5, "beta-vae": 0.5, "slot-attention": 0.5, "raw": 0.5}
    datasets = read_published()["dataset"].unique()
    runs = [median(model, score, name) for name in datasets for model, score in scores.items()]
    runs = [run for run in runs if (run.dataset, run.model) != ("toy", changed.model)]

    assert judged(collected(*runs, changed), "toy", "Baselines").verdict == expected


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([100 - step for step in range(50)], True),
        ([10.0] * 33 + [20 - 10 * step / 14 for step in range(15)] + [10.0] * 2, False),
        ([10.0] * 33 + [20 - 12 * step / 14 for step in range(15)] + [8.0] * 2, True),
    ],
)
def test_recovering_from_a_restart_of_the_rate_is_not_improving(losses, expected):
    assert still_improving([{"validation_loss": loss} for loss in losses]) == expected


def test_a_run_at_the_papers_own_settings_is_compared_but_settles_no_claim_unconverged():
    experiment = collected(median("ilcm", 0.99, unconverged=True))
    experiment.record.job["departures"]["ilcm"] = "none"

    row = scorecard(read_published(), [experiment]).data.iloc[0]

    assert row[["verdict", "note"]].tolist() == ["matches", "its loss was still falling"]
    assert "No converged run covers toy" in judged(experiment, "toy", "It finds").evidence


def test_an_easy_case_alone_settles_no_frontier_claim():
    run = replace(result(0, 0.99, True, "frontier-mild-n6-d0"), method="ilcm-plus")

    assert judged(collected(run), "frontier", "ILCM-plus").verdict == "undecided"
