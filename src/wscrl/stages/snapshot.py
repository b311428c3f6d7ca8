"""Copy the finished experiments' results into results/snapshot/, and keep the others there."""

import json
from io import BytesIO
from pathlib import Path

import pandas as pd

from wscrl.errors import InputError
from wscrl.report.claims import verdict_table
from wscrl.report.frames import metrics_frame
from wscrl.report.origins import origin_of
from wscrl.report.scorecard import NOT_RUN, read_published, scorecard
from wscrl.report.tables import render
from wscrl.specs.jobs import SnapshotJob
from wscrl.storage.atomic import write_atomically
from wscrl.storage.experiments import Collected
from wscrl.storage.records import Workspace

FORMAT_VERSION = 1
PRESET, ORIGINS = "laptop", "provenance.json"


def run(job: SnapshotJob, workspace: Workspace) -> None:
    folder, experiments = workspace.root.with_name("snapshot"), Collected.all_in(workspace)
    if others := {each.label for each in experiments} - {PRESET}:
        raise InputError(
            f"The snapshot takes only the unchanged {PRESET} preset, not {others.pop()}."
        )
    origins = {each.record.job["experiment"]: origin_of(each) for each in experiments}
    if (folder / ORIGINS).exists():
        earlier = json.loads((folder / ORIGINS).read_bytes())
        if earlier["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} is from a newer release of wscrl. Upgrade wscrl.")
        origins = earlier["experiments"] | origins
    metrics, card = metrics_frame(experiments), scorecard(read_published(), experiments).data
    if (old := _earlier(folder / "metrics.csv")) is not None:
        keys = ["dataset", "method"]
        replaced = old.set_index(keys).index.isin(metrics.set_index(keys).index)
        metrics = pd.concat([old[~replaced], _as_text(metrics)]).sort_values(keys, kind="stable")
    if (old := _earlier(folder / "scorecard.csv")) is not None and old.shape == card.shape:
        card = _as_text(card).mask(card["verdict"] == NOT_RUN, old, axis=0)
    files = {
        "metrics.csv": metrics.sort_values(["dataset", "method"], kind="stable"),
        "scorecard.csv": card,
    }
    for name, frame in files.items():
        write_atomically(folder / name, frame.to_csv(index=False).encode())
    if verdicts := verdict_table(experiments):
        write_atomically(folder / "verdicts.md", render(verdicts)["md"])
    for record in (*workspace.inputs_from("draw"), *workspace.inputs_from("tabulate")):
        kept = (".png",) if record.job["stage"] == "draw" else (".csv", ".md", ".tex")
        for name in (name for name in record.files if name.endswith(kept)):
            write_atomically(folder / record.path.parent.name / name, record.read(name))
    fields = {"format_version": FORMAT_VERSION, "experiments": dict(sorted(origins.items()))}
    write_atomically(folder / ORIGINS, (json.dumps(fields, indent=1) + "\n").encode())
    workspace.finish({})


def _earlier(path: Path) -> pd.DataFrame | None:
    return _cells(path.read_bytes()) if path.exists() else None


def _cells(table: bytes) -> pd.DataFrame:
    """As text, so that rows which stay keep their bytes."""
    return pd.read_csv(BytesIO(table), dtype=str, keep_default_na=False)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return _cells(frame.to_csv(index=False).encode())
