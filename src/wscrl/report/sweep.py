"""The scores of every setting of a sweep."""

import json

import pandas as pd

from wscrl.config.methods import METHODS, model_of
from wscrl.report.chosen_runs import FAILED_NOTE, FLOOR, FLOOR_NOTE, digits_of, runs_of
from wscrl.report.collected import Collected
from wscrl.report.frames import METRIC_TITLES, method_title, with_range
from wscrl.report.tables import NOT_APPLICABLE, Cell, Table

SHOWN = ("disentanglement", "mcc", "intervention_accuracy", "shd")
NO_LOSS = "A fit of environments or of a series chooses by itself, and reports no loss."
COLUMNS = ["dataset", "method", "setting", "seed", "failed", "validation_loss", "kept", *SHOWN]


def sweep_table(experiments: list[Collected]) -> Table:
    (experiment,) = experiments
    runs = runs_of(experiment)
    floors = runs[runs["method"] == FLOOR].assign(setting="")
    runs = runs[runs["setting"].notna()]
    runs = runs[[name == next(iter(METHODS[model_of(name)].finders)) for name in runs["method"]]]
    sweeps = [_described(each) for _, each in runs.groupby(["dataset", "method"], sort=False)]
    data = pd.concat([*sweeps, floors], ignore_index=True).reindex(columns=COLUMNS)
    data = data.iloc[data["dataset"].factorize()[0].argsort(kind="stable")]
    rows: list[dict[str, Cell]] = [
        {
            "Dataset": dataset,
            "Method": "Floor" if method == FLOOR else method_title(method),
            "Setting": setting + f" ({own['failed'].sum()} failed)" * bool(own["failed"].any()),
            "Validation loss": with_range(own["validation_loss"], 3),
            "Kept": _share(own["kept"]),
            **{METRIC_TITLES[name]: with_range(own[name], digits_of(name)) for name in SHOWN},
        }
        for (dataset, method, setting), own in data.groupby(COLUMNS[:3], sort=False)
    ]
    unfair = runs[["method", "part_of_the_loss"]].dropna().drop_duplicates()
    sentences = [
        f"Every setting of each sweep, preset {experiment.label}. Means over seeds, with the range "
        "in brackets. Kept counts the seeds for which a setting has the lowest validation loss, "
        "and so is the one in the other tables. Choosing by a score would use the truth.",
        NO_LOSS * bool(runs["validation_loss"].isna().any() and not runs["failed"].all()),
        *(
            f"{key} is a part of {method_title(method)}'s validation loss, so none can be kept."
            for method, key in unfair.to_numpy()
        ),
        FLOOR_NOTE,
        FAILED_NOTE * bool(data["failed"].any()),
    ]
    caption = " ".join(filter(None, sentences))
    return Table(data.assign(preset=experiment.label), rows, caption)


def _described(runs: pd.DataFrame) -> pd.DataFrame:
    """One method's on one dataset, with the settings that differ, and whether each is kept."""
    settings = pd.DataFrame([*runs["settings"]], runs.index, dtype=object).map(json.dumps)
    swept = settings.loc[:, settings.nunique() > 1]
    names = [", ".join(map(": ".join, row.items())) for row in swept.to_dict("records")]
    losses = runs["validation_loss"].astype(float)
    is_lowest = losses.groupby(runs["seed"]).rank(method="first") == 1
    can_choose = losses.notna().any() and runs["part_of_the_loss"].isna().all()
    kept = is_lowest if can_choose else None
    return runs.assign(setting=names, validation_loss=losses, kept=kept)


def _share(kept: pd.Series) -> str:
    return f"{kept.sum():.0f} of {kept.count()}" if kept.count() else NOT_APPLICABLE
