"""The commands of the tutorial on screens, in this process to spare their start-up."""

import re
import runpy
import shlex

import numpy as np
import pytest
from workflows import REPOSITORY

TEXT = (REPOSITORY / "docs/screens.md").read_text(encoding="utf-8")
P_VALUE = r", p = [^)]*"
DECIMAL = r"\d\.\d+"


def lines_of(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", TEXT, re.DOTALL | re.MULTILINE))


def shape_of(line):
    return re.sub(f"{P_VALUE}|{DECIMAL}", "#", line)


def decimals_in(line):
    return [*map(float, re.findall(DECIMAL, re.sub(P_VALUE, "", line)))]


@pytest.mark.slow
def test_its_commands_print_what_it_shows(wscrl, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    (tmp_path / "screen").mkdir()
    monkeypatch.chdir(tmp_path / "screen")
    entering, simulating, *commands = lines_of("sh").splitlines()
    assert entering == "mkdir -p screen && cd screen"

    runpy.run_path(simulating.removeprefix("python "))
    errors, outputs, logs = zip(*(wscrl(*shlex.split(line)[1:]) for line in commands), strict=True)
    exec(lines_of("python"), names := {})

    assert not any(errors)
    assert "read as raw counts" in logs[0]
    assert "\n1 warning;" in outputs[0]
    printed = {shape_of(line): line for line in "".join(outputs).splitlines()}
    for line in lines_of("text").splitlines():
        assert decimals_in(printed[shape_of(line)]) == pytest.approx(decimals_in(line), abs=0.02)
    np.testing.assert_allclose(names["cells"].obsm["X_programs"], np.load("codes.npz")["z"])
    assert names["counts"].shape == names["controls"].shape
