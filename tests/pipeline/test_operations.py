"""`wscrl verify`, `status` and `plan`, provenance, and what jobs ask of a scheduler."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from stages import RUN, edit_record, run, tiny_plan
from workflows import TINY

from wscrl.config.evaluation import EncoSpec
from wscrl.config.methods import IlcmSpec
from wscrl.errors import InputError
from wscrl.io.store.provenance import commit
from wscrl.io.store.records import read_record
from wscrl.pipeline.folders import write_settings
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.runner import attempting
from wscrl.pipeline.snakemake.environments import completed
from wscrl.pipeline.verify import verify

FIT = "runs/toy/ilcm/seed-0/fit.json"


def make(plan, root):
    write_settings(root, plan.config)
    for job in plan.all_jobs():
        if job.stage != "draw":
            run(job, root)
    return root


@pytest.fixture(scope="module")
def plan(repository):
    return tiny_plan(repository, seeds=(0, 1))


@pytest.fixture(scope="module")
def finished(plan, tmp_path_factory):
    return make(plan, tmp_path_factory.mktemp("finished") / "results" / "quick")


@pytest.fixture
def root(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "results" / "quick"))


@pytest.fixture
def problems(wscrl, root):
    def verified(*arguments):
        error, out, _ = wscrl("verify", root, "--json", *arguments)
        found = json.loads(out)[str(root)]["problems"]
        assert bool(error) == bool(found)
        return {
            str(Path(p["path"]).relative_to(root)): f"{p['kind']}: {p['reason']}" for p in found
        }

    return verified


def test_every_record_says_what_it_was_made_with(finished, repository):
    seeds = {FIT.replace("-0", "-1"): 1, "data/toy/manifest.json": 11, "summary.json": None}

    for name, seed in seeds.items():
        provenance = read_record(finished / name).provenance
        assert provenance["seed"] == seed
        assert provenance["commit"] == commit(repository)
        assert provenance["libraries"]["torch"] == metadata.version("torch")
        assert provenance["device"].startswith(("cpu: ", "cuda: "))


def test_the_commit_is_marked_when_files_differ_and_is_never_a_parent_folders(tmp_path):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(
            ["git", "-C", tmp_path, *identity, *words], text=True
        ).strip()

    (snapshot := tmp_path / "results/snapshot").mkdir(parents=True)
    for folder in (tmp_path, snapshot):
        (folder / "file").write_text("one")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        git(*words)

    (snapshot / "file").write_text("two")
    assert commit.__wrapped__(tmp_path) == git("rev-parse", "HEAD")
    assert commit.__wrapped__(snapshot) is None
    (tmp_path / "file").write_text("two")
    assert commit.__wrapped__(tmp_path) == git("rev-parse", "HEAD") + "-dirty"


def test_sound_results_pass_by_any_of_their_folders_and_beside_stray_files(wscrl, root):
    for stray in (".DS_Store", "tables/._table1.json", "notes.txt"):
        (root / stray).write_text("mine")

    for folder in (root, root.parent, root.parent.parent):
        error, out, _ = wscrl("verify", folder)
        assert error is None
        assert out.endswith("all sound.\n")


@given(st.data())
def test_any_flipped_bit_or_cut_in_any_result_is_named(finished, data):
    paths = sorted(p for p in finished.rglob("*") if p.is_file() and p.name != "settings.json")
    path = data.draw(st.sampled_from(paths))
    original = path.read_bytes()
    content, index = bytearray(original), data.draw(st.integers(0, len(original) - 1))
    content[index] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(content[:index] if data.draw(st.booleans()) else content)
    try:
        found = verify(finished, None).problems
    finally:
        path.write_bytes(original)

    assert [(problem.kind, problem.path) for problem in found] == [("corrupt", path)]


def test_a_job_that_lacks_a_file_is_not_done(root, wscrl):
    (root / FIT).with_name("model.safetensors").unlink()

    status = json.loads(wscrl("status", root, "--json")[1])[str(root)]

    assert status["stages"]["fit"]["done"] == 1  # Of the two seeds.


def test_a_missing_file_is_named(root, problems):
    (root / "metrics.csv").unlink()

    assert problems() == {"metrics.csv": "corrupt: is missing"}


def test_a_seed_from_another_configuration_is_named_with_the_key(repository, root, problems):
    other = tiny_plan(repository, per_method={"ilcm": {"learning_rate": 0.5}})
    run(other.fit(*RUN), root)

    found = problems()
    assert found[FIT] == "stale: was made with another settings.learning_rate"
    assert found["runs/toy/ilcm/median/select.json"].startswith("mixed: expects other settings")
    (root / "settings.json").unlink()
    assert any(f"{FIT} in settings.learning_rate" in reason for reason in problems().values())


def test_a_seed_that_also_ran_the_released_enco_is_not_mixed(repository, root, monkeypatch):
    """As the paper preset has it, for its first seed."""
    short = tiny_plan(repository).config.toy.enco
    monkeypatch.setattr("wscrl.pipeline.jobs.runs.RELEASED_ENCO", short)
    plan = tiny_plan(repository, seeds=(0, 1), released_enco_seeds=[0])
    make(plan, root)

    assert "ilcm-e-released" in read_record(root / FIT.replace("fit", "discover")).content["graphs"]
    assert verify(root, plan.all_jobs()).problems == []


def test_leftover_seeds_never_outvote_the_current_one(repository, root, wscrl):
    run(tiny_plan(repository, seeds=(2,)).fit("toy", "ilcm", 2), root)
    make(tiny_plan(repository, per_method={"ilcm": {"steps": 50}}), root)

    found = json.loads(wscrl("verify", root, "--json")[1])[str(root)]["problems"]

    leftovers = {str(root / FIT.replace("-0", f"-{seed}")): None for seed in (1, 2)}
    assert {problem["path"]: problem["record"] for problem in found} == leftovers


def test_a_lost_record_is_a_fault_and_a_deleted_folder_is_not(root, problems, wscrl):
    shutil.rmtree(root / "data/toy")
    assert problems() == {}
    (root / FIT).unlink()

    assert problems() == {FIT: "corrupt: is missing"}
    assert f"`--forcerun results/quick/{FIT}`" in wscrl("verify", root)[1]


def test_results_of_an_earlier_input_are_stale(root, problems):
    edit_record(root / FIT, lambda fields: fields["content"].update(validation_loss=0))

    assert (
        problems()[FIT.replace("fit", "score")] == f"stale: was made from an earlier {root / FIT}"
    )


def test_a_run_copied_to_another_seed_or_from_another_preset_is_mixed(root, problems):
    shutil.copytree(root / "runs/toy/ilcm/seed-0", root / "runs/toy/ilcm/seed-7")
    edit_record(root / "summary.json", lambda fields: fields["job"].update(preset="paper"))

    found = problems()
    assert found[FIT.replace("-0", "-7")] == "mixed: belongs to another dataset, method or seed"
    assert found["summary.json"] == "mixed: is from the preset paper, among results of quick"


def test_given_settings_show_what_a_lost_snakemake_folder_would_hide(problems):
    given = ["--configfile", TINY, "--config", "toy={methods: [ilcm], control: false}"]

    assert problems(*given) == {}
    found = problems(*given, "toy={data_seed: 5}")
    assert found["data/toy/manifest.json"] == "stale: was made with another dataset.seed"
    assert {FIT, "summary.json"} <= found.keys()


def test_other_code_commits_and_libraries_are_notes(wscrl, root):
    def age(fields):
        fields["job"]["code"] = "older"
        fields["provenance"]["commit"] = "abc"
        fields["provenance"]["libraries"]["numpy"] = "0.9"

    shutil.rmtree(root / "tables")
    (root / "summary.json").unlink()
    edit_record(root / "experiments/toy.json", age)
    error, out, _ = wscrl("verify", root)

    assert error is None
    assert "all sound" not in out
    for part in ("other code: experiments/toy.json", "abc", "numpy 0.9", "vouches for metrics.csv"):
        assert part in out


def test_results_of_format_version_1_verify_and_feed_later_jobs(repository, tmp_path, wscrl):
    root = shutil.copytree(repository / "tests/stored/version-1", tmp_path / "quick")
    settings = yaml.safe_load((root / "config.yaml").read_text())
    # The stored file leaves these to the preset, which had other values then.
    toy = settings["toy"]
    toy["training"] |= {"isomap_start": False, "learning_rate": 0.015, "warm_up_steps": 0}
    toy["training"]["min_decoder_std"] = IlcmSpec().min_decoder_std
    toy["enco"] |= {"pretraining_epochs": 0, "settling_epochs": 0}
    toy["enco"]["most_epochs"] = EncoSpec().most_epochs
    toy["control"] = False
    (given := tmp_path / "given.yaml").write_text(yaml.safe_dump(settings))
    plan = Plan(repository / "config/presets", settings, lambda: ["toy"])
    stored = read_record(root / FIT.replace("fit", "score")).content

    assert wscrl("verify", root, "--configfile", given)[0] is None
    for job in (
        plan.collect("toy"),
        plan.tabulate("table2"),
        plan.discover(*RUN),
        plan.score(*RUN),
    ):
        run(job, root)
    assert read_record(root / job.record).content["metrics"] == pytest.approx(stored["metrics"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify", "nowhere"], "nowhere is not a folder"),
        (["status", "."], "holds no results"),
        (["plan", "figure99"], "'figure99' (did you mean 'figure9'?); valid targets: all, "),
        (["plan", "--config", "toy.trainig.steps=5"], 'Write "toy={training: {steps: 5}}".'),
        (["reproduce", "toy", "--config", "seeds=[0]", "toy.data_seed=1"], '"toy={data_seed: 1}"'),
        (["plan", "--preset", "papr"], "valid presets"),
        (["plan", "--config", "paper"], "KEY=VALUE, not 'paper'"),
        (["plan", "--config", "toy={a"], "is not valid YAML"),
        (["plan", "--configfile", "absent.yaml"], "absent.yaml: No such file"),
    ],
)
def test_a_mistake_is_named(arguments, message, wscrl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert message in wscrl(*arguments)[0]


def test_status_tells_done_running_failed_and_killed_apart(plan, root, wscrl):
    def fits():
        status = json.loads(wscrl("status", root, "--json")[1])[str(root)]
        return status["stages"]["fit"], status["attempts"]

    log, marker = root / "logs/fit.log", root / "logs/fit.attempt"
    assert (
        json.loads(wscrl("status", root, "--json")[1])[str(root)]["done"]
        == len(list(root.rglob("*.json"))) - 1
    )
    (root / FIT).unlink()
    with attempting(plan.fit(*RUN), log):
        assert (fits()[0]["done"], fits()[0]["running"]) == (1, 1)
        fields = json.loads(marker.read_text())
    assert fits()[1] == []

    with pytest.raises(InputError), attempting(plan.fit(*RUN), log):
        raise InputError("a shard is damaged")
    (failure,) = fits()[1]
    assert (failure["state"], failure["error"], failure["log"]) == (
        "failed",
        "a shard is damaged",
        str(log),
    )

    marker.write_text(json.dumps(fields | {"host": "another node"}) + "\n")
    assert fits()[0]["running"] == 1
    os.utime(marker, (0, 0))
    assert "killed" in fits()[1][0]["error"]


@pytest.mark.slow
def test_plan_counts_the_jobs_and_the_disk_of_a_real_run_and_nothing_once_it_is_done(
    repository, tmp_path, monkeypatch
):
    # A real run plans in its working directory, and reads the snapshot that it finds there.
    monkeypatch.chdir(tmp_path)

    def estimated():
        words = [
            Path(sys.executable).with_name("wscrl"),
            "plan",
            "toy",
            "--json",
            "--directory",
            tmp_path,
        ]
        words += ["--configfile", TINY, "--config", "seeds=[0]", f"toy={json.dumps(toy)}"]
        return json.loads(subprocess.check_output(words))

    pairs = {"train": 50_000, "validation": 9000, "test": 1000}
    toy = {"methods": ["ilcm"], "control": False, "pairs": pairs}
    before = estimated()
    root = make(tiny_plan(repository, **toy), tmp_path / "results/quick")
    after = estimated()

    for stage, pattern in (("generate", "data/*/*"), ("fit", "runs/toy/ilcm/seed-0/[cmf]*")):
        actual = sum(path.stat().st_size for path in root.glob(pattern))
        assert before["stages"][stage]["disk_gb"] * 1e9 == pytest.approx(actual, rel=0.05)
    assert (before["done"], after["done"]) == (0, len(list(root.rglob("*.json"))) - 1)
    assert after["jobs"] - after["done"] == after["stages"]["draw"]["jobs"]
    assert before["gpu_hours"] == before["stages"]["fit"]["gpu_hours"] > after["gpu_hours"] == 0


def test_demands_follow_the_size_and_grow_with_each_attempt(repository):
    paper = Plan(repository / "config/presets", {"preset": "paper"})
    small, large = (paper.fit(f"scaling-n{n}-d0", "ilcm", 0).cost(paper) for n in (2, 20))

    assert large.minutes(1) > small.minutes(1)
    assert large.mem_mb(1) > small.mem_mb(1)
    for job in paper.all_jobs():
        needs = job.cost(paper)
        for resource in (needs.mem_mb, partial(needs.minutes, limit=10**6)):
            values = [resource(attempt) for attempt in range(1, 7)]
            assert values == sorted(set(values))
        assert needs.minutes(6, limit=480) <= 480
        assert needs.mem_mb(1) <= 16_000


def test_the_two_profiles_share_no_key(repository):
    paths = ("slurm/config.yaml", "profiles/default/config.yaml")
    cluster, default = (yaml.safe_load((repository / path).read_text()) for path in paths)

    assert not cluster.keys() & default.keys()


@pytest.mark.parametrize("hardware", ["cpu", "cuda"])
def test_an_environment_for_snakemake_holds_every_pin_and_no_relative_path(
    hardware, repository, tmp_path
):
    path = completed(hardware, tmp_path)
    packages = yaml.safe_load(path.read_text())["dependencies"][-1]["pip"]

    assert f"snakemake=={metadata.version('snakemake')}" in packages
    assert [each for each in packages if "==" not in each] == [f"--editable {repository.as_uri()}"]
