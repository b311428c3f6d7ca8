"""The manual's commands, settings and links."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from snakemake.cli import get_argument_parser
from workflows import BARE_ENVIRONMENT, REPOSITORY

import wscrl as package
from wscrl.cli.app import app
from wscrl.config.loading import load_config
from wscrl.pipeline.folders import given_settings
from wscrl.pipeline.plan import TARGETS

PRESETS = REPOSITORY / "config/presets"
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
}
MANUAL = "\n".join(PAGES.values())
REFERENCE = runpy.run_path(str(REPOSITORY / "docs/reference.py"))


def blocks(language, text=MANUAL):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def shown(program, text=MANUAL):
    """The arguments of each command in a shell block."""
    joined = "".join(blocks("sh", text)).replace("\\\n", "")
    lines = (shlex.split(line, comments=True) for line in joined.splitlines())
    return sorted({tuple(words[words.index(program) + 1 :]) for words in lines if program in words})


def test_every_target_and_setting_in_a_snakemake_command_exists(monkeypatch):
    monkeypatch.chdir(REPOSITORY)  # For the example of a plug-in.
    targets = set(TARGETS)
    inline = [shlex.split(words) for words in re.findall(r"`snakemake ([^`<]*)`", MANUAL)]
    assert len(inline) > 10

    for words in (*inline, *shown("snakemake")):
        arguments = get_argument_parser().parse_args(list(words))
        assert set(arguments.targets or ()) <= targets, words
        load_config(PRESETS, given_settings((), tuple(arguments.config or ())))
    described = REFERENCE["with_reference"](PAGES[REPOSITORY / "docs/running.md"])
    assert [name for name in targets if f"`{name}`" not in described] == []


@pytest.mark.slow
@pytest.mark.parametrize("words", [w for w in shown("snakemake") if "slurm" not in w], ids=" ".join)
def test_snakemake_plans_each_command_as_shown(words, tmp_path):
    program = Path(sys.executable).with_name("snakemake")
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")

    done = subprocess.run(
        [program, *words, "--dry-run", "--directory", tmp_path],
        cwd=REPOSITORY,
        env=BARE_ENVIRONMENT,
        capture_output=True,
        text=True,
    )

    rule = "draw" if "source=snapshot" in words else "fit"
    assert re.search(rf"^{rule} +\d+$", done.stdout, re.MULTILINE), done.stdout + done.stderr


def test_every_wscrl_command_parses_and_every_command_is_described():
    for words in shown("wscrl"):
        app.parse_args(list(words), exit_on_error=False)
    commands = [name for name in app if app[name].show and not name.startswith("-")]
    assert [name for name in commands if f"wscrl {name}" not in MANUAL] == []


def test_the_commands_on_tables_and_results_run_as_shown(wscrl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, graph = package.simulate("erdos-renyi", 5, seed=0)
    for name, table in (("DATA", data), ("FACTORS", data[:200]), ("CODES", np.tanh(data[:200]))):
        table.to_csv(f"{name}.csv", index=False)
    for name in ("GRAPH", "TRUE", "GUESS"):
        Path(f"{name}.csv").write_text("\n".join(["source,target", *map(",".join, graph.edges)]))
    for name in ("snapshot", "quick"):
        shutil.copytree(REPOSITORY / "results/snapshot", f"results/{name}")
    # The others run in test_own_data.py, test_operations.py and test_tutorial.py.
    kinds = {"score", "graph-distance", "sortability", "discover", "compare"}
    text = MANUAL.replace(PAGES[REPOSITORY / "docs/tutorial.md"], "")
    commands = [words for words in shown("wscrl", text) if words[0] in kinds]

    assert {words[0] for words in commands} == kinds
    for words in commands:
        error, output, _ = wscrl(*words)
        assert (error, bool(output)) == (None, True), words


@pytest.mark.parametrize("text", [b for b in blocks("yaml") if "plugins" not in b])
def test_settings_as_shown_are_valid_and_change_something(text):
    assert load_config(PRESETS, yaml.safe_load(text)) != load_config(PRESETS, {})


@pytest.mark.parametrize(
    "page",
    [*PAGES, REPOSITORY / "CHANGELOG.md", *REPOSITORY.glob("*/README.md")],
    ids=lambda path: str(path.relative_to(REPOSITORY)),
)
def test_links_lead_somewhere_without_building_the_site(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target].lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path


def test_the_scores_are_the_snapshots_and_none_is_typed_in():
    scores = runpy.run_path(str(REPOSITORY / "docs/scores.py"))

    for path in scores["PAGES"]:
        assert scores["filled"](PAGES[path]) == PAGES[path], "Run `make docs`."
        assert re.findall(r"\b[01]\.\d\d+", scores["PLACE"].sub("", PAGES[path])) == []
    assert {place[2] for place in scores["PLACE"].finditer(MANUAL)} == scores["BLOCKS"].keys()
