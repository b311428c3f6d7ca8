"""Run some of the random models of one sortability study."""

import pandas as pd

from wscrl.config.sortability import STUDIES
from wscrl.io.tables.csv_text import as_csv
from wscrl.pipeline.jobs.studies import SimulateJob
from wscrl.pipeline.workspace import Workspace
from wscrl.progress import Progress
from wscrl.sorting.studies import rows_of


def run(job: SimulateJob, workspace: Workspace) -> None:
    study = STUDIES[job.study].model_validate(job.settings)
    progress = Progress("graph", job.stop - job.start)
    rows = []
    for done, graph in enumerate(range(job.start, job.stop), start=1):
        rows += [{"graph": graph, **row} for row in rows_of(study, job.seed, graph)]
        progress.update(done)
    name = f"{job.study}-{job.start}.csv"
    workspace.write(name, as_csv(pd.DataFrame(rows)).encode())
    workspace.finish({"rows": name})
