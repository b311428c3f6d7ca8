"""Write one figure, and the data that it plots."""

import pkgutil

from wscrl.report.frames import preset_label
from wscrl.report.style import apply_style, render
from wscrl.specs.jobs import FigureJob
from wscrl.specs.outputs import FIGURES
from wscrl.storage.experiments import Collected
from wscrl.storage.records import Workspace


def run(job: FigureJob, workspace: Workspace) -> None:
    experiments = Collected.all_in(workspace)
    apply_style()
    plot = pkgutil.resolve_name(FIGURES[job.name].function)(experiments)
    for suffix, content in render(plot, preset_label(experiments)).items():
        workspace.write(f"{job.name}.{suffix}", content)
    workspace.finish({})
