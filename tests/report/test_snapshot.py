"""The committed snapshot, and `wscrl compare`."""

import json
import re
import shutil

import pandas as pd
import pytest
import yaml
from stages import run
from workflows import REPOSITORY, TINY

from wscrl.pipeline.plan import Plan
from wscrl.report import tables
from wscrl.report.claims import RULES, claims, read_claims
from wscrl.report.kept_runs import read_kept
from wscrl.report.outputs import IN_THE_SCORECARD
from wscrl.report.paper_tables import table2
from wscrl.report.scorecard import read_published, scorecard

SNAPSHOT = REPOSITORY / "results/snapshot"
RELEASED = REPOSITORY / "tests/stored/snapshot-1"


@pytest.mark.parametrize("folder", [SNAPSHOT, SNAPSHOT / "paper"], ids=["laptop", "paper"])
def test_the_committed_verdicts_scorecard_and_table_2_are_those_of_the_kept_runs(folder):
    kept = read_kept(folder)
    card = scorecard(read_published(), [*kept.values()]).data
    verdicts = zip(RULES, claims(kept.values()), read_claims(folder / "verdicts.csv"), strict=True)
    compared = [
        (now, stored) for rule, now, stored in verdicts if kept.keys() & {*rule.experiments}
    ]
    table = table2([kept[name] for name in IN_THE_SCORECARD if name in kept])

    assert len(compared) >= 5
    assert [now for now, stored in compared if now != stored] == []
    assert pd.read_csv(folder / "scorecard.csv")["verdict"].equals(card["verdict"])
    assert (folder / "tables/table2.md").read_bytes() == tables.render(table)["md"]


def test_the_snapshots_report_opens_with_the_answer_and_links_only_to_what_is_there():
    page = (SNAPSHOT / "report.html").read_text()

    linked = re.findall(r'(?:src|href)="([\w/.]+)"', page)
    assert {"figures/figure11.png", "paper/figures/figure11.png"} <= {*linked}
    assert [path for path in linked if not (SNAPSHOT / path).exists()] == []
    assert re.findall(r'id="(\w+)"', page)[:4] == ["answer", "numbers", "scaling", "claims"]
    assert len(page) < 100_000


@pytest.mark.parametrize("stored", [SNAPSHOT, RELEASED], ids=["present", "released"])
def test_the_snapshot_replaces_one_experiment_and_keeps_the_others(stored, tmp_path, monkeypatch):
    shutil.copytree(stored, folder := tmp_path / "snapshot")
    toy = yaml.safe_load(TINY.read_text())["toy"] | {"methods": ["raw", "beta-vae"]}
    settings = {"preset": "laptop", "toy": toy, "seeds": [0, 1]}
    plan = Plan(REPOSITORY / "config/presets", settings, lambda: ["toy"])
    for job in plan.all_jobs():
        run(job, tmp_path / "laptop")

    with pytest.raises(ValueError, match="only the unchanged laptop or paper preset"):
        run(plan.snapshot(), tmp_path / "laptop")
    monkeypatch.setattr("wscrl.pipeline.stages.snapshot.PRESETS", ["laptop (modified)"])
    run(plan.snapshot(), tmp_path / "laptop")

    for name in ("metrics.csv", "scorecard.csv"):
        old, new = (pd.read_csv(each / name) for each in (stored, folder))
        shared = old.columns.intersection(new.columns)
        kept = (each.query("dataset != 'toy'")[shared] for each in (old, new))
        pd.testing.assert_frame_equal(*(each.reset_index(drop=True) for each in kept))
        assert not old.equals(new[shared])
    old, new = (
        json.loads((e / "provenance.json").read_text())["experiments"] for e in (stored, folder)
    )
    assert new.pop("toy")["preset"] == "laptop (modified)"
    assert new == {name: origin for name, origin in old.items() if name != "toy"}
    old, new = (read_claims(each / "verdicts.csv") for each in (stored, folder))
    assert new[5:] == old[5:]


