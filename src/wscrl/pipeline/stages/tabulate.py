"""Write one table in all its formats."""

from wscrl.pipeline.jobs.reports import TableJob
from wscrl.pipeline.stages.showing import shown
from wscrl.pipeline.workspace import Workspace
from wscrl.report.outputs import TABLES
from wscrl.report.tables import render


def run(job: TableJob, workspace: Workspace) -> None:
    table, _ = shown(job.name, TABLES[job.name], job, workspace)
    for suffix, content in render(table).items():
        workspace.write(f"{job.name}.{suffix}", content)
    rows = [{key: str(cell) for key, cell in row.items()} for row in table.rows]
    workspace.finish({"caption": table.caption, "rows": rows})
