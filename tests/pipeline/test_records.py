"""Stages refuse inputs that are stale, damaged or too new, and never need the truth to learn."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors.numpy import save
from stages import RUN, edit_record, run, run_with_needs, task_plan, tiny_plan

from wscrl.errors import InputError
from wscrl.io.store.records import read_record
from wscrl.io.store.truth import read_truth
from wscrl.pipeline.workspace import Workspace


@pytest.fixture(scope="module")
def plan(repository):
    return tiny_plan(repository)


@pytest.fixture(scope="module")
def finished(plan, tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    stages = [plan.fit(*RUN), plan.discover(*RUN), plan.score(*RUN), plan.select(*RUN[:2])]
    for job in [plan.generate("toy"), *stages, plan.collect("toy")]:
        run(job, root)
    return root


@pytest.fixture
def root(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "results"))


def test_learning_and_selection_give_the_same_without_the_truth(plan, root, finished):
    truth = list(root.glob("data/toy/*truth*"))
    for path in truth:
        path.unlink()
    edit_record(root / "data/toy/manifest.json", lambda fields: fields["content"].pop("adjacency"))

    assert len(truth) == 3
    for job in (plan.fit(*RUN), plan.discover(*RUN), plan.select(*RUN[:2])):
        run(job, root)
        blind, normal = (json.loads((r / job.record).read_text()) for r in (root, finished))
        assert (blind["files"], blind["content"]) == (normal["files"], normal["content"])
    with pytest.raises(InputError, match=r"test-truth-0\.safetensors is missing"):
        run(plan.score(*RUN), root)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "dataset", "method"),
    [
        ("fit", "trust-discrete-d0", "auto"),
        ("fit", "environments-quarter-n3-d0", "auto"),
        ("fit", "environments-quarter-n3-d0", "score-differences"),
        ("fit", "unpaired-toy", "score-differences"),
        ("discover", "real-sachs", "raw"),
    ],
)
def test_the_runs_on_tasks_give_the_same_without_the_truth(
    stage, dataset, method, request, tmp_path
):
    folder = request.getfixturevalue("third_party_data") if dataset == "real-sachs" else ""
    plan = task_plan(real={"folder": str(folder)})
    job = plan.job(stage, dataset, method, 0)
    run_with_needs(plan, job, tmp_path)
    normal = read_record(tmp_path / job.record)
    truth = [*tmp_path.glob("data/*/*truth*"), *tmp_path.glob("real/files/*truth*")]
    for path in truth:
        path.unlink()
    manifest = tmp_path / f"data/{dataset}/manifest.json"
    edit_record(manifest, lambda fields: fields["content"].pop("adjacency"))

    run(job, tmp_path)

    blind = read_record(tmp_path / job.record)
    assert truth
    assert not normal.content.get("diverged")
    assert (blind.files, blind.content) == (normal.files, normal.content)


def test_assembly_refuses_a_run_made_with_other_settings(repository, root):
    other = tiny_plan(repository, dci={"fit_samples": 60})

    with pytest.raises(InputError, match=r"seed-0/score\.json was made with other settings"):
        run(other.collect("toy"), root)


def test_assembly_refuses_a_score_of_an_earlier_model(plan, root):
    edit_record(root / plan.fit(*RUN).record, lambda f: f["content"].update(validation_loss=0))
    run(plan.select(*RUN[:2]), root)

    with pytest.raises(InputError, match=r"score\.json was made from an earlier .*fit\.json"):
        run(plan.collect("toy"), root)


def test_a_flipped_byte_is_named(plan, root):
    shard = root / "data/toy/train-observations-0.safetensors"
    content = bytearray(shard.read_bytes())
    content[-1] ^= 1
    shard.write_bytes(content)

    with pytest.raises(InputError, match=f"{shard.name} is damaged"):
        run(plan.fit(*RUN), root)


def test_a_truncated_record_is_named(plan, root):
    (root / "data/toy/manifest.json").write_text('{"format_version": 1, "job"')

    with pytest.raises(InputError, match=r"manifest\.json is damaged"):
        run(plan.fit(*RUN), root)


def test_a_newer_format_asks_for_an_upgrade(plan, root):
    edit_record(root / "data/toy/manifest.json", lambda fields: fields.update(format_version=99))

    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        run(plan.fit(*RUN), root)


def test_results_outlive_a_change_of_code(plan, root):
    edit_record(root / plan.collect("toy").record, lambda f: f["job"].update(code="older"))

    run(plan.tabulate("table2"), root)

    assert "ILCM-H" in (root / "tables/table2.md").read_text()


def test_scores_do_not_depend_on_the_order_of_the_latents(plan, root):
    # A perfect model that happens to list the effect before the cause.
    fit = Workspace(root, plan.fit(*RUN))
    truth = read_truth(fit.inputs["data/toy/manifest.json"], "test")
    codes = {"z": truth["z"][:, ::-1, None].copy(), "target": (3 - truth["target"]) % 3}
    fit.write("codes-test.safetensors", save(codes))
    fit.finish({"diverged": False})
    graphs = {"ilcm-e": [[0, 0], [1, 0]], "ilcm-h": [[0, 1], [0, 0]]}
    Workspace(root, plan.discover(*RUN)).finish({"graphs": graphs})

    run(plan.score(*RUN), root)

    scored = json.loads((root / plan.score(*RUN).record).read_text())["content"]
    assert scored["metrics"]["intervention_accuracy"] == 1
    assert [graph["metrics"]["shd"] for graph in scored["graphs"].values()] == [0, 1]


def test_one_diverged_seed_among_good_ones_ranks_last_and_stays_visible(repository, root):
    plan = tiny_plan(repository, seeds=(0, 1, 2))
    for seed in (1, 2):
        run(plan.fit("toy", "ilcm", seed), root)
    Workspace(root, plan.fit(*RUN)).finish({"diverged": True, "validation_loss": None})
    for stage in (plan.discover, plan.score):
        for seed in (0, 1, 2):
            run(stage("toy", "ilcm", seed), root)

    for job in (plan.select("toy", "ilcm"), plan.collect("toy")):
        run(job, root)

    results = json.loads((root / job.record).read_text())["content"]["results"][:3]
    worse = max(results[1:], key=lambda result: result["metrics"]["validation_loss"])
    assert [result["diverged"] for result in results] == [True, False, False]
    assert [result for result in results if result["selected"]] == [worse]


def test_the_true_noise_is_scored_without_a_fit_and_has_the_toys_closed_form(repository, root):
    plan = tiny_plan(repository, pairs={"train": 100, "test": 10_000})
    score = plan.score("toy", "true-noise", 0)

    run(plan.generate("toy"), root)
    run(score, root)

    # z1 is its noise, and z2's noise has 0.64 of the variance 0.3² · 2 + 0.6² + 0.64.
    metrics = json.loads((root / score.record).read_text())["content"]["metrics"]
    assert list(score.needs) == ["data/toy/manifest.json"]
    assert metrics["mcc"] == pytest.approx((1 + (0.64 / 1.18) ** 0.5) / 2, abs=0.01)
