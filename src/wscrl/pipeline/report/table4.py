"""Table 4: every seed of ELCM on Causal3DIdent, since their spread is the point of E.2."""

from typing import Any

import pandas as pd

from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.frames import UNCONVERGED_NOTE
from wscrl.pipeline.report.tables import NOT_APPLICABLE, Cell, GraphCell, Table, keys_of

FORMATS = {"validation_loss": ".3f", "disentanglement": ".2f", "shd": "d"}


def table4(experiments: list[Collected]) -> Table:
    (experiment,) = experiments
    data: list[dict[str, Any]] = []
    rows: list[dict[str, Cell]] = []
    for run in experiment.results:
        facts = experiment.datasets[run.dataset]
        true = GraphCell(facts.variables, facts.adjacency or [])
        learned = GraphCell(facts.variables, run.graph) if run.graph else None
        data.append(
            {"dataset": run.dataset, "seed": run.seed, "selected": run.selected}
            | {metric: run.metrics.get(metric) for metric in FORMATS}
            | {"true_graph": true, "learned_graph": learned, "diverged": run.diverged}
            | {"unconverged": run.unconverged}
        )
        loss, score, errors = (
            "diverged" if run.diverged else format(run.metrics[metric], style)
            for metric, style in FORMATS.items()
        )
        rows.append(
            {
                "Dataset": run.dataset,
                "True graph": true,
                "Seed": f"{run.seed}{' (median)' * run.selected}{' †' * run.unconverged}",
                "Validation loss": loss,
                "D": score,
                "Learned graph": learned or NOT_APPLICABLE,
                "SHD": errors,
            }
        )
    ((method, departures),) = experiment.record.job["departures"].items()
    solved = method == "elcm-plus" or "solved_encoder=true" in departures
    title = "Table 4" if method == "elcm" else "ELCM-plus"
    caption = (
        f"{title}, preset {experiment.label}. Explicit latent causal models: each seed's best "
        "graph by validation loss, and the median seed by that loss. The paper's table used other "
        "causal mechanisms, so it is not directly comparable. " + UNCONVERGED_NOTE
    )
    if solved:
        caption += " Here the encoder ends in the SCM's solution, which the paper's does not."
    caption += "".join(f" {key}." for key in keys_of(entry["true_graph"] for entry in data))
    return Table(pd.DataFrame(data).assign(preset=experiment.label), rows, caption)
