"""Tables and figures from the snapshot, and figures in a user's style."""

import re
import shutil
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image
from stages import run
from workflows import REPOSITORY

from wscrl.checkout import PRESETS
from wscrl.config.look import WIDTHS, Look
from wscrl.errors import InputError
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.stages.showing import shown
from wscrl.report.outputs import FIGURES, TABLES, USERS_OWN
from wscrl.report.plots import styled

SNAPSHOT = REPOSITORY / "results/snapshot"
REDRAWN = Path("results/redrawn")
KEPT = [name for name, each in TABLES.items() if not {*each.collections} <= {*USERS_OWN}]
PLOTS = [n for n, each in FIGURES.items() if not each.shows_images and n != "figure_comparison"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan_of(target, **settings):
    return Plan(PRESETS, {"source": "snapshot"} | settings, lambda: [target])


def made(stage, name, **settings):
    plan = plan_of(name, **settings)
    assert plan.obstacle(name) is None
    run(job := plan.job(stage, name), REDRAWN)
    assert job.needs == {}
    return {path.suffix[1:]: path.read_bytes() for path in REDRAWN.glob(f"*/{name}.*")}


@pytest.mark.parametrize("name", KEPT)
def test_every_table_comes_out_as_it_was_committed(name):
    files = made("tabulate", name)

    for suffix in ("md", "tex"):
        assert files[suffix].decode() == (SNAPSHOT / f"tables/{name}.{suffix}").read_text()


@pytest.mark.parametrize("name", PLOTS)
def test_every_figure_without_images_fits_a_paper(name):
    job = plan_of(name, width="column").draw(name)

    with styled(job.look):
        plot, preset = shown(name, FIGURES[name], job, None)
        plot.figure.draw_without_rendering()
        box = plot.figure.get_tightbbox()

    width, height = plot.figure.get_size_inches()
    assert (width in WIDTHS.values(), preset) == (True, "laptop")
    assert width == WIDTHS["column"] or name not in ("figure11", "figure_chains")
    assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.02


def test_a_style_sets_fonts_and_colours_but_no_type_3_fonts_and_no_other_width():
    Path("mine.mplstyle").write_text(
        "font.family: STIXGeneral\npdf.fonttype: 3\ntext.usetex: True\nsavefig.bbox: tight\n"
        "axes.prop_cycle: cycler(color=['ff0000', '00ff00'])\nsavefig.dpi: 100\n"
    )

    files = made("draw", "figure11", style="mine.mplstyle", width=4, preset_in="caption")

    picture = Image.open(BytesIO(files["png"]))
    assert picture.width == 400
    assert (255, 0, 0) in {colour for _, colour in picture.convert("RGB").getcolors(10**6)}
    assert (b"STIXGeneral" in files["pdf"], b"/Type3" in files["pdf"]) == (True, False)
    assert picture.info["Description"] == "preset: laptop"
    assert b"/Subject (preset: laptop)" in files["pdf"]
    assert re.search(rb"\\caption\{Errors .* Preset laptop\.\}", files["tex"])


def test_an_edited_style_draws_again_and_a_bad_one_is_named():
    style = Path("mine.mplstyle")
    with pytest.raises(InputError, match=r"mine\.mplstyle is no file"):
        plan_of("figure11", style=style.name)
    for text, message in {"font.size: big": "no matplotlib style", "hello": "sets nothing"}.items():
        style.write_text(text)
        with pytest.raises(InputError, match=message), styled(Look(style=style.name)):
            pass
    Path("other.mplstyle").write_text("font.size: 7")

    looks = [
        plan_of("figure11", style=n).draw("figure11").look for n in (style.name, "other.mplstyle")
    ]

    assert looks[0].style_checksum != looks[1].style_checksum


def test_the_paper_preset_has_its_own_part_and_the_scorecard_is_the_committed_one():
    table = made("tabulate", "table_scaling", preset="paper")["md"]
    run(plan_of("scorecard").summarise(), REDRAWN)

    assert table == (SNAPSHOT / "paper/tables/table_scaling.md").read_bytes()
    for name in ("metrics.csv", "scorecard.csv"):
        assert (REDRAWN / name).read_text() == (SNAPSHOT / name).read_text()


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        ("figure5", {}, "It shows images"),
        ("table_comparison", {}, "runs of your own"),
        ("table_trust", {"preset": "paper"}, "does not hold its results"),
        ("report", {}, "no table or figure of it"),
        ("snapshot", {"source": "runs", "preset": "laptop", "width": "page"}, "the usual look"),
    ],
)
def test_what_cannot_be_redrawn_says_why(target, settings, message):
    assert message in plan_of(target, **settings).obstacle(target)


def test_a_released_snapshot_says_what_it_lacks():
    shutil.copytree(REPOSITORY / "tests/stored/snapshot-1", "results/snapshot")

    assert "no results in" in plan_of("table1").obstacle("table1")
