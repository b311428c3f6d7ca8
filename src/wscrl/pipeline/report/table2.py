"""Table 2: every method's median run on every dataset."""

from typing import Any

import pandas as pd

from wscrl.pipeline.report.collected import Collected, Result
from wscrl.pipeline.report.frames import (
    EMPTY_GRAPH_NOTE,
    METRIC_TITLES,
    UNCONVERGED_NOTE,
    method_title,
    preset_label,
    unavailable,
)
from wscrl.pipeline.report.tables import (
    NOT_APPLICABLE,
    NOT_AVAILABLE,
    Cell,
    GraphCell,
    Table,
    keys_of,
)

SCORES = (
    "disentanglement",
    "completeness",
    "informativeness",
    "intervention_accuracy",
    "noisy_intervention_accuracy",
)


def table2(experiments: list[Collected]) -> Table:
    data: list[dict[str, Any]] = []
    rows = []
    for experiment in experiments:
        for result in (result for result in experiment.results if result.selected):
            facts = experiment.datasets[result.dataset]
            true = GraphCell(facts.variables, facts.adjacency) if facts.adjacency else None
            learned = GraphCell(facts.variables, result.graph) if result.graph else None
            data.append(
                {"dataset": result.dataset, "method": result.method, "seed": result.seed}
                | {metric: result.metrics.get(metric) for metric in METRIC_TITLES}
                | {"true_graph": true, "learned_graph": learned, "diverged": result.diverged}
                | {"preset": experiment.label, "unconverged": result.unconverged}
            )
            row: dict[str, Cell] = {
                "Dataset": result.dataset,
                "True graph": true or NOT_AVAILABLE,
                "Method": method_title(result.method) + " †" * result.unconverged,
            }
            unknown = unavailable(experiment, result.dataset)
            row |= {METRIC_TITLES[m]: _cell(result, m, ".2f", unknown) for m in SCORES}
            row["Learned graph"] = learned or NOT_APPLICABLE
            row["SHD"] = _cell(result, "shd", "d", unknown)
            rows.append(row)
    caption = (
        f"Table 2, preset {preset_label(experiments)}. The median seed by validation loss: "
        "disentanglement D, completeness C, informativeness I (an error, so lower is better), "
        "intervention accuracy, the same under pixel noise of deviation 2/255, and structural "
        f"Hamming distance. For images, raw observations are the reduced codes. {EMPTY_GRAPH_NOTE} "
        + UNCONVERGED_NOTE
    )
    graphs = (entry[key] for entry in data for key in ("true_graph", "learned_graph") if entry[key])
    caption += "".join(f" {key}." for key in keys_of(graphs))
    return Table(pd.DataFrame(data), rows, caption, picture="../figures/table2.png")


def _cell(result: Result, metric: str, number_format: str, unknown: set[str]) -> str:
    if metric in unknown:
        return NOT_AVAILABLE
    if result.diverged:
        return "diverged"
    value = result.metrics.get(metric)
    return NOT_APPLICABLE if value is None else format(value, number_format)
