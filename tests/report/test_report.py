"""Tables, figures and the scorecard, from made-up results whose answers are known."""

import math
from dataclasses import replace
from io import BytesIO

import pandas as pd
import pytest
from made_up import EDGE, collected, median, result, three_seeds
from matplotlib.figure import Figure
from PIL import Image

from wscrl.io import figures as style
from wscrl.report import tables, training_figures
from wscrl.report.collected import Collected
from wscrl.report.frames import means_by_size, metrics_frame
from wscrl.report.outputs import FIGURES
from wscrl.report.paper_tables import table1, table2
from wscrl.report.plots import Plot, render, styled
from wscrl.report.scaling import draw_shd, scaling_table
from wscrl.report.scorecard import read_published, scorecard, tally, verdict


@pytest.fixture(autouse=True)
def _styled():
    with styled():
        yield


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
    seeds = (result(0, 0.99), result(1, 0.5, selected=True), result(2, None))
    runs = collected(*seeds, as_published=True)

    table = scorecard(read_published(), [runs])

    card = table.data.set_index(["dataset", "method", "metric"])
    row = card.loc["toy", "ilcm-e", "disentanglement"]
    assert row[["ours", "verdict", "lowest", "highest"]].tolist() == [0.5, "worse", 0.5, 0.99]
    assert row[["seeds", "diverged", "budget", "departures"]].tolist() == [
        3,
        1,
        "5 steps",
        "none",
    ]
    others = table.data[(table.data["dataset"] != "toy") | (table.data["method"] != "ilcm-e")]
    assert len(others) == 172
    assert set(others["verdict"]) == {"not run"}
    assert others["ours"].isna().all()


def test_published_values_equal_their_source(third_party_data):
    source = pd.read_csv(third_party_data.parent / "papers" / "published.csv")

    assert read_published().values.tolist() == source.values.tolist()


def test_a_diverged_median_is_shown_as_diverged_everywhere():
    runs = [collected(*three_seeds(result(0, None, selected=True)), as_published=True)]

    assert metrics_frame(runs).values.tolist()[0] == ["toy", "ilcm-e", 0, True, "diverged", 1]
    assert table2(runs).rows[0]["D"] == "diverged"
    assert scorecard(read_published(), runs).data["verdict"][0] == "diverged"
    assert scaling_table(runs).rows[0]["Diverged"] == "3"
    for name in ("table2", "figure11", "figure_disentanglement"):
        plot = FIGURES[name].made_from(runs)
        assert render(plot, "figure", "", "quick")["png"].startswith(b"\x89PNG")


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

    edges = FIGURES["table2"].made_from(runs).data

    assert edges[edges["method"] == "ilcm-e"].values[:, 2:].tolist() == [drawn]


def test_text_stays_text_in_latex_and_markdown():
    files = tables.render(tables.Table(pd.DataFrame(), [{"a_b": r"5% & \x | <i>"}], "{c}"))

    assert rb"5\% \& \textbackslash{}x \textbar{} \textless{}i\textgreater{}" in files["tex"]
    assert rb"\caption{\{c\}}" in files["tex"]
    assert rb"5% & \\x \| \<i>" in files["md"]


def verdict_on(run, *others, paper=None):
    experiment = collected(*three_seeds(run), *others, as_published=True)
    card = scorecard(read_published(), [experiment], paper).data
    return card.set_index(["dataset", "method", "metric"]).loc[
        run.dataset, run.method, "disentanglement"
    ]


def test_copies_and_graphs_that_are_empty_by_construction_are_not_counted():
    card = scorecard(read_published(), [collected(median("ilcm", 0.99))]).data

    # Of eight datasets: ILCM-H's four scores, and dVAE's graph on all but CausalCircuit.
    assert (~card["counted"]).sum() == 8 * 4 + 7
    assert tally(card).startswith("ILCM, 48 values: not run 43, ")
    assert "Baselines, 78 values: not run 78. ELCM, 12 values" in tally(card)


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


def test_a_model_has_one_row_with_both_of_its_graphs_and_the_published_values():
    by_enco = median("ilcm", 0.98)
    by_heuristic = replace(by_enco, method="ilcm-h", metrics=by_enco.metrics | {"shd": 1})
    experiments = [collected(by_enco, by_heuristic, median("dvae", 0.3))]

    for table in (table1(experiments), table2(experiments)):
        ours, baseline = table.rows
        assert [ours[key] for key in ("Method", "D", "SHD")] == ["ILCM", "0.98 (0.99)", "0 (0)"]
        assert ours["Second finder"] == "ILCM-H 1 (0)"
        assert (baseline["Dataset"], baseline["D"]) == ("", "0.30 (0.35)")


def test_equal_curves_of_figure_11_stand_side_by_side_and_the_control_is_among_them():
    runs = [median("ilcm", 0.99, "d0", method=method) for method in ("ilcm-e", "ilcm-h")]

    plot = draw_shd([collected(*runs, name="scaling", control=0)])

    points = [bars.lines[0].get_xydata()[0].tolist() for bars in plot.figure.axes[0].containers]
    places, heights = zip(*points, strict=True)
    assert heights == (0, 0, 0)
    assert len({*places}) == 3


def colours_shown(plot):
    """Those that at least a line's worth of pixels have, outside the legends."""
    for legend in [*plot.figure.legends, *(axes.get_legend() for axes in plot.figure.axes)]:
        if legend:
            legend.remove()
    picture = Image.open(BytesIO(render(plot, "figure", "", "quick")["png"])).convert("RGB")
    counts = picture.getcolors(picture.width * picture.height)
    return {"#{:02X}{:02X}{:02X}".format(*colour) for count, colour in counts if count > 50}


@pytest.mark.parametrize("name", ["figure_training", "figure_training_scaling"])
def test_equal_training_curves_all_show(name, monkeypatch):
    history = [
        {"step": step, "phase": 1 + step // 5} | dict.fromkeys(training_figures.TERMS, 9 - step)
        for step in range(10)
    ]
    monkeypatch.setattr(training_figures, "read_history", lambda fit: history)
    monkeypatch.setattr(Collected, "fit", lambda self, run: None)
    models = ("ilcm", "dvae", "beta-vae")
    runs = collected(*(run for model in models for run in three_seeds(median(model, 0.9))))

    plot = FIGURES[name].made_from([runs])

    assert {style.METHOD_STYLES[model][0] for model in models} <= colours_shown(plot)


def test_curves_that_coincide_show_through_each_others_dashes():
    figure = Figure(dpi=200)
    axes = figure.subplots()
    for place, colour in enumerate(style.PALETTE[:5]):
        axes.plot([0, 1], [0, 0], color=colour, linestyle=style.line_style(place), linewidth=3)

    assert {*style.PALETTE[:5]} <= colours_shown(Plot(figure, pd.DataFrame()))


def test_a_pdf_embeds_its_fonts_as_truetype():
    plot = FIGURES["table2"].made_from([collected(*three_seeds(result(0, 1.0, selected=True)))])

    pdf = render(plot, "figure", "", "quick")["pdf"]

    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
