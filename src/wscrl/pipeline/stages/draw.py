"""Write one figure, and the data that it plots."""

import pkgutil

from wscrl.io.figures import apply_style, render
from wscrl.pipeline.jobs.reports import FigureJob
from wscrl.pipeline.workspace import Workspace
from wscrl.report.collected import Collected
from wscrl.report.frames import preset_label
from wscrl.report.outputs import FIGURES


def run(job: FigureJob, workspace: Workspace) -> None:
    experiments = Collected.all_in(workspace.root, workspace.inputs_from("collect"))
    apply_style()
    plot = pkgutil.resolve_name(FIGURES[job.name].function)(experiments)
    for suffix, content in render(plot, preset_label(experiments)).items():
        workspace.write(f"{job.name}.{suffix}", content)
    workspace.finish({})
