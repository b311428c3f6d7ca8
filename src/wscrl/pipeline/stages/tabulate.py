"""Write one table in all its formats."""

import pkgutil

from wscrl.pipeline.jobs.reports import TableJob
from wscrl.pipeline.workspace import Workspace
from wscrl.report.collected import Collected
from wscrl.report.outputs import TABLES
from wscrl.report.tables import render


def run(job: TableJob, workspace: Workspace) -> None:
    table = pkgutil.resolve_name(TABLES[job.name].function)(
        Collected.all_in(workspace.root, workspace.inputs_from("collect"))
    )
    for suffix, content in render(table).items():
        workspace.write(f"{job.name}.{suffix}", content)
    rows = [{key: str(cell) for key, cell in row.items()} for row in table.rows]
    workspace.finish({"caption": table.caption, "rows": rows})
