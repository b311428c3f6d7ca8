"""Every figure and table: the function that makes it and the collections that it shows."""

from dataclasses import dataclass
from pathlib import Path

from wscrl.io.store.layout import snapshot_folder

# After a preset's name, if only some of an experiment's seeds, methods or datasets ran.
IN_PART = " (in part)"


@dataclass(frozen=True)
class Output:
    """`source` is "module:name" below `report`, so that planning imports no plotting library.

    Attributes:
        needs_only_scores: It reads no model or data, so the snapshot can make it from its runs.
    """

    source: str
    collections: tuple[str, ...]
    caption: str = ""
    needs_only_scores: bool = False

    @property
    def function(self) -> str:
        return f"wscrl.report.{self.source}"


OF_THE_PAPER = ("toy", "causal3dident", "causalcircuit")
IN_THE_SCORECARD = (*OF_THE_PAPER, "circuit_codes")
IN_TABLE_2 = (*IN_THE_SCORECARD, "own")
# The experiments whose runs the snapshot keeps, since verdicts rest on them.
KEPT_RUNS = (*IN_THE_SCORECARD, "scaling", "elcm-models", "frontier")
# The sizes of scaling whose first dataset a CPU can train at the paper's settings.
CORE = {f"core-n{size}": size for size in (4, 10, 15, 20)}
FIGURES = {
    "table2": Output(
        "graph_figure:draw_graphs",
        IN_TABLE_2,
        "Each dataset's true graph, and those that the median seeds found.",
        needs_only_scores=True,
    ),
    "figure_toy": Output(
        "toy_figure:draw_toy",
        ("toy",),
        "The toy data in true, observed and learned coordinates, with interventions.",
    ),
    "figure_training": Output(
        "training_figures:draw_terms",
        ("toy",),
        "The toy experiment's training curves, for every seed.",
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
        needs_only_scores=True,
    ),
    "figure_disentanglement": Output(
        "scaling:draw_disentanglement",
        ("scaling",),
        "Disentanglement against the number of variables.",
        needs_only_scores=True,
    ),
    "figure_training_scaling": Output(
        "training_figures:draw_sizes",
        ("scaling",),
        "The scaling experiment's validation losses, for every run.",
    ),
    "figure_limits": Output(
        "limits_figure:draw_limits",
        ("limits",),
        "ILCM's scores as each assumption of the theorem is broken by degrees.",
    ),
    "figure_frontier": Output(
        "frontier:draw_frontier",
        ("frontier",),
        "ILCM-plus and pair lines, neither of them the paper's, on harder data.",
    ),
    "figure_environments": Output(
        "environments:draw_environments",
        ("environments",),
        "Methods for unpaired environments, beside trivial floors.",
    ),
    "figure_sequences": Output(
        "sequences:draw_sequences",
        ("sequences",),
        "Methods for time series, beside trivial floors.",
    ),
    "figure_chains": Output(
        "sortability_figures:draw_chains",
        ("sortability-chains",),
        "Variance, cause-explained variance and R² along random causal chains.",
    ),
    "figure_sortability_size": Output(
        "sortability_figures:draw_sizes",
        ("sortability-sizes",),
        "Sortability against the size of random graphs.",
    ),
    "figure_sortnregress": Output(
        "sortability_figures:draw_discovery",
        ("sortability-sortnregress",),
        "Sorting beside established graph finders, against R²-sortability.",
    ),
}
# A table writes its own caption, which depends on its results.
TABLES = {
    "table1": Output("paper_tables:table1", IN_TABLE_2, needs_only_scores=True),
    "table2": Output("paper_tables:table2", IN_TABLE_2, needs_only_scores=True),
    "table4": Output("paper_tables:table4", ("elcm-models",), needs_only_scores=True),
    "table_elcm_plus": Output("paper_tables:table4", ("elcm-plus",)),
    "table_core": Output("method_tables:core_table", tuple(CORE)),
    "table_departures": Output("method_tables:departures_table", ("departures",)),
    "table_trust": Output("trust:trust_table", ("trust",)),
    "table_environments": Output("environments:environments_table", ("environments",)),
    "table_sequences": Output("sequences:sequences_table", ("sequences",)),
    "table_real": Output("real:real_table", ("real",)),
    "table_discovery": Output("method_tables:discovery_table", ("elcm-finders",)),
    "table_scaling": Output("scaling:scaling_table", ("scaling",), needs_only_scores=True),
    "table_frontier": Output("frontier:frontier_table", ("frontier",)),
    "table_ablation": Output("frontier:ablation_table", ("frontier-ablation",)),
    "table_plus": Output("method_tables:plus_table", (*OF_THE_PAPER, "scaling", "plus-paper")),
    "table_audit": Output(
        "audit:audit_table", (*OF_THE_PAPER, "scaling", "limits", "sortability-audit")
    ),
}
OUTPUTS = FIGURES | TABLES


def other_figure11(root: Path) -> tuple[str, Path]:
    """The preset whose Figure 11 a report shows beside its own, and the snapshot's picture."""
    preset = "laptop" if root.name == "paper" else "paper"
    return preset, snapshot_folder(root.with_name(preset)) / "figures/figure11.png"
