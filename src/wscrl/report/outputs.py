"""Every figure and table: the function that makes it and the collections that it shows."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wscrl.io.store.layout import snapshot_folder

# After a preset's name, if only some of an experiment's seeds, methods or datasets ran.
IN_PART = " (in part)"


@dataclass(frozen=True)
class Output:
    """Functions are named "module:name" below `report`, so that planning imports no plotting.

    Attributes:
        source: Makes the table or plot: from the values if there are any, else from the runs.
        values: Gathers what it shows from the runs, their data and their models. That is its CSV
            file, from which the snapshot can make it again.
        in_table: The table whose CSV file holds those values too.
    """

    source: str
    collections: tuple[str, ...]
    caption: str = ""
    values: str | None = None
    in_table: str | None = None

    @property
    def functions(self) -> list[str]:
        """The one that gathers comes first."""
        return [f"wscrl.report.{name}" for name in (self.values, self.source) if name]

    @property
    def shows_images(self) -> bool:
        return self.source.startswith("image_figures")

    @property
    def needs_only_scores(self) -> bool:
        """It reads no model or data, so the snapshot can make it from the runs that it keeps."""
        return not (self.values or self.shows_images)

    def made_from(self, experiments: object) -> Any:
        made = experiments
        for function in self.functions:
            made = pkgutil.resolve_name(function)(made)
        return made


OF_THE_PAPER = ("toy", "causal3dident", "causalcircuit")
IN_THE_SCORECARD = (*OF_THE_PAPER, "circuit_codes")
IN_TABLE_2 = (*IN_THE_SCORECARD, "own")
# The experiments whose runs the snapshot keeps, since verdicts or the paper's tables rest on them.
KEPT_RUNS = (*IN_THE_SCORECARD, "scaling", "elcm-models", "elcm-plus", "frontier")
# What a user sets up, and so no snapshot holds.
USERS_OWN = ("own", "comparison", "sweep")
# The sizes of scaling whose first dataset a CPU can train at the paper's settings.
CORE = {f"core-n{size}": size for size in (4, 10, 15, 20)}
FIGURES = {
    "table2": Output(
        "graph_figure:draw_graphs",
        IN_TABLE_2,
        "Each dataset's true graph, and those that the median seeds found.",
    ),
    "figure_toy": Output(
        "toy_figure:draw_toy",
        ("toy",),
        "The toy data in true, observed and learned coordinates, with interventions.",
        values="toy_figure:coordinates",
    ),
    "figure_training": Output(
        "training_figures:draw_terms",
        ("toy",),
        "The toy experiment's training curves, for every seed.",
        values="training_figures:histories",
    ),
    "figure5": Output(
        "image_figures:draw_replays",
        ("causal3dident",),
        "The most visible interventions in 64 Causal3DIdent pairs, inferred and replayed.",
    ),
    "figure8": Output(
        "image_figures:draw_traversals",
        ("causal3dident",),
        "Causal3DIdent, as one learned variable changes at a time: ILCM above dVAE.",
    ),
    "figure9": Output(
        "image_figures:draw_traversals",
        ("causalcircuit",),
        "CausalCircuit, as one learned variable changes at a time: ILCM above dVAE.",
    ),
    "figure10": Output(
        "image_figures:draw_slots",
        ("causalcircuit",),
        "What each of slot attention's slots shows of CausalCircuit.",
    ),
    "figure_samples_causal3dident": Output(
        "image_figures:draw_samples",
        ("causal3dident",),
        "Of 64 Causal3DIdent pairs, those that change most visibly.",
    ),
    "figure_samples_causalcircuit": Output(
        "image_figures:draw_samples",
        ("causalcircuit",),
        "Of 64 CausalCircuit pairs, those that change most visibly.",
    ),
    "figure11": Output(
        "scaling:draw_shd",
        ("scaling",),
        "Errors in the learned graph, against the number of variables.",
    ),
    "figure_disentanglement": Output(
        "scaling:draw_disentanglement",
        ("scaling",),
        "Disentanglement against the number of variables.",
    ),
    "figure_training_scaling": Output(
        "training_figures:draw_sizes",
        ("scaling",),
        "The scaling experiment's validation losses, for every run.",
        values="training_figures:validation_losses",
    ),
    "figure_limits": Output(
        "limits_figure:draw_limits",
        ("limits",),
        "ILCM's scores as each assumption of the theorem is broken by degrees.",
        values="limits_figure:by_degree",
    ),
    "figure_frontier": Output(
        "frontier:draw_frontier",
        ("frontier",),
        "ILCM-plus and pair lines, neither of them the paper's, on harder data.",
        values="frontier:median_runs",
        in_table="table_frontier",
    ),
    "figure_environments": Output(
        "environments:draw_runs",
        ("environments",),
        "Methods for unpaired environments, beside trivial floors.",
        values="environments:task_runs",
        in_table="table_environments",
    ),
    "figure_sequences": Output(
        "environments:draw_runs",
        ("sequences",),
        "Methods for time series, beside trivial floors.",
        values="sequences:task_runs",
        in_table="table_sequences",
    ),
    "figure_chains": Output(
        "sortability_figures:draw_chains",
        ("sortability-chains",),
        "Variance, cause-explained variance and R² along random causal chains.",
        values="sortability_figures:study_rows",
    ),
    "figure_sortability_size": Output(
        "sortability_figures:draw_sizes",
        ("sortability-sizes",),
        "Sortability against the size of random graphs.",
        values="sortability_figures:study_rows",
    ),
    "figure_sortnregress": Output(
        "sortability_figures:draw_discovery",
        ("sortability-sortnregress",),
        "Sorting beside established graph finders, against R²-sortability.",
        values="sortability_figures:binned_rows",
    ),
    "figure_comparison": Output(
        "comparison:draw_comparison",
        ("comparison",),
        "The methods of `comparison` on its datasets, with every seed.",
    ),
}


def _table(
    module: str, name: str, values: str, collections: tuple[str, ...] | str | None = None
) -> Output:
    """Made by `<name>_table`. By default it shows the collection of its name."""
    shown = collections if isinstance(collections, tuple) else (collections or name,)
    return Output(f"{module}:{name}_table", shown, values=f"{module}:{values}")


# A table writes its own caption, which depends on its results.
TABLES = {
    "table1": Output("paper_tables:table1", IN_TABLE_2),
    "table2": Output("paper_tables:table2", IN_TABLE_2),
    "table4": Output("paper_tables:table4", ("elcm-models",)),
    "table_elcm_plus": Output("paper_tables:table4", ("elcm-plus",)),
    "table_core": _table("method_tables", "core", "core_runs", tuple(CORE)),
    "table_departures": _table("method_tables", "departures", "departure_runs"),
    "table_trust": _table("trust", "trust", "systems"),
    "table_environments": _table("environments", "environments", "task_runs"),
    "table_sequences": _table("sequences", "sequences", "task_runs"),
    "table_real": _table("real", "real", "judged_runs"),
    "table_discovery": _table("method_tables", "discovery", "searches", "elcm-finders"),
    "table_scaling": Output("scaling:scaling_table", ("scaling",)),
    "table_frontier": _table("frontier", "frontier", "audited_runs"),
    "table_ablation": _table("frontier", "ablation", "median_runs", "frontier-ablation"),
    "table_plus": _table(
        "method_tables", "plus", "rival_runs", (*OF_THE_PAPER, "scaling", "plus-paper")
    ),
    "table_audit": _table(
        "audit", "audit", "audits", (*OF_THE_PAPER, "scaling", "limits", "sortability-audit")
    ),
    "table_comparison": Output("comparison:comparison_table", ("comparison",)),
    "table_sweep": Output("sweep:sweep_table", ("sweep",)),
}
OUTPUTS = FIGURES | TABLES


def values_file(name: str) -> str:
    """Where the snapshot keeps the values of a table or figure. `table2` has none."""
    name = OUTPUTS[name].in_table or name
    return f"{'tables' if name in TABLES else 'figures'}/{name}.csv"


def other_figure11(root: Path) -> tuple[str, Path]:
    """The preset whose Figure 11 a report shows beside its own, and the snapshot's picture."""
    preset = "laptop" if root.name == "paper" else "paper"
    return preset, snapshot_folder(root.with_name(preset)) / "figures/figure11.png"
