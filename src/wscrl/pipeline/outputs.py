"""Every figure and table: the function that makes it and the experiment it shows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Output:
    """`function` is "module:name", so that planning imports no plotting library."""

    function: str
    experiments: tuple[str, ...]

    @property
    def in_all(self) -> bool:
        return OUTSIDE_ALL.isdisjoint(self.experiments)


OF_THE_PAPER = ("toy", "causal3dident", "causalcircuit")
IN_TABLE_2 = (*OF_THE_PAPER, "own")
# Parts that are collected apart, so that each figure needs only its own, under one target.
AUDIT = "sortability-audit"
ELCM_MODELS, ELCM_PLUS, ELCM_FINDERS = "elcm-models", "elcm-plus", "elcm-finders"
DEPARTURES = "departures"
# The sizes of scaling whose first dataset a CPU can train at the paper's settings.
CORE = {f"core-n{size}": size for size in (4, 10, 15, 20)}
OUTSIDE_ALL = {DEPARTURES, *CORE}
ABLATION, PLUS = "frontier-ablation", "plus-paper"
PARTS = {
    "frontier": ("frontier", ABLATION),
    "plus": (PLUS,),
    "elcm": (ELCM_MODELS, ELCM_PLUS, ELCM_FINDERS),
    "core": tuple(CORE),
    "departures": (DEPARTURES,),
    "sortability": ("sortability-chains", "sortability-sizes", "sortability-sortnregress", AUDIT),
}
# Targets that stand for other targets too.
ALSO = {"core": ("toy",)}
FIGURES = {
    "table2": Output("wscrl.pipeline.report.graph_figure:draw_graphs", IN_TABLE_2),
    "figure_toy": Output("wscrl.pipeline.report.toy_figure:draw_toy", ("toy",)),
    "figure_training": Output("wscrl.pipeline.report.training_figures:draw_terms", ("toy",)),
    "figure5": Output("wscrl.pipeline.report.image_figures:draw_replays", ("causal3dident",)),
    "figure8": Output("wscrl.pipeline.report.image_figures:draw_traversals", ("causal3dident",)),
    "figure9": Output("wscrl.pipeline.report.image_figures:draw_traversals", ("causalcircuit",)),
    "figure10": Output("wscrl.pipeline.report.image_figures:draw_slots", ("causalcircuit",)),
    "figure_samples_causal3dident": Output(
        "wscrl.pipeline.report.image_figures:draw_samples", ("causal3dident",)
    ),
    "figure_samples_causalcircuit": Output(
        "wscrl.pipeline.report.image_figures:draw_samples", ("causalcircuit",)
    ),
    "figure11": Output("wscrl.pipeline.report.scaling_figures:draw_shd", ("scaling",)),
    "figure_disentanglement": Output(
        "wscrl.pipeline.report.scaling_figures:draw_disentanglement", ("scaling",)
    ),
    "figure_training_scaling": Output(
        "wscrl.pipeline.report.training_figures:draw_sizes", ("scaling",)
    ),
    "figure_limits": Output("wscrl.pipeline.report.limits_figure:draw_limits", ("limits",)),
    "figure_frontier": Output("wscrl.pipeline.report.frontier:draw_frontier", ("frontier",)),
    "figure_chains": Output(
        "wscrl.pipeline.report.sortability_figures:draw_chains", ("sortability-chains",)
    ),
    "figure_sortability_size": Output(
        "wscrl.pipeline.report.sortability_figures:draw_sizes", ("sortability-sizes",)
    ),
    "figure_sortnregress": Output(
        "wscrl.pipeline.report.sortability_figures:draw_discovery", ("sortability-sortnregress",)
    ),
}
TABLES = {
    "table1": Output("wscrl.pipeline.report.table1:table1", IN_TABLE_2),
    "table2": Output("wscrl.pipeline.report.table2:table2", IN_TABLE_2),
    "table4": Output("wscrl.pipeline.report.table4:table4", (ELCM_MODELS,)),
    "table_elcm_plus": Output("wscrl.pipeline.report.table4:table4", (ELCM_PLUS,)),
    "table_core": Output("wscrl.pipeline.report.run_tables:core_table", tuple(CORE)),
    "table_departures": Output("wscrl.pipeline.report.run_tables:departures_table", (DEPARTURES,)),
    "table_discovery": Output(
        "wscrl.pipeline.report.discovery_table:discovery_table", (ELCM_FINDERS,)
    ),
    "table_scaling": Output("wscrl.pipeline.report.scaling_table:scaling_table", ("scaling",)),
    "table_frontier": Output("wscrl.pipeline.report.frontier:frontier_table", ("frontier",)),
    "table_ablation": Output("wscrl.pipeline.report.frontier:ablation_table", (ABLATION,)),
    "table_plus": Output(
        "wscrl.pipeline.report.plus_table:plus_table", (*OF_THE_PAPER, "scaling", PLUS)
    ),
    "table_audit": Output(
        "wscrl.pipeline.report.audit:audit_table", (*OF_THE_PAPER, "scaling", "limits", AUDIT)
    ),
}
OUTPUTS = FIGURES | TABLES
TARGET_OF = {part: target for target, parts in PARTS.items() for part in parts}
CAPTIONS = {
    "table2": "Each dataset's true graph, and those that the median seeds found.",
    "figure_toy": "The toy data in true, observed and learned coordinates, with interventions.",
    "figure_training": "The toy experiment's training curves, for every seed.",
    "figure5": "The most visible interventions in 64 Causal3DIdent pairs, inferred and replayed.",
    "figure8": "Causal3DIdent, as one learned variable changes at a time: ILCM above dVAE.",
    "figure9": "CausalCircuit, as one learned variable changes at a time: ILCM above dVAE.",
    "figure10": "What each of slot attention's slots shows of CausalCircuit.",
    "figure_samples_causal3dident": "Of 64 Causal3DIdent pairs, those that change most visibly.",
    "figure_samples_causalcircuit": "Of 64 CausalCircuit pairs, those that change most visibly.",
    "figure11": "Errors in the learned graph, against the number of variables.",
    "figure_disentanglement": "Disentanglement against the number of variables.",
    "figure_training_scaling": "The scaling experiment's validation losses, for every run.",
    "figure_limits": "ILCM's scores as each assumption of the theorem is broken by degrees.",
    "figure_frontier": "ILCM-plus and pair lines, neither of them the paper's, on harder data.",
    "figure_chains": "Variance, cause-explained variance and R² along random causal chains.",
    "figure_sortability_size": "Sortability against the size of random graphs.",
    "figure_sortnregress": "Sorting beside established graph finders, against R²-sortability.",
}
