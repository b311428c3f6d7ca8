"""The rules can be read, and a user's own behave beside them as in any workflow."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from workflows import BARE_ENVIRONMENT, REPOSITORY, TINY, planned, snakemake

from wscrl.pipeline.jobs import KINDS
from wscrl.pipeline.plan import TARGETS

pytestmark = pytest.mark.slow

FIT = "results/quick/runs/toy/ilcm/seed-0/fit.json"
OWN_RULES = """
rule count:
    input:
        samples="samples.tsv",
        table="results/quick/tables/table_scaling.csv",
    output:
        "counts/{name}.txt",
    params:
        word=config["custom"]["word"],
    shell:
        "cat {input} | tee {output}; echo {params.word} >> {output}; wscrl --version >> {output}"

rule fail:
    shell:
        "echo it went wrong; exit 3"
"""


def run(folder, *arguments, succeeds=True):
    words = [Path(sys.executable).with_name("snakemake"), "--cores", "2", *arguments]
    done = subprocess.run(
        words,
        cwd=folder,
        env=BARE_ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def rules_in(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def tiny_settings():
    return {"seeds": [0], "scaling": yaml.safe_load(TINY.read_text())["scaling"]}


def test_every_stage_and_target_has_a_rule_that_describes_itself(tmp_path):
    lines = snakemake(tmp_path, "--list-rules").splitlines()
    rules = dict(re.findall(r"^(\w+)(?: \((.+)\))?$", "\n".join(lines), re.MULTILINE))
    released = json.loads((REPOSITORY / "tests/stored/version-2/interface.json").read_text())

    assert rules.keys() == {*KINDS, *TARGETS, "encode", "default"}
    assert all(description.endswith(".") for description in rules.values())
    # Profiles name rules. CHANGELOG.md has the new names of these three.
    assert {*released["rules"]} - rules.keys() == {"depict", "keep", "present"}


def test_the_reason_for_a_rerun_names_the_setting_or_the_file(tmp_path):
    def reason(*flags):
        return re.search("reason: (.*)", snakemake(tmp_path, FIT, "--dry-run", *flags))[1]

    snakemake(tmp_path, FIT)
    slower = ["--config", "toy={training: {learning_rate: 0.001}}"]

    assert reason(*slower).endswith("changed/settings.learning_rate")
    # Twice, since Snakemake remembers the first file of that name.
    for flags in (slower, ()):
        assert "Running 1 jobs" in snakemake(tmp_path, FIT, *flags)
    assert planned(tmp_path, FIT) == {}
    (tmp_path / FIT).with_name("history.jsonl").write_text("")
    assert reason().endswith("damaged/runs/toy/ilcm/seed-0/history.jsonl")


def test_a_rule_below_ours_reads_its_files_follows_its_params_and_shows_its_errors(tmp_path):
    included = f"include: {str(REPOSITORY / 'Snakefile')!r}\n"
    (tmp_path / "Snakefile").write_text(included + OWN_RULES)
    (tmp_path / "profiles").symlink_to(REPOSITORY / "profiles")
    (tmp_path / "samples.tsv").write_text("[quick/sample]\n")
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(tiny_settings()))

    def count(word, *flags):
        settings = ["--configfile", "mine.yaml", "--config", f"custom={{word: {word}}}"]
        return run(tmp_path, *flags, *settings, succeeds="fail" not in flags)

    first = count("one", "counts/any_name.txt")

    written = (tmp_path / "counts/any_name.txt").read_text().splitlines()
    assert "[quick/sample]" in first
    assert (written[0], written[-2]) == ("[quick/sample]", "one")
    assert written[2].startswith("3,ilcm-e,")
    assert [path.name for path in (tmp_path / "results/quick/data").iterdir()] == ["scaling-n3-d0"]
    assert "Nothing to be done" in count("one", "counts/any_name.txt")
    assert rules_in(count("two", "counts/any_name.txt", "--dry-run")) == {"count"}
    listed = count("two", "counts/any_name.txt", "--list-changes", "params").splitlines()
    assert [line for line in listed if line.startswith(("counts/", "results/"))] == [
        "counts/any_name.txt"
    ]
    assert re.search("(?s)it went wrong.*Error in rule fail", count("one", "fail"))


@pytest.fixture
def example(tmp_path):
    folder = shutil.copytree(REPOSITORY / "examples/own_workflow", tmp_path / "mine")
    settings = {"metric": "mcc", "wscrl": tiny_settings()}
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    return folder


def test_the_example_imports_the_workflow_as_a_module(example):
    run(example)

    scores = pd.read_csv(example / "my_scores.csv")
    assert scores[["variables", "method", "metric"]].to_numpy().tolist() == [[3, "ilcm-e", "mcc"]]
    assert (example / "results/quick/settings.json").exists()
    assert rules_in(run(example, "--dry-run", "--config", "metric=shd")) == {"my_scores"}
    both = run(example, "--dry-run", "wscrl_scaling", "wscrl_toy")
    assert {*re.findall(r"dataset=([\w-]+)", both)} == {"toy"}
    summary = re.search(r"rule wscrl_summarise:\n +input: (.*)", both)[1]
    assert re.findall(r"experiments/(\w+)", summary) == ["toy", "scaling"]


def test_a_modules_rule_can_be_changed_and_a_prefix_is_refused(example):
    text = (example / "Snakefile").read_text()
    changed = "\nuse rule fit from wscrl as wscrl_fit with:\n    threads: 2\n"

    (example / "Snakefile").write_text(text + changed)
    assert re.search(r"rule wscrl_fit:(\n .*)+?threads: 2", run(example, "--dry-run"))

    prefixed = text.replace("    config:\n", '    prefix:\n        "sub"\n    config:\n')
    (example / "Snakefile").write_text(prefixed)
    assert "in place of a prefix" in run(example, f"sub/{FIT}", succeeds=False)


def test_the_code_uses_one_private_name_of_snakemake():
    files = [
        *REPOSITORY.glob("src/wscrl/pipeline/snakemake/*.py"),
        *REPOSITORY.glob("workflow/**/*"),
    ]
    text = "".join(path.read_text() for path in files if path.is_file())

    assert {*re.findall(r"""(?:(?<!self)\.|["'])(_[a-z]\w*)""", text)} == {"_cores"}


def test_the_manuals_rule_runs_as_shown(tmp_path):
    manual = (REPOSITORY / "docs/extending.md").read_text()
    rule = re.search(r"```snakemake\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "Snakefile").write_text(f"include: {str(REPOSITORY / 'Snakefile')!r}\n{rule}")
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(tiny_settings()))

    run(tmp_path, "one_metric", "--configfile", "mine.yaml")

    assert set(pd.read_csv(tmp_path / "one_metric.csv")["metric"]) == {"mcc"}


def test_the_readmes_picture_shows_the_rules_of_the_report(tmp_path):
    picture = (REPOSITORY / "docs/rule-graph.svg").read_text()

    drawn = re.findall(r">(\w+)</text>", picture)

    assert {*drawn} == planned(tmp_path, "report").keys(), "Run `make rule-graph`."
