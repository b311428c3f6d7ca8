"""Add the finished experiments' results to results/snapshot/, and keep the others there."""

import json
from collections.abc import Collection, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from wscrl.errors import InputError
from wscrl.io.atomic import write_atomically
from wscrl.io.pages import render_page
from wscrl.io.store.layout import SCORECARD, VERDICTS, paper_scorecard, snapshot_folder
from wscrl.io.tables.csv_text import as_csv, unguarded
from wscrl.migrations.snapshots import upgrade_scorecard
from wscrl.pipeline.jobs.reports import SnapshotJob
from wscrl.pipeline.workspace import Workspace
from wscrl.report import plots, tables
from wscrl.report.claims import RULES, claims, read_claims, verdict_table
from wscrl.report.collected import Collected, origin_of
from wscrl.report.frames import metrics_frame, preset_label
from wscrl.report.headlines import opening
from wscrl.report.kept_runs import belong_together, joined, read_kept, write_kept
from wscrl.report.outputs import FIGURES, IN_PART, KEPT_RUNS, TABLES, Output
from wscrl.report.scorecard import KEYS, NOT_RUN, beside, read_published, scorecard, tally

FORMAT_VERSION = 1
PRESETS = ("laptop", "paper")
ORIGINS = "provenance.json"
Origins = dict[str, dict[str, Any]]


def run(job: SnapshotJob, workspace: Workspace) -> None:
    folder = snapshot_folder(workspace.root)
    fresh = Collected.all_in(workspace.root, workspace.inputs_from("collect"))
    for each in fresh:
        if each.label.removesuffix(IN_PART * (each.name in KEPT_RUNS)) not in PRESETS:
            raise InputError(
                f"The snapshot takes only the unchanged laptop or paper preset, not {each.label}."
            )
    origins = _read_origins(folder)
    kept = read_kept(folder)
    updated = []
    redrawn = set()
    for each in fresh:
        origin = origin_of(each)
        earlier = origins.get(each.name)
        if each.name in kept and belong_together(kept[each.name], each):
            origin = _both(origins[each.name], origin)
            each = joined(kept[each.name], each)
        elif earlier and earlier["data_seeds"] != origin["data_seeds"]:
            redrawn |= {*each.datasets}
        origins[each.name] = origin
        updated.append(each)
        if each.name in KEPT_RUNS:
            write_kept(folder, each)
    experiments = kept | {each.name: each for each in updated}
    # In the provenance, but with no runs at hand: what rests on them stays as it is.
    lacking = origins.keys() - experiments.keys()

    _keep_metrics(folder / "metrics.csv", updated, redrawn)
    _keep_scorecards(workspace.root, scorecard(read_published(), [*experiments.values()]).data)
    _keep_verdicts(folder, experiments.values(), job.preset, lacking)
    for record in (*workspace.inputs_from("draw"), *workspace.inputs_from("tabulate")):
        suffixes = _kept_of(record.job["stage"], record.job["name"])
        for name in (name for name in record.files if name.endswith(suffixes)):
            write_atomically(folder / record.path.parent.name / name, record.read(name))
    _rebuild_from_runs(folder, experiments, {each.name for each in updated}, lacking)
    fields = {"format_version": FORMAT_VERSION, "experiments": dict(sorted(origins.items()))}
    write_atomically(folder / ORIGINS, (json.dumps(fields, indent=1) + "\n").encode())
    _write_report(workspace.root.with_name("laptop"))
    workspace.finish({})


def _kept_of(stage: str, name: str) -> tuple[str, ...]:
    """A figure keeps its values only if nothing else holds them."""
    if stage == "tabulate":
        return (".csv", ".md", ".tex")
    return (".png", ".csv") if FIGURES[name].values and not FIGURES[name].in_table else (".png",)


def _read_origins(folder: Path) -> Origins:
    if not (folder / ORIGINS).exists():
        return {}
    stored = json.loads((folder / ORIGINS).read_bytes())
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} is from a newer release of wscrl. Upgrade wscrl.")
    return stored["experiments"]


