"""Write one figure, the data that it plots, and its LaTeX."""

from wscrl.pipeline.jobs.reports import FigureJob
from wscrl.pipeline.stages.showing import shown
from wscrl.pipeline.workspace import Workspace
from wscrl.report.outputs import FIGURES
from wscrl.report.plots import render, styled


def run(job: FigureJob, workspace: Workspace) -> None:
    with styled(job.look):
        plot, preset = shown(job.name, FIGURES[job.name], job, workspace)
        files = render(plot, job.name, FIGURES[job.name].caption, preset, job.look)
    for suffix, content in files.items():
        workspace.write(f"{job.name}.{suffix}", content)
    workspace.finish({})
