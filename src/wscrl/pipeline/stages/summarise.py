"""Write metrics.csv and the scorecard over the experiments that have run."""

from wscrl.io.store.layout import paper_scorecard
from wscrl.io.tables.csv_text import as_csv
from wscrl.pipeline.jobs.reports import SummariseJob
from wscrl.pipeline.workspace import Workspace
from wscrl.report.collected import Collected
from wscrl.report.frames import metrics_frame
from wscrl.report.scorecard import read_published, scorecard
from wscrl.report.tables import render


def run(job: SummariseJob, workspace: Workspace) -> None:
    experiments = Collected.all_in(workspace.root, workspace.inputs_from("collect"))
    workspace.write("metrics.csv", as_csv(metrics_frame(experiments)).encode())
    files = render(scorecard(read_published(), experiments, paper_scorecard(workspace.root)))
    workspace.write("scorecard.csv", files["csv"])
    for suffix, content in files.items():
        workspace.write(f"tables/scorecard.{suffix}", content)
    presets = {each.record.job["experiment"]: each.label for each in experiments}
    workspace.finish({"experiments": presets})
