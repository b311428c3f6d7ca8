"""The tutorial's commands, in a shell, on the real light tunnel."""

import re
import shlex
import subprocess
import sysconfig

import numpy as np
import pytest
from workflows import BARE_ENVIRONMENT, REPOSITORY

from wscrl.config.real import SOURCES
from wscrl.data.datasets import real
from wscrl.io.graphs.graph_file import read_graph

TEXT = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
DECIMAL = r"\d\.\d+"


def lines_of(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", TEXT, re.DOTALL | re.MULTILINE))


def test_its_address_and_its_graph_are_those_of_the_workflow():
    graph = read_graph(REPOSITORY / "examples/tunnel_graph.csv")

    assert f"curl -O {SOURCES[real.TUNNEL][0]}/{real.TUNNEL}\n" in TEXT
    assert {*graph.edges} == {*real.TUNNEL_EDGES}


@pytest.mark.slow
def test_its_commands_print_what_it_shows(third_party_data, tmp_path):
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    archive = third_party_data / "real/light-tunnel" / real.TUNNEL
    script = f"set -e; curl() {{ cp {shlex.quote(str(archive))} .; }}\n{lines_of('sh')}"
    path = f"{sysconfig.get_path('scripts')}:{BARE_ENVIRONMENT['PATH']}"

    done = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=BARE_ENVIRONMENT | {"PATH": path},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert "so alike that noise hides the difference" in done.stderr
    printed = {shape_of(line): line for line in done.stdout.splitlines()}
    for line in lines_of("text").splitlines():
        shown, found = (re.findall(DECIMAL, each) for each in (line, printed[shape_of(line)]))
        assert [*map(float, found)] == pytest.approx([*map(float, shown)], abs=0.01), line
    changed = dict(re.findall(r"uniform_(\w+)_mid: changes (z\d)", done.stdout))
    assert changed == dict(re.findall(r"uniform_(\w+)_strong: changes (z\d)", done.stdout))
    assert changed == dict(re.findall(r"^(\w+) +(z\d) ", done.stdout, re.MULTILINE))
    assert np.load(tmp_path / "tunnel/codes.npz")["z"].shape[1] == 5
    assert (tmp_path / "tunnel/found.png").exists()


def shape_of(line):
    """Without the scores, and the numbers of variables that have no causal order."""
    return re.sub(rf"z\d|{DECIMAL}", "#", line)
