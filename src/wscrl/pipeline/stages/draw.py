"""Write one figure, and the data that it plots."""

import pkgutil

from wscrl.io.figures import apply_style, render
from wscrl.pipeline.jobs import FigureJob
from wscrl.pipeline.outputs import FIGURES
from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.frames import preset_label
from wscrl.pipeline.workspace import Workspace


def run(job: FigureJob, workspace: Workspace) -> None:
    experiments = Collected.all_in(workspace)
    apply_style()
    plot = pkgutil.resolve_name(FIGURES[job.name].function)(experiments)
    for suffix, content in render(plot, preset_label(experiments)).items():
        workspace.write(f"{job.name}.{suffix}", content)
    workspace.finish({})
