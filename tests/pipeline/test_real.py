"""The experiment `real`: its sources, its seal, and the verdicts of its table."""

from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
import recordings
import yaml
from stages import run, run_with_needs

from wscrl.checkout import CHECKOUT, PRESETS
from wscrl.config.loading import ignored_settings
from wscrl.config.real import COPIES, SOURCES, TUNNEL
from wscrl.config.tasks import PLANTINGS
from wscrl.errors import InputError
from wscrl.io.store.records import read_record
from wscrl.pipeline.plan import Plan
from wscrl.report.real import judged, rank_scores


def plan_of(**real):
    return Plan(PRESETS, {"real": real}, lambda: ["real"])


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A folder with made-up files, which pass for the published ones."""
    files = recordings.hydraulic()
    for name, content in files.items():
        path = tmp_path / "sources/clone" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    listing = "".join(
        f"{sha256(content).hexdigest()}  {name}\n"
        for name, content in recordings.by_name(files).items()
    )
    copy = replace(COPIES["hydraulic"], checksum=sha256(listing.encode()).hexdigest())
    monkeypatch.setitem(COPIES, "hydraulic", copy)
    return tmp_path / "sources"


def test_missing_sources_are_named_and_the_others_reach_the_table(rig, tmp_path):
    tasks = ["sachs", "mice-pairs", "hydraulic-chain", "hydraulic-environments"]
    plan = plan_of(folder=str(rig), tasks=tasks, methods=["real-floors"])

    run_with_needs(plan, plan.tabulate("table_real"), tmp_path)

    sachs, mice = ignored_settings(plan.config, {})
    assert "example-causal-datasets" in sachs
    assert "holds no Data_Cortex_Nuclear.xls. It is at https://github.com/soluslab/CStrees" in mice
    rows = pd.read_csv(tmp_path / "tables/table_real.csv").query("method == 'empty'")
    assert rows[["task", "variables", "shd"]].to_numpy().tolist() == [
        ["hydraulic-chain", 4, 3],
        ["hydraulic-environments", 4, 0],
    ]
    assert (rows[["raw", "pca", "fastica", "supervised"]] > 0.5).all(axis=None)
    assert "Helwig" in (tmp_path / "tables/table_real.md").read_text()


def test_a_fit_stands_beside_its_references_and_a_refusal_is_wrong(rig, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise InputError("Too few rows.")

    tasks = ["hydraulic-environments", "hydraulic-pairs"]
    plan = plan_of(folder=str(rig), tasks=tasks, methods=["score-differences", "auto"])
    run_with_needs(plan, plan.fit("real-hydraulic-environments", "score-differences", 0), tmp_path)
    monkeypatch.setattr("wscrl.pipeline.stages.fit_as_user.fit", refuse)

    run_with_needs(plan, plan.tabulate("table_real"), tmp_path)

    rows = pd.read_csv(tmp_path / "tables/table_real.csv").dropna(subset="latents")
    fitted, _, refused = rows.itertuples()
    assert rows[["mcc", "raw", "pca", "fastica", "supervised", "right"]].notna().all(axis=None)
    assert (refused.task, refused.method) == ("hydraulic-pairs", "auto")
    assert 0 < fitted.mcc != fitted.pearson
    assert (refused.latents, refused.mcc, refused.warned, refused.right) == (0, 0, True, False)


def test_changed_files_are_refused(rig, tmp_path):
    (rig / "clone/data/TS1.txt").write_text("1")
    plan = plan_of(folder=str(rig), tasks=["hydraulic-pairs"])

    with pytest.raises(InputError, match=r"are not those of https://github\.com/Machine-Learning"):
        run(plan.generate("real-hydraulic-pairs"), tmp_path)


def test_a_download_that_the_folder_lacks_does_not_stop_the_other(tmp_path, monkeypatch):
    (tmp_path / TUNNEL).write_bytes(b"measured")
    monkeypatch.setitem(SOURCES, TUNNEL, ("", sha256(b"measured").hexdigest()))
    job = plan_of(folder=str(tmp_path)).fetch()

    run(job, tmp_path)

    assert read_record(tmp_path / job.record).files.keys() == {TUNNEL, "CREDITS.txt"}


def test_without_any_source_the_target_says_where_to_get_one():
    assert "a clone of https://github.com/" in plan_of(tasks=["faces-pairs"]).obstacle("real")


def test_the_sealed_sources_run_only_when_named():
    listed = yaml.safe_load((CHECKOUT / "benchmarks/real.yaml").read_text())["real"]["tasks"]
    sealed = {name for name, each in PLANTINGS.items() if each.source in ("vowels", "digits")}

    assert PLANTINGS.keys() - {*listed} == sealed
    for preset in ("quick", "laptop", "paper"):
        tasks = Plan(PRESETS, {"preset": preset}).config.real.tasks
        assert tasks == ("sensors", "tunnel-graph", "sachs")


@pytest.mark.parametrize(
    ("fit", "right"),
    [
        ({}, True),
        ({"mcc": 0.84}, False),
        ({"latents": 5}, False),
        ({"latents": 3}, False),
        ({"shd": 1}, True),
        ({"shd": 2}, False),
        ({"shd": 1, "edges": 1}, False),
        ({"shd": 1, "edges": 0}, False),
    ],
)
def test_right_needs_the_count_the_ceiling_and_the_graph(fit, right):
    scores = {"pca": 0.6, "fastica": 0.87, "supervised": 0.95, "auto": 0.86}
    rows = [{"method": method, "mcc": score} for method, score in scores.items()]
    rows[-1] |= {"latents": 4, "variables": 4, "shd": 0, "edges": 3} | fit

    table = judged(pd.DataFrame(rows).assign(task="rig", doubts=0))

    assert table["right"].dropna().tolist() == [right]
    assert table["below_floors"].dropna().tolist() == ["mcc" in fit]


def test_a_fit_is_scored_up_to_order_and_monotone_curves():
    z = np.random.default_rng(0).normal(size=(200, 3))
    chain = np.eye(3, k=1, dtype=bool)

    scores = rank_scores(-np.exp(3 * z[:, ::-1]), chain.T, z, chain)

    assert scores == pytest.approx({"mcc": 1, "worst": 1, "shd": 0, "sid": 0})
