"""What a table or a figure is made from: the job's inputs, or else the snapshot."""

import pkgutil
from pathlib import Path
from typing import Any

from wscrl.errors import InputError
from wscrl.pipeline.jobs.reports import ReportJob
from wscrl.pipeline.workspace import Workspace
from wscrl.report.collected import Collected
from wscrl.report.frames import preset_label, preset_of
from wscrl.report.kept_runs import read_kept, read_values
from wscrl.report.outputs import Output, values_file


def experiments_of(job: ReportJob, workspace: Workspace, names: tuple[str, ...]) -> list[Collected]:
    """`names` choose among the snapshot's."""
    if not job.snapshot:
        return Collected.all_in(workspace.root, workspace.inputs_from("collect"))
    kept = read_kept(Path(job.snapshot))
    return [kept[name] for name in names if name in kept]


def shown(name: str, output: Output, job: ReportJob, workspace: Workspace) -> tuple[Any, str]:
    """The table or the plot, and the label of its preset."""
    if not (job.snapshot and output.values):
        experiments = experiments_of(job, workspace, output.collections)
        return output.made_from(experiments), preset_label(experiments)
    values = read_values(path := Path(job.snapshot, values_file(name)))
    try:
        return pkgutil.resolve_name(output.functions[-1])(values), preset_of(values)
    except KeyError as column:
        raise InputError(
            f"{path} lacks the column {column}, as those of earlier releases do. Run its "
            "experiment again, with the target snapshot."
        ) from None
