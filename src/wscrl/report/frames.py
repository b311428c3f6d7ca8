"""Collected results as data frames, and the words used for their columns."""

import pandas as pd

from wscrl.config.methods import METHODS
from wscrl.report.collected import Collected, Result
from wscrl.report.tables import NOT_APPLICABLE

METRICS_COLUMNS = ["dataset", "method", "seed", "selected", "metric", "value"]
METRIC_TITLES = {
    "disentanglement": "D",
    "completeness": "C",
    "informativeness": "I",
    "mcc": "MCC",
    "intervention_accuracy": "Int. accuracy",
    "noisy_intervention_accuracy": "With noise",
    "shd": "SHD",
    "sid": "SID",
}
EMPTY_GRAPH_NOTE = "dVAE's graph is empty by construction; dVAE-E runs ENCO on its codes."
UNCONVERGED_NOTE = "† marks a run whose validation loss was still moving."
COLLAPSED_NOTE = "has collapsed, by a check that needs no truth"
MARKS_NOTE = f"{UNCONVERGED_NOTE} ‡ marks one that {COLLAPSED_NOTE}."
# The name under which ENCO's errors on the true variables are reported.
CONTROL = "true-variables-e"


def marks(run: Result) -> str:
    return " †" * run.unconverged + " ‡" * run.collapsed


def method_title(method: str) -> str:
    """Of a method, or of a name that it is reported under, such as ILCM-E."""
    if method == CONTROL:
        return "ENCO on the true variables"
    for model, entry in METHODS.items():
        if method == model or method in entry.finders:
            return entry.title + method.removeprefix(model).upper()
    return method


def number(value: float | None, digits: int) -> str:
    return NOT_APPLICABLE if pd.isna(value) else f"{value:.{digits}f}"


def edge_count(experiment: Collected, dataset: str) -> int:
    return sum(map(sum, experiment.datasets[dataset].adjacency or []))


def with_range(values: pd.Series, digits: int) -> str:
    """The mean, and the range in brackets unless it would show one number."""
    if (values := values.dropna()).empty:
        return NOT_APPLICABLE
    mean, low, high = (f"{each:.{digits}f}" for each in (values.mean(), values.min(), values.max()))
    return mean if low == high else f"{mean} ({low}–{high})"


def preset_label(experiments: list[Collected]) -> str:
    return ", ".join(dict.fromkeys(experiment.label for experiment in experiments))


def preset_of(data: pd.DataFrame) -> str:
    """Of a table's or a figure's values."""
    return ", ".join(data["preset"].unique())


def data_seed_of(experiment: Collected) -> int | None:
    """Of an experiment on tasks. Those that are derived from other datasets have none."""
    tasks = (record.job["dataset"] for record in experiment.records("generate"))
    return next((task["seed"] for task in tasks if "seed" in task), None)


def metrics_frame(experiments: list[Collected]) -> pd.DataFrame:
    """One row per run and metric. A diverged run has the single metric `diverged`."""
    rows = []
    for run in (run for experiment in experiments for run in experiment.results):
        metrics = {"diverged": 1} if run.diverged else run.metrics
        rows += [(run.dataset, run.method, run.seed, run.selected, *m) for m in metrics.items()]
    rows += [
        (dataset, CONTROL, 0, True, metric, value)
        for experiment in experiments
        for dataset, metrics in experiment.controls.items()
        for metric, value in metrics.items()
    ]
    # ELCM is collected twice if it is also among Causal3DIdent's methods.
    return pd.DataFrame([*dict.fromkeys(rows)], columns=METRICS_COLUMNS).astype({"value": float})


def means_by_size(experiment: Collected) -> pd.DataFrame:
    """Each metric's mean and standard error over all datasets and seeds of a size (D.5).

    `runs` counts the values behind a mean, and `diverged` the runs that gave none.
    """
    frame = metrics_frame([experiment])
    sizes = {name: len(facts.variables) for name, facts in experiment.datasets.items()}
    frame["variables"] = frame["dataset"].map(sizes)
    groups = frame.groupby(["variables", "method", "metric"], sort=False)["value"]
    means = groups.agg(mean="mean", standard_error="sem", runs="count").reset_index()
    diverged = means[means["metric"] == "diverged"].set_index(["variables", "method"])["runs"]
    means = means.join(diverged.rename("diverged"), on=["variables", "method"])
    return means.fillna({"diverged": 0}).astype({"diverged": int})


def unavailable(experiment: Collected, dataset: str) -> set[str]:
    """The metrics that need a part of the truth which a user's dataset lacks."""
    if not dataset.startswith("own-"):
        return set()
    manifest = experiment.manifest(dataset).content
    known = manifest["splits"]["test"]["truth"]["shapes"]
    metrics = set() if "target" in known else {"intervention_accuracy"}
    if "z" not in known:
        metrics |= {"disentanglement", "completeness", "informativeness", "mcc"}
    return metrics | (set() if "z" in known and manifest["adjacency"] else {"shd", "sid"})
