"""Every graph finder on true and on learned variables."""

import pandas as pd

from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.tables import NOT_APPLICABLE, Cell, GraphCell, Table
from wscrl.sorting.titles import FINDER_TITLES


def discovery_table(experiments: list[Collected]) -> Table:
    (experiment,) = experiments
    entries = []
    for record in experiment.records("compare"):
        dataset = record.job["dataset"]
        for row in record.content["rows"]:
            graph = GraphCell(experiment.datasets[dataset].variables, row["adjacency"])
            scores = {key: value for key, value in row.items() if key != "adjacency"}
            entries.append({"dataset": dataset, **scores, "graph": graph})
    columns = ["dataset", "variables", "finder", "shd", "sid", "seconds", "graph"]
    data = pd.DataFrame(entries, columns=columns).assign(preset=experiment.label)
    rows: list[dict[str, Cell]] = []
    for (variables, finder), runs in data.groupby(["variables", "finder"], sort=False):
        errors = dict(zip(runs["dataset"], runs["shd"], strict=True))
        rows.append(
            {"Variables": variables, "Finder": FINDER_TITLES[finder]}
            | {
                name.partition("-")[2]: str(errors.get(name, NOT_APPLICABLE))
                for name in experiment.datasets
            }
            | {
                "Exact": f"{(runs['shd'] == 0).sum()} of {len(runs)}",
                "CPU s": f"{runs['seconds'].mean():.2f}",
            }
        )
    caption = (
        f"Graph finders, preset {experiment.label}. SHD on each Causal3DIdent dataset, from the "
        "validation split's true variables and targets, and from those of ILCM's median seed, "
        "with the mean CPU seconds of one search. GIES is linear, and these mechanisms are not. "
        "ELCM's searches use the pairing and no targets; ENCO, DCDI and GIES use the targets and "
        "no pairing."
    )
    return Table(data, rows or [{"Finder": "none gave a graph"}], caption)
