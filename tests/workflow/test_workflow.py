"""The real workflow, end to end, at a tiny size."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import pandas as pd
import pytest
from workflows import command, differences, files_in, planned, snakemake

from wscrl.config.methods import ABLATIONS
from wscrl.pipeline.jobs.collections import IN_ALL
from wscrl.report.outputs import FIGURES, TABLES
from wscrl.report.scorecard import KEYS

pytestmark = pytest.mark.slow

TABLES = [name for name, output in TABLES.items() if {*output.collections} <= IN_ALL]
FIGURES = [name for name, output in FIGURES.items() if {*output.collections} & IN_ALL]

# These hold the graph finders' run times.
TIMED = (
    "quick/discovery/",
    "quick/experiments/elcm-finders",
    "quick/tables/table_discovery",
    "quick/report.",
)
TOO_SMALL = "this budget was too small to show that ILCM finds the causal variables"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a path with spaces")
    (folder / "output.txt").write_text(snakemake(folder, "--cores", "3", "all"))
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


@pytest.mark.parametrize(
    ("flags", "timers"), [((), False), (("--max-jobs-per-timespan", "50/1s"), True)]
)
def test_only_a_rate_limit_that_was_asked_for_starts_timers(tmp_path, flags, timers):
    spy = "import threading\nthreading.Timer.run = lambda _: print('a timer', flush=True)\n"
    (tmp_path / "sitecustomize.py").write_text(spy)

    output = snakemake(
        tmp_path, "results/quick/data/toy/manifest.json", *flags, PYTHONPATH=tmp_path
    )

    assert ("a timer" in output) == timers


def test_all_makes_every_promised_file_and_each_names_its_preset(finished):
    files = files_in(finished)
    texts = [f"figures/{name}.csv" for name in FIGURES] + ["scorecard.csv"]
    texts += [f"tables/{n}.{s}" for n in (*TABLES, "scorecard") for s in ("csv", "md", "tex")]

    for name in texts:
        assert b"quick (modified)" in files[f"quick/{name}"], name
    for name in FIGURES:
        assert files[f"quick/figures/{name}.pdf"].startswith(b"%PDF")
        assert files[f"quick/figures/{name}.png"].startswith(b"\x89PNG")
    assert files["quick/metrics.csv"].startswith(b"dataset,method,seed,selected,metric,value\n")
    assert files["quick/scorecard.csv"].startswith(
        b"source,dataset,method,metric,published,ours,verdict,"
    )
    assert (
        "step 40/40" in (finished / "results/quick/logs/runs/toy/ilcm/seed-0/fit.log").read_text()
    )


def test_metrics_select_the_median_seed_and_the_scorecard_repeats_it(finished):
    metrics = pd.read_csv(finished / "results/quick/metrics.csv")
    card = pd.read_csv(finished / "results/quick/scorecard.csv")

    assert set(metrics["dataset"]) == {
        "toy",
        "causal3dident-chain",
        "causalcircuit",
        "scaling-n3-d0",
        "limits-intact",
        "limits-latents-3",
        "frontier-strong-n3-d0",
    }
    assert set(metrics["method"]) == {
        "ilcm-e",
        "ilcm-h",
        "dvae",
        "dvae-e",
        "beta-vae",
        "slot-attention",
        "elcm",
        "elcm-plus",
        "true-noise",
        "true-variables-e",
        "raw",
        "pair-lines",
        "ilcm-plus",
        *ABLATIONS,
    }
    for _, runs in metrics[metrics["metric"] == "validation_loss"].groupby(["dataset", "method"]):
        assert runs[runs["selected"]]["value"].tolist() == [runs["value"].min()]  # Of two seeds.
    compared = card.merge(metrics[metrics["selected"]], on=["dataset", "method", "metric"])
    assert len(compared) == (card["verdict"] != "not run").sum() == 18 + 10 + 8 + 2
    assert compared["ours"].tolist() == compared["value"].tolist()


def test_the_report_is_one_page_with_every_output_and_snakemakes_own_works(copy):
    page = (copy / "results/quick/report.html").read_text()

    for name in (*FIGURES, *TABLES, "scorecard"):
        assert f"snakemake {name} --config preset=quick" in page
    assert re.findall(r'src="(.{14})', page) == ["data:image/web"] * len(FIGURES)
    assert "ILCM finds the causal variables and the interventions: <strong>not reached" in page
    assert page.index(TOO_SMALL) < page.index("<img") < page.index("The evidence")
    snakemake(copy, "toy", "--report", copy / "own.html")
    assert "figure_toy" in (copy / "own.html").read_text()


def test_the_toy_is_shown_first_and_the_run_ends_with_the_verdicts(finished):
    output = (finished / "output.txt").read_text()
    card = pd.read_csv(finished / "results/quick/scorecard.csv").set_index(KEYS)["ours"]
    ours = card["table2", "toy", "ilcm-e", "disentanglement"]
    collected = {
        name: (finished / f"results/quick/experiments/{name}.json").stat().st_mtime
        for name in ("scaling", "limits", "causal3dident", "causalcircuit", "toy")
    }

    assert min(collected, key=collected.get) == "toy"
    assert f"disentanglement {ours:.2f} (paper 0.99)" in output
    assert TOO_SMALL in " ".join(output.split())
    assert output.endswith("What each verdict covers is in results/quick/report.html\n")
    assert "jobid" not in output


def test_a_second_run_does_nothing_and_repeats_the_verdicts(finished):
    output = snakemake(finished, "all")

    assert "Nothing to be done" in output
    assert TOO_SMALL in " ".join(output.split())


def test_one_experiments_target_keeps_the_others_in_the_scorecard_and_never_forces_them(copy):
    before = files_in(copy)

    snakemake(copy, "toy")

    assert files_in(copy) == before
    assert "Nothing to be done" in snakemake(copy, "toy")
    assert planned(copy, "toy", "--forceall")["generate"] == ["dataset=toy"]


def test_other_cores_and_threads_give_the_same_bytes(finished, tmp_path):
    run = "quick/runs/causal3dident-chain/ilcm/seed-1"
    threads = ["--set-threads", "fit=2", "render=2"]

    snakemake(tmp_path, f"results/{run}/score.json", "--cores", "2", *threads)

    assert f"{run}/model.safetensors" in files_in(tmp_path)
    assert files_in(tmp_path).items() <= files_in(finished).items()


@pytest.mark.thorough
def test_every_job_in_another_order_gives_the_same_bytes(finished, tmp_path):
    snakemake(tmp_path, "--cores", "1", "scaling")
    card = pd.read_csv(tmp_path / "results/quick/scorecard.csv")
    assert set(card["verdict"]) == {"not run"}
    assert not (tmp_path / "results/quick/data/toy").exists()

    snakemake(tmp_path, "all", "--cores", "4", "--set-threads", "fit=2", "render=2")

    assert files_in(finished).keys() == files_in(tmp_path).keys()
    assert [name for name in differences(finished, tmp_path) if not name.startswith(TIMED)] == []


def test_a_deleted_figure_is_redrawn_with_nothing_else(copy):
    before = files_in(copy)
    (copy / "results/quick/figures/figure11.png").unlink()

    assert planned(copy, "figure11").keys() == {"draw", "figure11"}
    snakemake(copy, "figure11")
    assert files_in(copy) == before


@pytest.mark.parametrize(
    ("target", "dataset"),
    [("figure11", "scaling-n3-d0"), ("scaling", "scaling-n3-d0"), ("toy", "toy")],
)
def test_a_target_needs_only_its_own_experiment(target, dataset, tmp_path):
    assert planned(tmp_path, target)["generate"] == [f"dataset={dataset}"]


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        (
            "toy={per_method: {dvae: {learning_rate: 1e-4}}}",
            {f"dataset=toy, method=dvae, seed={seed}" for seed in (0, 1)},
        ),
        (
            "scaling={sizes: [3, 5]}",
            {
                f"dataset=scaling-n5-d0, method={m}, seed={seed}"
                for m in ("ilcm", "ilcm-plus")
                for seed in (0, 1)
            },
        ),
        ("toy={enco: {graphs: 5}}", set()),
    ],
)
def test_a_change_retrains_only_what_it_touches(change, fits, finished):
    jobs = planned(finished, "all", "--config", change)

    assert set(jobs.get("fit", [])) == fits
    assert "summarise" in jobs


def test_a_diverged_method_is_recorded_and_stops_nothing(copy):
    output = snakemake(copy, "all", "--config", "toy={per_method: {dvae: {learning_rate: 1e30}}}")

    assert "Warning: [quick/runs/toy/dvae/seed-0/fit] diverged" in output
    results = copy / "results/quick"
    assert json.loads((results / "runs/toy/dvae/seed-0/fit.json").read_text())["content"][
        "diverged"
    ]
    metrics = pd.read_csv(results / "metrics.csv")
    assert Counter(metrics[metrics["metric"] == "diverged"]["method"]) == {"dvae": 2, "dvae-e": 2}
    card = pd.read_csv(results / "scorecard.csv").query("dataset == 'toy'")
    diverged = card[card["note"].str.contains("it diverged", na=False)]
    assert set(diverged["method"]) == {"dvae"}
    assert set(diverged["verdict"]) == {"not reached at this budget"}


def test_a_changed_setting_reruns_its_jobs_when_snakemake_has_forgotten_them(copy):
    shutil.rmtree(copy / ".snakemake")
    change = ["--config", "scaling={data_seed: 5}"]

    assert planned(copy, "figure11") == {}
    assert planned(copy, "figure11", *change)["generate"] == ["dataset=scaling-n3-d0"]


@pytest.mark.parametrize("lost", [["fit.json", "model.safetensors"], ["model.safetensors"]])
def test_a_fit_that_was_killed_when_forced_is_made_again(lost, copy):
    for name in lost:
        (copy / "results/quick/runs/toy/ilcm/seed-1" / name).unlink()

    assert planned(copy, "toy")["fit"] == ["dataset=toy, method=ilcm, seed=1"]


def test_a_target_beside_one_of_its_own_files_plans_nothing_more(finished, tmp_path):
    both = ["toy", "results/quick/figures/figure_toy.png"]

    assert planned(finished, *both) == {}
    assert planned(tmp_path, *both)["generate"] == ["dataset=toy"]


def test_a_mistyped_target_and_an_ignored_setting_are_named(tmp_path):
    setting = "frontier={training: {learning_rate: 0.5}}"

    output = snakemake(tmp_path, "figur11", "--config", setting, succeeds=False)

    assert "Unknown target 'figur11' (did you mean 'figure11'?)" in output
    assert "Warning: ilcm-plus ignores frontier.training.learning_rate." in output
    assert "Traceback" not in output


def test_a_killed_render_loses_only_its_unfinished_shard(tmp_path):
    settings = ["--config", "causalcircuit={render: {positions: 60, shard_positions: 20}}"]
    arguments = ["results/quick/rendered/causalcircuit/images.json", "--cores", "1", *settings]
    folder = tmp_path / "results/quick/rendered/causalcircuit"
    workflow = subprocess.Popen(command(tmp_path, *arguments), start_new_session=True)
    while len(list(tmp_path.glob("results/quick/logs/rendered/*/basis-*.log"))) < 2:
        assert workflow.poll() is None
        time.sleep(0.05)
    os.killpg(workflow.pid, signal.SIGKILL)
    workflow.wait()
    (kept,) = folder.glob("basis-*.json")
    written = kept.stat().st_mtime_ns

    snakemake(tmp_path, "--unlock")
    snakemake(tmp_path, *arguments)

    assert len(list(folder.glob("basis-*.json"))) == 3
    assert kept.stat().st_mtime_ns == written


def test_a_mistake_stops_everything_with_a_plain_message(tmp_path):
    output = snakemake(tmp_path, "all", "--config", "prest=paper", succeeds=False)

    assert "unknown key 'prest' (did you mean 'preset'?)" in output
    assert "Traceback" not in output
    assert not (tmp_path / "results").exists()
