"""Every figure and table: the function that makes it and the experiment it shows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Output:
    """`function` is "module:name", so that planning imports no plotting library."""

    function: str
    experiments: tuple[str, ...]


FIGURES = {
    "table2": Output("wscrl.report.graph_figure:draw_graphs", ("toy",)),
    "figure_toy": Output("wscrl.report.toy_figure:draw_toy", ("toy",)),
    "figure_training": Output("wscrl.report.training_figures:draw_terms", ("toy",)),
    "figure11": Output("wscrl.report.scaling_figures:draw_shd", ("scaling",)),
    "figure_disentanglement": Output(
        "wscrl.report.scaling_figures:draw_disentanglement", ("scaling",)
    ),
    "figure_training_scaling": Output("wscrl.report.training_figures:draw_sizes", ("scaling",)),
}
TABLES = {
    "table2": Output("wscrl.report.table2:table2", ("toy",)),
    "table_scaling": Output("wscrl.report.scaling_table:scaling_table", ("scaling",)),
}
