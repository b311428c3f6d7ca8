"""Copy the finished experiments' results into results/snapshot/, and keep the others there."""

import json
from collections.abc import Collection
from io import BytesIO
from pathlib import Path

import pandas as pd

from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.io.csv_text import as_csv, unguarded
from wscrl.io.layout import SCORECARD, VERDICTS, paper_scorecard, snapshot_folder
from wscrl.io.pages import render_page
from wscrl.pipeline.jobs import SnapshotJob
from wscrl.pipeline.outputs import FIGURES, TABLES
from wscrl.pipeline.report.claims import RULES, Claim, claims, verdict_table
from wscrl.pipeline.report.collected import Collected, origin_of
from wscrl.pipeline.report.frames import metrics_frame
from wscrl.pipeline.report.headlines import opening
from wscrl.pipeline.report.scorecard import KEYS, NOT_RUN, beside, read_published, scorecard, tally
from wscrl.pipeline.report.tables import render
from wscrl.pipeline.workspace import Workspace

FORMAT_VERSION = 1
PRESETS, ORIGINS = ("laptop", "paper"), "provenance.json"


def run(job: SnapshotJob, workspace: Workspace) -> None:
    folder, experiments = snapshot_folder(workspace.root), Collected.all_in(workspace)
    if others := {each.label for each in experiments} - {*PRESETS}:
        raise InputError(
            f"The snapshot takes only the unchanged laptop or paper preset, not {others.pop()}."
        )
    origins = {each.record.job["experiment"]: origin_of(each) for each in experiments}
    if (folder / ORIGINS).exists():
        earlier = json.loads((folder / ORIGINS).read_bytes())
        if earlier["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} is from a newer release of wscrl. Upgrade wscrl.")
        origins = earlier["experiments"] | origins
    _keep_metrics(folder / "metrics.csv", metrics_frame(experiments))
    _keep_scorecards(workspace.root, scorecard(read_published(), experiments).data)
    _keep_verdicts(folder, experiments, job.preset, kept=origins.keys())
    for record in (*workspace.inputs_from("draw"), *workspace.inputs_from("tabulate")):
        kept = (".png",) if record.job["stage"] == "draw" else (".csv", ".md", ".tex")
        for name in (name for name in record.files if name.endswith(kept)):
            write_atomically(folder / record.path.parent.name / name, record.read(name))
    fields = {"format_version": FORMAT_VERSION, "experiments": dict(sorted(origins.items()))}
    write_atomically(folder / ORIGINS, (json.dumps(fields, indent=1) + "\n").encode())
    _write_report(workspace.root.with_name("laptop"))
    workspace.finish({})


def _write_report(laptop: Path) -> None:
    """From the snapshot's own files, which it links to, so that it is small and shows all parts."""
    folder = snapshot_folder(laptop)
    if not (folder / VERDICTS).exists():
        return
    figures = {
        name: (figure.caption, path)
        for name, figure in FIGURES.items()
        if (folder / (path := f"figures/{name}.png")).exists()
    }
    page = render_page(
        "snapshot.html",
        label=laptop.name,
        preset=laptop.name,
        claims=pd.read_csv(folder / VERDICTS).to_dict("records"),
        **opening(laptop, figures),
        tally=tally(pd.read_csv(folder / SCORECARD)),
        figures=figures,
        tables=[name for name in TABLES if (folder / f"tables/{name}.md").exists()],
        origins=json.loads((folder / ORIGINS).read_bytes())["experiments"],
    )
    write_atomically(folder / "report.html", page.encode())


def _keep_metrics(path: Path, metrics: pd.DataFrame) -> None:
    keys = ["dataset", "method"]
    if (old := _earlier(path)) is not None:
        replaced = old.set_index(keys).index.isin(metrics.set_index(keys).index)
        metrics = pd.concat([old[~replaced], _as_text(metrics)])
    _write(path, metrics.sort_values(keys, kind="stable"))


def _keep_scorecards(root: Path, card: pd.DataFrame) -> None:
    """This preset's, and then the values of `paper` that stand in that of `laptop`."""
    path, card = snapshot_folder(root) / SCORECARD, _as_text(card)
    if (old := _earlier(path)) is not None and old[KEYS].equals(card[KEYS]):
        shared = card.columns.intersection(old.columns)  # An earlier release had fewer columns.
        card[shared] = card[shared].mask(card["verdict"] == NOT_RUN, old[shared], axis=0)
    _write(path, card)
    laptop = root.with_name("laptop")
    if (both := _earlier(path := snapshot_folder(laptop) / SCORECARD)) is not None:
        _write(path, beside(both, paper_scorecard(laptop)))


def _keep_verdicts(
    folder: Path, experiments: list[Collected], preset: str, kept: Collection[str]
) -> None:
    """A verdict stays if it rests on an experiment that the snapshot keeps and this run lacks."""
    judged = claims(experiments)
    lacking = {*kept} - {each.record.job["experiment"] for each in experiments}
    if (old := _earlier(folder / VERDICTS)) is not None:
        earlier = {
            row["text"]: Claim(**row) for row in old.drop(columns="preset").to_dict("records")
        }
        judged = [
            earlier.get(claim.text, claim) if lacking & {*needed} else claim
            for claim, (_, _, needed, _) in zip(judged, RULES, strict=True)
        ]
    elif (folder / "verdicts.md").exists() and lacking:
        return  # An earlier release wrote it, and only whole.
    files = render(verdict_table(judged, preset))
    for suffix in ("csv", "md"):
        write_atomically(folder / f"verdicts.{suffix}", files[suffix])


def _write(path: Path, frame: pd.DataFrame) -> None:
    write_atomically(path, as_csv(frame).encode())


def _earlier(path: Path) -> pd.DataFrame | None:
    return _cells(path.read_bytes()) if path.exists() else None


def _cells(table: bytes) -> pd.DataFrame:
    """As text, so that rows which stay keep their bytes."""
    return pd.read_csv(BytesIO(table), dtype=str, keep_default_na=False).map(unguarded)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return _cells(as_csv(frame).encode())
