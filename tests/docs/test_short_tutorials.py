"""The tutorials on screens, logs and what-ifs, in this process to spare their start-up."""

import re
import runpy
import shlex

import numpy as np
import pandas as pd
import pytest
from workflows import REPOSITORY

P_VALUE = r", p = [^)]*"
DECIMAL = r"\d\.\d+"


def lines_of(language, text):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def shape_of(line):
    return re.sub(f"{P_VALUE}|{DECIMAL}", "#", line)


def decimals_in(line):
    return [*map(float, re.findall(DECIMAL, re.sub(P_VALUE, "", line)))]


@pytest.fixture
def follow(wscrl, tmp_path, monkeypatch):
    """Checks that a page's commands print what it shows, and gives what all of it made."""

    def run(page, folder):
        text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
        (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        entering, simulating, *commands = lines_of("sh", text).splitlines()
        assert entering == f"mkdir -p {folder} && cd {folder}"

        runpy.run_path(simulating.removeprefix("python "))
        results = (wscrl(*shlex.split(line)[1:]) for line in commands)
        errors, outputs, logs = zip(*results, strict=True)
        exec(lines_of("python", text), names := {})

        assert not any(errors)
        printed = {shape_of(line): line for line in "".join(outputs).splitlines()}
        for line in lines_of("text", text).splitlines():
            shown = pytest.approx(decimals_in(line), abs=0.02)
            assert decimals_in(printed[shape_of(line)]) == shown
        return outputs, logs, names

    return run


@pytest.mark.slow
def test_the_tutorial_on_screens(follow):
    outputs, logs, names = follow("screens.md", "screen")

    assert "read as raw counts" in logs[0]
    assert "\n1 warning;" in outputs[0]
    np.testing.assert_allclose(names["cells"].obsm["X_programs"], np.load("codes.npz")["z"])
    assert names["counts"].shape == names["controls"].shape


@pytest.mark.slow
def test_the_tutorial_on_logs(follow):
    outputs, _, names = follow("series.md", "log")

    assert re.search(r"^shd +0\n.*\nwrong_lags +0$", outputs[1], re.MULTILINE)
    np.testing.assert_allclose(names["z"], np.load("codes.npz")["z"], atol=1e-3)
    assert sorted(lag for _, _, lag in names["lags"]) == [0, 3]


@pytest.mark.slow
def test_the_tutorial_on_what_ifs(follow):
    _, _, names = follow("what-if.md", "log")

    answer, log = pd.read_csv("answer.csv"), names["log"]
    pd.testing.assert_frame_equal(answer[log.columns], names["rows"])
    is_changed = (answer["sensor_1"] - log["sensor_1"]).abs() > 1e-3
    assert is_changed.idxmax() == 199
    assert not is_changed[300:].any()
    np.testing.assert_allclose(names["feed"][199:260], 14, atol=0.1)
    assert names["per_litre"] == pytest.approx(0.6 * 0.4 / 2, rel=0.2)
