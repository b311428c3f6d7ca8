"""Write metrics.csv and the scorecard over the experiments that have run."""

from wscrl.report.frames import metrics_frame
from wscrl.report.scorecard import read_published, scorecard
from wscrl.report.tables import render
from wscrl.specs.jobs import SummariseJob
from wscrl.storage.experiments import Collected
from wscrl.storage.records import Workspace
from wscrl.storage.snapshots import paper_scorecard


def run(job: SummariseJob, workspace: Workspace) -> None:
    experiments = Collected.all_in(workspace)
    workspace.write("metrics.csv", metrics_frame(experiments).to_csv(index=False).encode())
    files = render(scorecard(read_published(), experiments, paper_scorecard(workspace.root)))
    workspace.write("scorecard.csv", files["csv"])
    for suffix, content in files.items():
        workspace.write(f"tables/scorecard.{suffix}", content)
    presets = {each.record.job["experiment"]: each.label for each in experiments}
    workspace.finish({"experiments": presets})
