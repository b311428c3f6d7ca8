"""The snapshot's own copy of an experiment's results, which parts can be added to.

The verdicts and the paper's tables are made from these copies, so they cover every part.
"""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from wscrl.errors import InputError
from wscrl.evaluation.median import median_seed
from wscrl.io.atomic import write_atomically
from wscrl.io.store.records import Record
from wscrl.io.tables.csv_text import unguarded
from wscrl.report.collected import Collected, Result

FORMAT_VERSION = 1
DESCRIPTIONS = ("budgets", "departures", "unstated")


def read_kept(folder: Path) -> dict[str, Collected]:
    kept = {}
    for path in sorted(folder.glob("experiments/*.json")):
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer release of wscrl. Upgrade wscrl.")
        kept[path.stem] = Collected.of(
            folder, Record(path, fields["job"], "", {}, {}, fields, {}, "")
        )
    return kept


def read_values(path: Path) -> pd.DataFrame:
    """A table's or a figure's CSV file, with the types that it was written from."""
    cells = pd.read_csv(path, dtype=object, keep_default_na=False, na_values=[""])
    return pd.DataFrame({name: _typed(column) for name, column in cells.items()})


def _typed(column: pd.Series) -> pd.Series:
    """Unlike pandas, it takes "true" for a word."""
    if column.notna().any() and column.dropna().isin(["True", "False"]).all():
        return column.map({"True": True, "False": False}).astype("boolean")
    for kind in (int, float):
        with suppress(ValueError):
            return column.astype(kind)
    return column.map(unguarded, na_action="ignore")


def write_kept(folder: Path, experiment: Collected) -> None:
    """One run to a line, so that a change shows in a diff."""
    job = experiment.record.job
    fields: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "job": {
            k: job[k] for k in ("experiment", "label", "preset_settings", *DESCRIPTIONS) if k in job
        },
        "datasets": {name: asdict(facts) for name, facts in experiment.datasets.items()},
        "controls": experiment.controls,
    }
    lines = [f"{json.dumps(key)}: {_compact(value)}," for key, value in fields.items()]
    results = ",\n".join(_compact(asdict(run)) for run in experiment.results)
    text = "\n".join(["{", *lines, '"results": [', results, "]}", ""])
    write_atomically(folder / "experiments" / f"{experiment.name}.json", text.encode())


def belong_together(old: Collected, new: Collected) -> bool:
    """Whether `new` is a part of the experiment that `old` is from, under the same settings."""
    settings = (each.record.job.get("preset_settings") for each in (old, new))
    return new.is_partial and next(settings) == next(settings)


def joined(old: Collected, new: Collected) -> Collected:
    """The runs of both, where the new ones replace the same old ones."""
    both = old.datasets | new.datasets
    datasets = dict(sorted(both.items(), key=lambda item: (len(item[1].variables), item[0])))
    runs: dict[tuple[str, str], dict[int, Result]] = {}
    for run in (*old.results, *new.results):
        runs.setdefault((run.dataset, run.method), {})[run.seed] = run
    results = []
    for seeds in runs.values():
        median = median_seed({s: run.metrics.get("validation_loss") for s, run in seeds.items()})
        results += [replace(seeds[seed], selected=seed == median) for seed in sorted(seeds)]
    results.sort(key=lambda run: [*datasets].index(run.dataset))
    job = old.record.job | {
        key: old.record.job.get(key, {}) | new.record.job.get(key, {}) for key in DESCRIPTIONS
    }
    record = replace(old.record, job=job)
    return Collected(old.root, record, datasets, results, old.controls | new.controls)


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
