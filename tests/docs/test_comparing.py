"""The guide from a plug-in to a compiled table and figure, in a shell."""

import re
import shutil
import subprocess
import sysconfig

import pandas as pd
import pytest
from workflows import BARE_ENVIRONMENT, REPOSITORY

GUIDE = (REPOSITORY / "docs/comparing.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_guide_ends_in_a_paper_with_its_table_and_figure(tmp_path):
    commands = re.search(r"^```sh\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)[1]
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    path = f"{sysconfig.get_path('scripts')}:{BARE_ENVIRONMENT['PATH']}"

    done = subprocess.run(
        ["bash", "-ec", commands],
        cwd=tmp_path,
        env=BARE_ENVIRONMENT | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    paper = tmp_path / "paper"
    log = (paper / "paper.log").read_text(encoding="latin-1")
    assert re.findall("Overfull.*|.*undefined.*", log) == []
    assert "figure_comparison.pdf" in log
    latex = (paper / "results/quick/tables/table_comparison.tex").read_text()
    assert r"\begin{table}[tp]" in latex
    assert r"\caption{Our method beside ILCM" in latex
    scores = pd.read_csv(paper / "results/quick/tables/table_comparison.csv")
    means = scores.set_index(["method", "metric"])["mean"]
    assert means["change-ica", "mcc"] > 0.98 > means["floor", "mcc"]
    assert means["change-ica", "shd"] < means["floor", "shd"] / 2
    runs = pd.read_csv(paper / "results/quick/figures/figure_comparison.csv")
    assert runs.groupby("method").size().to_dict() == {"change-ica": 9, "floor": 3, "ilcm-e": 9}