def test_the_parts_of_an_experiment_add_up_to_the_whole(tmp_path):
    presets = shutil.copytree(REPOSITORY / "config/presets", tmp_path / "presets")
    paper, tiny = (yaml.safe_load(path.read_text()) for path in (presets / "paper.yaml", TINY))
    paper |= {"seeds": [0, 1, 2], "scaling": tiny["scaling"] | {"sizes": [2, 3], "control": True}}
    (presets / "paper.yaml").write_text(yaml.safe_dump(paper))

    def snapshot_of(results, *parts):
        for settings in parts:
            plan = Plan(presets, {"preset": "paper"} | settings, lambda: ["scaling", "snapshot"])
            for job in plan.all_jobs():
                run(job, results / "paper")
        return results / "snapshot/paper"

    whole = snapshot_of(tmp_path / "whole", {})
    parts = snapshot_of(
        tmp_path / "parts",
        {"seeds": [2]},
        {"seeds": [0, 1], "scaling": {"sizes": [3]}},
        {"seeds": [0, 1], "scaling": {"sizes": [2]}},
    )

    assert read_kept(parts)["scaling"].results == read_kept(whole)["scaling"].results
    for name in ("metrics.csv", "verdicts.csv", "tables/table_scaling.md"):
        text = (parts / name).read_text().replace(" (in part)", "")
        assert text == (whole / name).read_text()


def test_the_paper_presets_snapshot_has_its_own_folder_and_shows_in_the_others(
    tmp_path, monkeypatch
):
    shutil.copytree(SNAPSHOT, folder := tmp_path / "snapshot", ignore=lambda *_: ["paper"])
    tiny = yaml.safe_load(TINY.read_text())
    settings = {"preset": "paper", "seeds": [0], "toy": tiny["toy"]}
    settings["scaling"] = tiny["scaling"] | {"sizes": [4]}
    monkeypatch.setattr("wscrl.pipeline.stages.snapshot.PRESETS", ["paper (modified)"])

    for job in Plan(
        REPOSITORY / "config/presets", settings, lambda: ["core", "snapshot"]
    ).all_jobs():
        run(job, tmp_path / "paper")

    laptop, paper = (pd.read_csv(each / "scorecard.csv") for each in (folder, folder / "paper"))
    assert paper["ours"].count() == 18
    assert laptop["paper_ours"].equals(paper["ours"])
    assert laptop["ours"].equals(pd.read_csv(SNAPSHOT / "scorecard.csv")["ours"])
    assert (folder / "metrics.csv").read_bytes() == (SNAPSHOT / "metrics.csv").read_bytes()
    assert "Not run: n = 10, 15, 20." in (folder / "paper/tables/table_core.md").read_text()
    assert "1 of 8 datasets: toy" in (folder / "paper/verdicts.md").read_text()


def test_compare_judges_the_median_runs_by_the_scorecards_tolerances(wscrl, tmp_path):
    metrics = pd.read_csv(SNAPSHOT / "metrics.csv").query("dataset == 'toy' and method == 'ilcm-e'")
    changes = {"disentanglement": -0.1, "completeness": -0.01, "shd": -1}
    metrics["value"] += metrics["metric"].map(changes).fillna(0) + 5 * ~metrics["selected"]
    metrics.to_csv(tmp_path / "metrics.csv", index=False)

    result = json.loads(wscrl("compare", SNAPSHOT, tmp_path, "--json")[1])

    verdicts = {row["metric"]: row["b_is"] for row in result["rows"]}
    assert [verdicts[metric] for metric in changes] == ["worse", "matches", "better"]
    assert (result["only_in_a"] > 100, result["only_in_b"]) == (True, 0)
    assert "is better in 1 and worse in 1" in wscrl("compare", SNAPSHOT, tmp_path)[1]
    assert "metrics.csv is missing" in wscrl("compare", SNAPSHOT, tmp_path / "none")[0]


def test_compare_shows_a_diverged_run_and_refuses_folders_with_nothing_in_common(wscrl, tmp_path):
    rows = {
        "sound": "toy,ilcm-e,0,True,shd,1\ntoy,dvae,0,True,shd,1",
        "broken": "toy,ilcm-e,0,True,diverged,1\ntoy,dvae,0,True,shd,1",
        "other": "causalcircuit,ilcm-e,0,True,shd,1",
    }
    for name, text in rows.items():
        (tmp_path / name).write_text(f"dataset,method,seed,selected,metric,value\n{text}\n")
    sound, broken, other = (tmp_path / name for name in rows)

    for pair, expected in {
        (sound, broken): "diverged",
        (broken, sound): "better",
        (broken, broken): "matches",
    }.items():
        result = json.loads(wscrl("compare", *pair, "--json")[1])
        verdicts = {row["method"]: row["b_is"] for row in result["rows"]}
        assert verdicts == {"ilcm-e": expected, "dvae": "matches"}
        assert (result["only_in_a"], result["only_in_b"]) == (0, 0)
    text = wscrl("compare", sound, broken, "--differences")[1]
    assert ("ilcm-e" in text, "dvae" in text, "lacks 1 because" in text) == (True, False, True)
    assert "no dataset and method in common" in wscrl("compare", sound, other)[0]
