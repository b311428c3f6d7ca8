"""Graph error (Figure 11) and disentanglement against the number of variables."""

from matplotlib.figure import Figure

from wscrl.io.figures import GREY, Plot, method_style, say
from wscrl.pipeline.report.collected import Collected
from wscrl.pipeline.report.frames import means_by_size, method_title


def draw_shd(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    titles = {result.method: method_title(result.method) for result in experiment.results}
    titles["dvae"] = "dVAE (empty graph)"
    return _draw(experiment, "shd", titles, "SHD (lower is better)")


def draw_disentanglement(experiments: list[Collected]) -> Plot:
    (experiment,) = experiments
    # Graph finders share their model's variables, so each model gets one line.
    one_name_each = {result.model: result.method for result in reversed(experiment.results)}
    titles = {method: method_title(model) for model, method in one_name_each.items()}
    plot = _draw(experiment, "disentanglement", titles, "DCI disentanglement")
    plot.figure.axes[0].set_ylim(0, 1.03)
    return plot


def _draw(experiment: Collected, metric: str, titles: dict[str, str], axis_label: str) -> Plot:
    means = means_by_size(experiment)
    means = means[(means["metric"] == metric) & means["method"].isin(list(titles))]
    figure = Figure(figsize=(5, 3.6))
    axes = figure.subplots()
    if means.empty:
        say(axes, f"No run has the metric {metric}")
        return Plot(figure, means)
    for method, line in means.groupby("method", sort=False):
        colour, marker = method_style(method)
        diverged = line["diverged"].sum()
        axes.errorbar(
            line["variables"],
            line["mean"],
            line["standard_error"],
            color=colour,
            marker=marker,
            capsize=2,
            label=titles[method] + (f", without {diverged} diverged" if diverged else ""),
        )
    axes.set(xlabel="Causal variables", ylabel=axis_label, xticks=means["variables"].unique())
    axes.set_title("Mean and standard error over datasets and seeds", color=GREY, size=8)
    axes.grid(axis="y", alpha=0.4)
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1.0)
    return Plot(figure, means)