def _both(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return old | {key: sorted({*old[key], *new[key]}) for key in new if key != "preset"}


def _rebuild_from_runs(
    folder: Path, experiments: Mapping[str, Collected], updated: set[str], lacking: set[str]
) -> None:
    """The tables and figures that need only scores, so that they show every part."""

    def shown_by(output: Output) -> list[Collected]:
        names = {*output.collections}
        if not (output.needs_only_scores and names & updated) or names & lacking:
            return []
        return [experiments[name] for name in output.collections if name in experiments]

    for name, output in TABLES.items():
        if shown := shown_by(output):
            for suffix, content in tables.render(output.made_from(shown)).items():
                write_atomically(folder / f"tables/{name}.{suffix}", content)
    for name, output in FIGURES.items():
        if shown := shown_by(output):
            with plots.styled():
                plot = output.made_from(shown)
                picture = plots.render(plot, name, output.caption, preset_label(shown))["png"]
            write_atomically(folder / f"figures/{name}.png", picture)


def _write_report(laptop: Path) -> None:
    """From the snapshot's own files, which it links to, so that it is small and shows all parts."""
    folder = snapshot_folder(laptop)
    if not (folder / VERDICTS).exists():
        return
    pictures = {
        name: (figure.caption, path)
        for name, figure in FIGURES.items()
        if (folder / (path := f"figures/{name}.png")).exists()
    }
    judged = read_claims(folder / VERDICTS)
    card = pd.read_csv(folder / SCORECARD)
    scaling = {"paper": "paper/figures/figure11.png", "laptop": "figures/figure11.png"}
    page = render_page(
        "snapshot.html",
        label=laptop.name,
        preset=laptop.name,
        claims=judged,
        **opening(laptop, judged, card, pictures),
        scaling={preset: path for preset, path in scaling.items() if (folder / path).exists()},
        tally=tally(card),
        figures=pictures,
        tables=[name for name in TABLES if (folder / f"tables/{name}.md").exists()],
        paper_tables=[name for name in TABLES if (folder / f"paper/tables/{name}.md").exists()],
        origins=_read_origins(folder)
        | {f"{name}, in paper": each for name, each in _read_origins(folder / "paper").items()},
    )
    write_atomically(folder / "report.html", page.encode())


def _keep_metrics(path: Path, experiments: list[Collected], redrawn: set[str]) -> None:
    """`redrawn` datasets have another data seed now, so no earlier score of them compares."""
    keys = ["dataset", "method"]
    metrics = metrics_frame(experiments)
    if (old := _earlier(path)) is not None:
        replaced = old.set_index(keys).index.isin(metrics.set_index(keys).index)
        metrics = pd.concat([old[~replaced & ~old["dataset"].isin(redrawn)], _as_text(metrics)])
    _write(path, metrics.sort_values(keys, kind="stable"))


def _keep_scorecards(root: Path, card: pd.DataFrame) -> None:
    """This preset's, and then the values of `paper` that stand in that of `laptop`."""
    path = snapshot_folder(root) / SCORECARD
    card = _as_text(card)
    if (old := _earlier(path)) is not None and old[KEYS].equals(card[KEYS]):
        old = upgrade_scorecard(old).reindex(columns=card.columns, fill_value="")
        card = card.mask(card["verdict"] == NOT_RUN, old, axis=0)
    _write(path, card)
    laptop = root.with_name("laptop")
    if (both := _earlier(path := snapshot_folder(laptop) / SCORECARD)) is not None:
        _write(path, beside(both, paper_scorecard(laptop)))


def _keep_verdicts(
    folder: Path, experiments: Collection[Collected], preset: str, lacking: set[str]
) -> None:
    earlier = {claim.text: claim for claim in read_claims(folder / VERDICTS)}
    judged = [
        earlier.get(claim.text, claim) if lacking & {*rule.experiments} else claim
        for claim, rule in zip(claims(experiments), RULES, strict=True)
    ]
    files = tables.render(verdict_table(judged, preset))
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
