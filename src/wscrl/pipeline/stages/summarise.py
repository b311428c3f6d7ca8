"""Write metrics.csv and the scorecard over the experiments that have run."""

from pathlib import Path

from wscrl.io.store.layout import paper_scorecard
from wscrl.io.tables.csv_text import as_csv
from wscrl.pipeline.jobs.reports import SummariseJob
from wscrl.pipeline.stages.showing import experiments_of
from wscrl.pipeline.workspace import Workspace
from wscrl.report.frames import metrics_frame
from wscrl.report.outputs import KEPT_RUNS
from wscrl.report.scorecard import read_published, scorecard
from wscrl.report.tables import render


def run(job: SummariseJob, workspace: Workspace) -> None:
    experiments = experiments_of(job, workspace, KEPT_RUNS)
    root = workspace.root
    metrics = as_csv(metrics_frame(experiments)).encode()
    if job.snapshot:  # Its own file also has the runs that it does not keep whole.
        root = Path(job.snapshot.removesuffix("/paper")).with_name(job.preset)
        metrics = Path(job.snapshot, "metrics.csv").read_bytes()
    workspace.write("metrics.csv", metrics)
    files = render(scorecard(read_published(), experiments, paper_scorecard(root)))
    workspace.write("scorecard.csv", files["csv"])
    for suffix, content in files.items():
        workspace.write(f"tables/scorecard.{suffix}", content)
    presets = {each.record.job["experiment"]: each.label for each in experiments}
    workspace.finish({"experiments": presets})
