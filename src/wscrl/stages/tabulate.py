"""Write one table in all its formats."""

import pkgutil

from wscrl.report.tables import render
from wscrl.specs.jobs import TableJob
from wscrl.specs.outputs import TABLES
from wscrl.storage.experiments import Collected
from wscrl.storage.records import Workspace


def run(job: TableJob, workspace: Workspace) -> None:
    table = pkgutil.resolve_name(TABLES[job.name].function)(Collected.all_in(workspace))
    for suffix, content in render(table).items():
        workspace.write(f"{job.name}.{suffix}", content)
    rows = [{key: str(cell) for key, cell in row.items()} for row in table.rows]
    workspace.finish({"caption": table.caption, "rows": rows})
