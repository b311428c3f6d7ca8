"""Tasks, and the default method, go through the ordinary jobs."""

import numpy as np
import pandas as pd
import pytest
from stages import run, run_with_needs, task_plan

from wscrl.checkout import PRESETS
from wscrl.config.loading import ignored_settings, load_config
from wscrl.data.datasets.environments import draw_task
from wscrl.errors import InputError
from wscrl.io.store.layout import read_codes
from wscrl.io.store.records import read_record
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.stages.models import load_method

TASK = "environments-quarter-n3-d0"


@pytest.mark.slow
def test_a_runs_folder_opens_in_apply_and_gives_the_codes_that_were_scored(wscrl, tmp_path):
    plan = task_plan()
    job = plan.fit(TASK, "auto", 0)
    run_with_needs(plan, job, tmp_path)
    fit = read_record(tmp_path / job.record)
    drawn = draw_task("quarter", 3, 500, plan.config.environments.data_seed, 0)

    assert wscrl("export", tmp_path / "data" / TASK, "--out", tmp_path / "all.npz")[0] is None
    error = wscrl("apply", fit.path.parent, tmp_path / "all.npz", "--out", tmp_path / "z.npz")[0]

    exported = np.load(tmp_path / "all.npz")
    scored = read_codes(fit, "test")["z"][..., 0]
    assert error is None
    assert np.array_equal(exported["x"], np.concatenate([drawn.x, drawn.test_x]))
    assert np.array_equal(exported["test_z"], drawn.test_z)
    np.testing.assert_allclose(np.load(tmp_path / "z.npz")["z"][len(drawn.x) :], scored, atol=1e-5)
    with pytest.raises(InputError, match="Open it with `wscrl apply`"):
        load_method(fit)


@pytest.mark.slow
def test_a_fit_that_was_interrupted_goes_on_without_training_again(tmp_path, monkeypatch):
    plan = task_plan(environments={"per_method": {"contrastive": {"steps": 20}}})
    job = plan.fit(TASK, "contrastive", 0)
    run_with_needs(plan, job, tmp_path / "whole")

    def interrupt(*arguments, **named):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("wscrl.pipeline.stages.fit_as_user.to_files", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run_with_needs(plan, job, tmp_path / "resumed")
    monkeypatch.setattr("wscrl.methods.unpaired.contrastive.Contrastive.loss", None)
    run(job, tmp_path / "resumed")

    whole, resumed = (read_record(tmp_path / name / job.record) for name in ("whole", "resumed"))
    assert resumed.checksum == whole.checksum
    assert {path.name for path in resumed.path.parent.iterdir()} == {*whole.files, "fit.json"}


def test_a_refusal_counts_as_wrong_and_warned(tmp_path, monkeypatch):
    def refuse(*arguments, **named):
        raise InputError("Too few rows.")

    monkeypatch.setattr("wscrl.pipeline.stages.fit_as_user.fit", refuse)
    plan = task_plan(environments={"unpaired": []})
    plan.targets = lambda: ["trust", "environments"]
    earlier = (tmp_path / plan.fit("trust-discrete-d0", "auto", 0).record).with_name("model.json")
    earlier.parent.mkdir(parents=True)
    earlier.touch()

    for name in ("table_trust", "table_environments"):
        run_with_needs(plan, plan.tabulate(name), tmp_path)

    trust = pd.read_csv(tmp_path / "tables/table_trust.csv").iloc[0]
    refused = pd.read_csv(tmp_path / "tables/table_environments.csv").iloc[0]
    assert (trust["outcome"], trust["warnings"]) == ("Wrong and warned", "Too few rows.")
    assert np.isnan(trust["mcc"])
    assert not earlier.exists()
    assert (refused["mcc"], refused["shd"]) == (0, refused["edges"])


def test_a_method_that_returns_a_wrong_shape_fails_and_gets_no_score(tmp_path, monkeypatch):
    represent = "wscrl.methods.unpaired.contrastive.Contrastive.represent"
    monkeypatch.setattr(represent, lambda self, x: x[:, :3])
    plan = task_plan(environments={"per_method": {"contrastive": {"steps": 20}}})
    job = plan.fit(TASK, "contrastive", 0)

    with pytest.raises(InputError, match=r"represent must return .* \(\d+, 3, 1\)"):
        run_with_needs(plan, job, tmp_path)

    assert not (tmp_path / job.record).exists()


@pytest.mark.slow
def test_auto_is_scored_like_any_other_method_of_an_experiment(tmp_path):
    pairs = {"train": 2000, "validation": 200, "test": 500}
    plan = task_plan(scaling={"methods": ["auto", "raw"], "pairs": pairs})
    plan.targets = lambda: ["scaling"]

    for job in plan.all_jobs():
        run(job, tmp_path)

    metrics = pd.read_csv(tmp_path / "metrics.csv").set_index(["method", "metric"])["value"]
    assert metrics["auto", "mcc"] > 0.99 > metrics["raw", "mcc"]
    assert metrics["auto", "disentanglement"] > 0.95
    assert metrics["auto", "intervention_accuracy"] > 0.95
    assert metrics["auto", "shd"] == 0


def test_only_the_methods_that_cannot_count_are_told_more_than_the_observations():
    plan = task_plan()

    hints = {
        (dataset, method): plan.fit(dataset, method, 0).hints
        for dataset in (TASK, "real-sensors")
        for method in ("auto", "contrastive")
    }

    assert [*hints.values()] == [(), ("count",), (), ("count", "targets")]
    assert plan.fit("trust-discrete-d0", "auto", 0).hints == ()


def test_tasks_need_no_selection_no_dci_and_no_gpu():
    plan = Plan(PRESETS, {"preset": "laptop"}, lambda: ["trust", "environments", "real"])

    jobs = plan.all_jobs()

    assert not [job for job in jobs if job.stage == "select" or getattr(job, "dci", None)]
    assert not [job for job in jobs if job.cost(plan).gpu]


def test_settings_for_a_method_that_does_not_run_are_named():
    given = {"real": {"per_method": {"invariant-noise": {"steps": 20}}}}

    (warning,) = ignored_settings(load_config(PRESETS, given), given)

    assert warning.startswith("real.per_method.invariant-noise is ignored")
